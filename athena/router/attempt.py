"""One attempt: the agent works, Athena looks at what changed, and the verifier judges it."""

import re
from functools import partial

import anyio

import aegis
from athena.model.evidence import Ran
from athena.model.execution import Attempt, Changes, Failure, Findings, State
from athena.providers.report import Report
from athena.registry import outcomes
from athena.router import containment, toolchain
from athena.router.agent import Agent
from athena.router.launch import Capsule
from athena.router.observer import Observer
from athena.router.route import remember_health
from athena.router.run import Run
from athena.verifier.bench import Bench
from athena.verifier.claims import gave_up
from athena.verifier.verify import Case, verify

_TOOLS_THAT_WRITE = re.compile(r"write|edit|patch|create|replace|bash|shell", re.IGNORECASE)


async def attempt(
    run: Run, capsule: Capsule, observer: Observer | None, *, repair: int, has_successor: bool
) -> Attempt:
    agent = Agent(run, capsule, has_successor=has_successor)
    provider, this, report = capsule.turn.provider, agent.attempt, agent.report
    this.repair = repair
    run.record.attempts.append(this)
    run.record.provider, run.record.activity = provider.name, "starting"
    await run.save(State.RUNNING)
    run.narrate(f"{provider} starts.")
    try:
        await (_observed(run, agent, observer) if observer else agent.work())
        await remember_health(run.store, provider, this)
        if not this.state.ended:
            await _require_substance(this, report, observer)
        if observer or this.state.ended:
            containment.explain(run, this.sandbox, f"{report.stdout.end}\n{report.stderr.end}")
        if not this.state.ended:
            await _verify(run, this, report, observer)
    finally:
        with anyio.CancelScope(shield=True):
            await run.store.write(outcomes.add, this)
    run.narrate(f"{provider} {this.state}. {this.error or ''}".strip())
    return this


def bench(run: Run) -> Bench:
    async def permit(argv: tuple[str, ...], origin: aegis.Origin) -> aegis.Decision:
        run.record.activity = run.brief(f"checking: {' '.join(argv)}", 160)
        if run.record.state == State.RUNNING:
            run.record.state = State.VERIFYING
        if await containment.checks_lack_sandbox(run):
            honours = frozenset(aegis.Access)
            return await run.ask(
                aegis.Launch(run.request.profile, "checks", honours, True, True, lacks_required_sandbox=True)
            )
        # The caller's commands were allowed at the start, by Aegis or by a person.
        by_person = run.plan.origin == "person" or any(each.question == "Approval" for each in run.record.rulings)
        return await run.ask(run.plan.may_run(argv, "person" if origin == "caller" and by_person else origin))

    path, env = toolchain.check_path(run), toolchain.redirection(run)
    confine, explain = partial(containment.confine_check, run), partial(containment.explain, run)
    return Bench(run.folder, run.config, run.custody, run.log, run.files, path, permit, confine, explain, env)


async def _observed(run: Run, agent: Agent, observer: Observer) -> None:
    await observer.before_attempt()
    try:
        await agent.work()
    finally:
        if not run.custody.survivors:
            with anyio.CancelScope(shield=True):  # What a cancelled agent changed matters just as much.
                agent.attempt.changed = await observer.after_attempt()


async def _require_substance(this: Attempt, report: Report, observer: Observer | None) -> None:
    """A final event is not yet work. CLIs give one, and exit 0, in each of these cases."""
    kept_from_writing = observer is not None and any(map(_TOOLS_THAT_WRITE.search, report.denials))
    if report.denials and not this.changed and (kept_from_writing or not report.tools_succeeded):
        refused = ", ".join(dict.fromkeys(report.denials))[:200]
        this.fail(Failure.PERMISSION_DENIED, f"{this.provider} was refused its tools ({refused}), and changed nothing.")
    elif not this.answer and not this.changed:
        this.fail(Failure.NO_RESULT, f"{this.provider} gave an empty answer.")
    elif admission := await _admission(this.answer, observer.changes if observer else None):
        this.fail(Failure.GAVE_UP, f"{this.provider} said: {admission[:400]}")


async def _admission(answer: str, changes: Changes | None) -> str | None:
    # A thread costs more than reading a short answer, and a long one would hold up every other call.
    return gave_up(answer, changes) if len(answer) < 2000 else await anyio.to_thread.run_sync(gave_up, answer, changes)


async def _verify(run: Run, this: Attempt, report: Report, observer: Observer | None) -> None:
    asked = run.request.verification
    if observer is None and not (asked.files or asked.pages):
        this.verification, this.state = Findings(verdict="inconclusive"), State.COMPLETED
        return
    case = Case(
        asked=asked,
        write_set=run.request.write_set,
        answer=this.answer,
        ran=list(report.commands),
        changes=observer.changes if observer else None,
        read_before=observer.read_before if observer else _nothing_before,
        resumed=run.plan.earlier.changes if run.plan.earlier else None,
    )
    this.verification = await verify(case, bench(run))
    if run.record.worktree:
        this.ran = [Ran(run.brief(each.command), each.exit_code) for each in case.ran[-20:]]
    run.audit("verdict", provider=this.provider, verdict=this.verification.verdict)
    if observer and run.record.state == State.VERIFYING:
        observer.checks_ran()
    if run.record.worktree and any(
        each.status == "inconclusive" and each.requested for each in this.verification.checks
    ):
        run.note(
            "A worktree has no ignored files, such as installed packages. A person can add setup under [worktrees]."
        )
    if problem := unmet(this.verification):
        this.fail(Failure.VERIFICATION_FAILED, problem)
    else:
        this.state = State.COMPLETED


def unmet(findings: Findings) -> str | None:
    """Why these findings are no success: a check failed, or one that the caller asked for could not run."""
    for check in findings.checks:
        if check.status == "fail":
            return f"The {check.kind} check failed: {check.subject[:200]}"
    for check in findings.checks:
        if check.status == "inconclusive" and check.requested:
            return f"The {check.kind} check could not run: {check.subject[:200]}"
    return None


async def _nothing_before(_: object) -> dict[str, bytes]:
    return {}
