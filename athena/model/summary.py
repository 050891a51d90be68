"""An execution in a sentence, and what its caller should do next."""

from aegis import PROFILES
from athena.model.execution import Attempt, Execution, Failure, Findings, State
from athena.model.task import TaskState, TaskView

_HOW_IT_FAILED = {
    Failure.NOT_INSTALLED: "is not installed",
    Failure.AUTH: "could not log in",
    Failure.QUOTA: "hit its usage limit",
    Failure.RATE_LIMIT: "was rate-limited",
    Failure.SERVER_ERROR: "got server errors",
    Failure.NETWORK: "lost its connection",
    Failure.BAD_REQUEST: "had its request refused",
    Failure.PERMISSION_DENIED: "was refused its tools",
    Failure.NO_RESULT: "gave no answer",
    Failure.CRASHED: "crashed",
    Failure.TIMEOUT: "timed out",
    Failure.GAVE_UP: "gave up",
    Failure.VERIFICATION_FAILED: "failed verification",
    Failure.OVER_BUDGET: "went over the budget",
    Failure.DENIED: "was not allowed to start",
}


def summary(execution: Execution) -> str:
    if execution.state == State.QUEUED:
        return f"Queued behind {', '.join(execution.waiting_on[:5])}." if execution.waiting_on else "Queued."
    if execution.state == State.AWAITING_APPROVAL:
        return "It needs a person's approval before it starts."
    setbacks = list(dict.fromkeys(_setback(each) for each in execution.attempts if each.failure))[-4:]
    after = f" after {' and '.join(setbacks)}" if setbacks else ""
    if not execution.state.ended:
        doing = "being verified" if execution.state == State.VERIFYING else "working"
        return f"{execution.provider} is {doing}{after}."
    if execution.state == State.COMPLETED:
        opening = f"{execution.provider} finished{after}"
    elif any(each.error and each.error in (execution.error or "") for each in execution.attempts):
        opening = f"Not done: {', then '.join(setbacks)}"
    else:
        opening = f"Not done: {(execution.error or execution.state).rstrip('.')}"
    weakened = execution.verification and execution.verification.verdict == "escalate"
    verdict = _verdict(execution.verification) if execution.state == State.COMPLETED or weakened else None
    return "; ".join(filter(None, (opening, _changes(execution), verdict))) + "."


def next_step(execution: Execution) -> str | None:
    call = f'get_execution(execution_id="{execution.execution_id}"'
    if execution.state == State.TERMINATION_UNCONFIRMED:
        return (
            "Its folder stays locked until its processes are gone. A person can end them, "
            f'or run "athena cancel --release {execution.execution_id}".'
        )
    if execution.state == State.INTERRUPTED and not execution.task_handle:
        return f'To go on, call run_combo with resume="{execution.execution_id}".'
    if execution.state.ended:
        return None
    if execution.approval_id:
        return (
            f'Ask the user to run "athena approve {execution.approval_id}" in a terminal; you cannot approve it. '
            f"Then call {call})."
        )
    in_the_folder = PROFILES[execution.profile].access.writes and not execution.branch
    leave = f" Leave {execution.working_directory} alone until it ends." if in_the_folder else ""
    return f"Call {call}), which waits for it; repeat as often as needed.{leave}"


def task_next_step(view: TaskView) -> str | None:
    handle = view.task.handle
    if view.state.active:
        return f'Call get_task(task_handle="{handle}") when you need the result. It goes on without you.'
    if view.state != TaskState.AWAITING_HUMAN_REVIEW:
        return None
    if view.execution and view.execution.approval_id:
        return f'A person can run "athena approve {view.execution.approval_id}".'
    if view.task.conflicted:
        return (
            f'A person can merge {view.task.branch} with git and then run "athena task accept {handle}", '
            "or retry to have the work done again on the files as they are now, or discard."
        )
    return f'A person can run "athena task accept {handle}", or retry or discard.'


def _setback(attempt: Attempt) -> str:
    assert attempt.failure
    if attempt.state == State.SKIPPED:
        return f"{attempt.provider} was skipped ({attempt.failure})"
    if (
        attempt.failure == Failure.VERIFICATION_FAILED
        and attempt.verification
        and attempt.verification.verdict != "fail"
    ):
        return f"{attempt.provider} finished, but a check could not run"
    return f"{attempt.provider} {_HOW_IT_FAILED[attempt.failure]}"


def _changes(execution: Execution) -> str | None:
    count = execution.changed_files
    if not count:
        return "no files changed" if execution.after else None
    return f"{count} file{'s' * (count > 1)} changed" + (f" on {execution.branch}" if execution.branch else "")


def _verdict(findings: Findings | None) -> str:
    if findings and findings.verdict == "pass":
        return "verified"
    if findings and findings.verdict == "escalate":
        return "tests were weakened, so a person should review the diff"
    return "not verified: nothing could be checked"
