"""Holds an execution that needs approval until a person answers. It has no lease meanwhile."""

import anyio

from aegis import Decision
from athena.model.execution import State
from athena.registry import approvals
from athena.router import approval
from athena.router.launch import Capsule, first_turn, prepare
from athena.router.route import obstacle
from athena.router.run import Run

_SHOWN_CHARACTERS = 20_000
_REFUSALS = {"denied": "A person denied it.", "expired": "Nobody approved it in time."}


class RefusedError(Exception):
    """The message says why the execution may not start."""


async def consent(run: Run) -> list[Capsule]:
    """The launches that a person approved, if Aegis's first decisions need that. Raises RefusedError."""
    decisions = [ruling.decision for ruling in run.record.rulings]
    if denied := next((each for each in decisions if each.outcome == "deny"), None):
        raise RefusedError(denied.detail)
    if not (reasons := " ".join(each.detail for each in decisions if not each.allowed)):
        return []
    if not run.plan.may_ask:
        raise RefusedError(f"{reasons} There is no terminal at which to ask for approval.")
    capsules = [await prepare(run, first_turn(run, each)) for each in run.plan.providers if not obstacle(each)]
    asked = await approval.request(run.store, run.config, run.id, _describe(run, reasons, capsules))
    try:
        run.record.approval_id, run.record.error = asked.id, reasons
        await run.save(State.AWAITING_APPROVAL)
        status = await approval.use(run.store, run.config, asked)
    finally:
        run.record.approval_id = run.record.error = None
        with anyio.CancelScope(shield=True):
            await run.store.write(approvals.withdraw, run.id)
    if status != "used":
        raise RefusedError(f"{_REFUSALS.get(status, 'The approval was withdrawn.')} {reasons}")
    run.record_ruling("Approval", Decision("allow", "approved_by_person", f"A person approved {asked.id}."))
    await run.save(State.QUEUED)
    return capsules


def _describe(run: Run, reasons: str, capsules: list[Capsule]) -> str:
    asked, prompt = run.request.verification, run.request.prompt
    checks = [f"Check: {command}" for command in (*asked.commands, asked.serve) if command]
    if len(prompt) > _SHOWN_CHARACTERS:
        prompt = f"{run.brief(prompt, _SHOWN_CHARACTERS)}\n[and {len(prompt) - _SHOWN_CHARACTERS:,} more characters]"
    # Quoted, so that a prompt cannot pass itself off as part of the plan.
    quoted = "\n".join(f"> {line}" for line in prompt.splitlines())
    return "\n".join(
        (reasons, "", "It would run:", *(each.describe() for each in capsules), *checks, "Prompt:", quoted)
    )
