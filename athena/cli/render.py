"""An execution, for a person."""

import textwrap
from collections.abc import Iterator

import click

from athena.cli.terminal import print_json, status
from athena.model.execution import Attempt, Execution, Findings, State, Usage
from athena.model.replies import compact, execution_reply, task_reply
from athena.model.summary import next_step, summary, task_next_step
from athena.model.task import TaskState, TaskView
from athena.model.text import visible


def print_execution(execution: Execution, *, as_json: bool, decisions: bool = False) -> None:
    if as_json:
        rulings = [{"question": each.question, **vars(each.decision)} for each in execution.rulings if decisions]
        print_json(execution_reply(execution) | ({"decisions": rulings} if rulings else {}))
    else:
        click.echo("\n".join(_lines(execution, decisions)))


def print_task(view: TaskView, *, as_json: bool, created: bool | None = None) -> None:
    if as_json:
        return print_json(task_reply(view) | compact({"created": created}))
    if view.execution:
        print_execution(view.execution, as_json=False)
    click.echo(f"{view.task.handle} {status(view.state)}: {visible(view.summary)}")
    if view.state == TaskState.AWAITING_HUMAN_REVIEW:
        click.echo(task_next_step(view))
    return None


def exit_code(execution: Execution) -> int:
    if execution.state != State.COMPLETED:
        return 1
    return 3 if execution.verification and execution.verification.verdict == "escalate" else 0


def _lines(execution: Execution, decisions: bool) -> Iterator[str]:
    name = execution.execution_id
    if execution.output:
        yield visible(execution.output)
        if len(execution.output.encode()) < execution.output_bytes:
            yield f'[The rest: "athena logs --output {name}"]'
        yield ""
    for number, attempt in enumerate(execution.attempts, 1):
        yield from _attempt(number, attempt)
    for kind, paths in execution.changes or ():
        yield from (f"{kind:>10}  {visible(path)}" for path in paths)
    for ruling in execution.rulings if decisions else ():
        decision = ruling.decision
        yield f"Aegis on {ruling.question}: {status(decision.outcome)} ({decision.reason}). {visible(decision.detail)}"
    stuck = execution.state == State.TERMINATION_UNCONFIRMED
    details = (execution.routing, _usage(execution.usage), execution.activity, *execution.notes)
    yield from map(visible, filter(None, (*details, next_step(execution) if stuck else None)))
    yield f"{name} {status(execution.state)}: {visible(summary(execution))}"


def _attempt(number: int, attempt: Attempt) -> Iterator[str]:
    facts = (
        attempt.repair and f"repair {attempt.repair}",
        attempt.failure,
        attempt.duration_s is not None and f"{attempt.duration_s:.1f} s",
        attempt.auth,
    )
    name = visible(f"{attempt.provider}:{attempt.model}" if attempt.model else attempt.provider)
    yield f"{number}. {name} {status(attempt.state)} ({', '.join(str(fact) for fact in facts if fact)})"
    if attempt.verification and (attempt.verification.checks or attempt.verification.review):
        yield from _findings(attempt.verification)
    elif attempt.error:
        yield _indented(attempt.error, 3)
    if attempt.fallback:
        yield f"   Aegis on a fallback: {status(attempt.fallback.outcome)} ({attempt.fallback.reason})"


def _findings(findings: Findings) -> Iterator[str]:
    for check in findings.checks:
        yield f"   {status(check.status)} {check.kind}: {visible(check.subject)}"
        if check.status != "pass" and check.evidence:
            yield _indented(check.evidence, 8)
    if review := findings.review:
        yield f"   review by {review.provider or 'nobody'}, which does not change the verdict:"
        yield _indented(review.opinion or review.error or "", 8)


def _usage(usage: Usage) -> str | None:
    parts = (
        usage.input_tokens and f"{usage.input_tokens:,} tokens in",
        usage.output_tokens and f"{usage.output_tokens:,} out",
        usage.cost_usd and f"${usage.cost_usd:.4f}",
    )
    return ", ".join(str(part) for part in parts if part) or None


def _indented(text: str, depth: int) -> str:
    return textwrap.indent(visible(text), " " * depth)
