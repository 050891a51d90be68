"""The JSON shapes that the tools return and `--json` prints, kept small because they fill the caller's context."""

import json
import time
from datetime import UTC, datetime
from typing import Any

from athena.model.execution import Attempt, Execution, Findings, State
from athena.model.summary import next_step, summary, task_next_step
from athena.model.task import Task, TaskView

Reply = dict[str, Any]

MAX_REPLY_BYTES = 15_500
"""Of both copies together: a result is sent as structured content, and again as text."""

# Tried in order until the reply fits: the longest list, and the longest text other than the output.
_LIMITS = ((50, 2000), (20, 700), (8, 300), (3, 120))
_OUTPUT_SHARE = 3000
_WORST_FIRST = ("fail", "escalate", "inconclusive", "pass")


def execution_reply(execution: Execution, budget: int = MAX_REPLY_BYTES) -> Reply:
    output = execution.output
    for most, longest in _LIMITS:
        reply = _shape(execution, most, longest)
        if size(reply | {"output": output[:_OUTPUT_SHARE]}) <= budget:
            break
    if len(output.encode()) < execution.output_bytes or size(reply | {"output": output}) > budget:
        more = f'get_execution(execution_id="{execution.execution_id}", view="output") has the whole output.'
        reply |= {"output_truncated": True, "next": f"{reply['next'] or ''} {more}".strip()}
        while output and size(reply | {"output": output}) > budget:
            output = output[: len(output) * 15 // 16]
    return compact(reply | {"output": output})


def listing_entry(execution: Execution) -> Reply:
    return compact(
        {
            "execution_id": execution.execution_id,
            "state": execution.state,
            "provider": execution.provider,
            "verdict": execution.verification and execution.verification.verdict,
            "prompt": cut(" ".join(execution.prompt[:200].split()), 60),
            "working_directory": execution.working_directory,
            "created_at": timestamp(execution.created_at),
            "duration_s": _duration(execution),
        }
    )


def listing_reply(name: str, entries: list[tuple[int, Reply]], limit: int) -> Reply:
    """As many entries as the limit and the size allow. Pass one more than the limit, to show that there is more."""
    shown: list[Reply] = []
    room = MAX_REPLY_BYTES - 200
    for _, entry in entries[:limit]:
        if (room := room - size(entry)) < 0 and shown:
            break
        shown.append(entry)
    more = {"next_cursor": str(entries[len(shown) - 1][0])} if len(shown) < len(entries) else {}
    return {name: shown, **more}


def task_reply(view: TaskView) -> Reply:
    task = view.task
    reply = {
        "task_handle": task.handle,
        "state": view.state,
        "summary": cut(view.summary, 1200),
        "next": task_next_step(view),
        "waiting_on": list(view.waiting_on[:20]),
        "branch": task.branch,
        "merged": task.merged or None,
    }
    # Room is left for "created".
    execution = view.execution and execution_reply(view.execution, MAX_REPLY_BYTES - size(reply) - 100)
    if execution and view.state.active:
        execution.pop("next", None)
    return compact(reply | {"execution": execution})


def task_entry(task: Task) -> Reply:
    entry = {"task_handle": task.handle, "state": task.state, "priority": task.priority, "branch": task.branch}
    return compact(entry | {"prompt": cut(task.title, 60), "created_at": timestamp(task.created_at)})


def tasks_reply(tasks: list[Task], limit: int) -> Reply:
    reply = listing_reply("tasks", [(0, task_entry(task)) for task in tasks], limit)
    return {"tasks": reply["tasks"]} | ({"more": True} if "next_cursor" in reply else {})


def as_json(reply: Reply) -> str:
    return json.dumps(reply, ensure_ascii=False, separators=(",", ":"))


def size(reply: Reply) -> int:
    text = as_json(compact(reply))
    return len(text.encode()) + len(json.dumps(text, ensure_ascii=False).encode())


def compact(reply: Reply) -> Reply:
    """Without its empty fields, at any depth. Zero and false are not empty."""
    return {name: kept for name, value in reply.items() if (kept := _compacted(value)) not in (None, "", [], {})}


def cut(text: str | None, limit: int) -> str | None:
    return text[: limit - 1] + "…" if text and len(text) > limit else text


def timestamp(moment: float | None) -> str | None:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if moment else None


def _compacted(value: Any) -> Any:
    if isinstance(value, dict):
        return compact(value)
    return [_compacted(item) for item in value] if isinstance(value, list) else value


def _shape(execution: Execution, most: int, longest: int) -> Reply:
    unsuccessful = execution.state != State.COMPLETED
    changes = {kind: [cut(path, longest) for path in paths[:most]] for kind, paths in execution.changes or ()}
    unlisted = execution.changed_files - sum(map(len, changes.values()))
    return {
        "execution_id": execution.execution_id,
        "state": execution.state,
        "summary": cut(summary(execution), max(longest, 300)),
        "failure": execution.failure,
        "error": cut(execution.error, max(longest, 300)),
        "expired_deadline": execution.expired_deadline,
        "approval_id": execution.approval_id,
        "activity": execution.activity,
        "waiting_on": execution.waiting_on[:most],
        "next": next_step(execution),
        "provider": execution.provider,
        "output": None,
        "exit_code": execution.exit_code,
        "duration_s": _duration(execution),
        "working_directory": execution.working_directory,
        "branch": execution.branch,
        "attempts": [_attempt(attempt, longest // 4) for attempt in execution.attempts[-most:]],
        "attempts_not_listed": max(0, len(execution.attempts) - most) or None,
        "changes": changes | {"not_listed": unlisted or None},
        "verification": execution.verification and _findings(execution.verification, most, longest),
        "stdout": (unsuccessful and execution.stdout[-longest // 2 :]) or None,
        "stderr": (unsuccessful and execution.stderr[-longest // 2 :]) or None,
        "usage": execution.usage.model_dump(),
        "sandbox": execution.sandbox,
        "routing": cut(execution.routing, longest),
        "instructions_sha256": execution.instructions_sha256,
        "resumed_from": execution.resumed_from,
        "notes": [cut(note, longest) for note in execution.notes[:most]],
    }


def _attempt(attempt: Attempt, longest: int) -> Reply:
    return {
        **attempt.model_dump(include={"provider", "model", "state", "failure", "expired_deadline", "exit_code"}),
        "error": cut(attempt.error, longest),
        "resets_at": timestamp(attempt.resets_at),
        "repair": attempt.repair or None,
        "duration_s": attempt.duration_s,
        "auth": attempt.auth,
        "usage": attempt.usage.model_dump(),
        "termination": attempt.termination if attempt.termination != "confirmed" else None,
        "fallback": attempt.fallback and {"outcome": attempt.fallback.outcome, "reason": attempt.fallback.reason},
    }


def _findings(findings: Findings, most: int, longest: int) -> Reply:
    checks = findings.checks
    if len(checks) > most:
        checks = sorted(checks, key=lambda check: _WORST_FIRST.index(check.status))[:most]
    return {
        "verdict": findings.verdict,
        "checks": [{name: cut(text, longest) for name, text in check} for check in checks],
        "checks_not_listed": len(findings.checks) - len(checks) or None,
        "review": findings.review and {name: cut(text, longest) for name, text in findings.review},
    }


def _duration(execution: Execution) -> float | None:
    return execution.duration_s if execution.state.ended else round(time.time() - execution.created_at, 1)
