"""The rules."""

from aegis._bridge import BridgeAction, may_act
from aegis._commands import may_run
from aegis._decision import Decision
from aegis._folders import may_work_in
from aegis._profiles import PROFILES, Profile
from aegis._questions import Fallback, Launch, Merge, Question, Repair, Rerun, RunCommand, Start

_MAX_RERUNS = 2

# What another provider may put right, with the reason code given for it. Nothing else falls back.
_FALLBACK_REASONS = {
    **dict.fromkeys(
        ("not_installed", "auth", "quota", "rate_limit", "server_error", "network"), "provider_unavailable"
    ),
    **dict.fromkeys(("bad_request", "permission_denied", "no_result", "crashed", "gave_up"), "provider_failed"),
    "timeout": "attempt_timed_out",
    "verification_failed": "verification_failed",
}
_FINAL = {
    "cancelled": "The execution was cancelled.",
    "termination_unconfirmed": "The last attempt's processes may still be alive.",
    "over_budget": "The budget is spent.",
    "overall_deadline": "The overall deadline has passed.",
    "own_claim_failed": "Only the agent's own claim failed. No check of the caller's justifies another provider.",
    "check_unavailable": "A check could not run, which another provider would not change.",
}


def evaluate(question: Question | BridgeAction) -> Decision:
    """Never raises: whatever cannot be understood or decided is denied."""
    try:
        if isinstance(question, BridgeAction):
            return may_act(question)
        return _decide(question, PROFILES[question.profile])
    except Exception as error:
        return Decision("deny", "undecidable", f"The policy could not decide this ({error!r}).")


def _decide(question: Question, profile: Profile) -> Decision:
    match question:
        case Start():
            return _start(question, profile)
        case Launch():
            return _launch(question, profile)
        case Fallback():
            return _fallback(question, profile)
        case Repair():
            return _repair(question, profile)
        case RunCommand():
            return _run_command(question, profile)
        case Rerun():
            return _rerun(question, profile)
        case Merge():
            return _merge(question)
    raise TypeError(type(question).__name__)


def _start(question: Start, profile: Profile) -> Decision:
    if question.depth > question.max_depth:
        detail = "An agent that Athena started may not start others. A person can raise max_depth under [policy]."
        return Decision("deny", "too_deep", detail)
    place = _place(question, profile)
    if profile.needs_approval and question.profile not in question.approved_profiles and place.outcome != "deny":
        detail = f"{question.profile} gives full access. A person can add it to approved_profiles under [policy]."
        return Decision(
            "needs_approval", "profile_needs_approval", detail if place.allowed else f"{detail} {place.detail}"
        )
    return place


def _place(question: Start, profile: Profile) -> Decision:
    if question.folder is None:
        return Decision("allow", "scratch_folder", "The work runs in an empty scratch folder.")
    decision = may_work_in(question.folder, question.places, writes=profile.access.writes)
    if decision.outcome == "needs_approval" and question.origin == "person":
        return Decision("allow", "given_by_person", f"A person chose {question.folder}.")
    return decision


def _launch(question: Launch, profile: Profile) -> Decision:
    if profile.access not in question.honours:
        detail = f"{question.provider} cannot be held to {profile.access} access, which {question.profile} needs."
        return Decision("deny", "access_not_honoured", detail)
    if profile.local_only and not (question.local or question.first_choice):
        return Decision("deny", "not_local", f"{question.provider} is not marked local = true.")
    if question.folder_moved:
        return Decision("deny", "folder_moved", "The working directory has become a link to somewhere else.")
    if question.lacks_required_sandbox:
        detail = (
            f'sandbox is "required" under [policy], and none works here for {question.provider}. Run "athena doctor".'
        )
        return Decision("deny", "no_sandbox", detail)
    detail = f"{question.provider} starts with {profile.access} access, as plan {question.plan_sha256[:16]}."
    return Decision("allow", "access_honoured", detail)


def _fallback(question: Fallback, profile: Profile) -> Decision:
    if question.cause in _FINAL:
        return Decision("deny", question.cause, _FINAL[question.cause])
    reason = _FALLBACK_REASONS[question.cause]
    if not (profile.after_timeout if question.cause == "timeout" else profile.after_error):
        return Decision("deny", "profile_forbids", f"{question.profile} does not fall back after {question.cause}.")
    if profile.local_only and not question.to_local:
        return Decision("deny", "not_local", f"{question.profile} falls back only to providers marked local = true.")
    return Decision("allow", reason, f"{question.profile} may fall back after {question.cause}.")


def _repair(question: Repair, profile: Profile) -> Decision:
    if not (profile.access.writes and profile.after_error):
        return Decision("deny", "profile_forbids", f"{question.profile} does not repair.")
    if question.done >= question.limit:
        return Decision("deny", "repairs_spent", f"max_repairs is {question.limit}.")
    if not question.progressed:
        return Decision("deny", "no_progress", "The last repair changed nothing.")
    return Decision("allow", "verification_failed", f"Repair {question.done + 1} of {question.limit}.")


def _run_command(question: RunCommand, profile: Profile) -> Decision:
    if not profile.access.writes:
        detail = f"Commands can write, so none runs under the read-only profile {question.profile}. Use build_test."
        return Decision("deny", "read_only_profile", detail)
    return may_run(question)


def _rerun(question: Rerun, profile: Profile) -> Decision:
    # Like a timeout, an interruption leaves work half done.
    if not profile.after_timeout:
        return Decision("needs_approval", "profile_forbids", f"{question.profile} work is not run twice unasked.")
    if question.interruptions > _MAX_RERUNS:
        return Decision("needs_approval", "reruns_spent", f"It was interrupted {question.interruptions} times.")
    return Decision("allow", "interrupted", f"{question.profile} work may run again after an interruption.")


def _merge(question: Merge) -> Decision:
    if question.origin == "person":
        return Decision("allow", "given_by_person", "A person accepted the work.")
    if question.verdict == "pass":
        return Decision("allow", "verified", "The work was verified.")
    return Decision("needs_approval", "not_verified", f"The verdict is {question.verdict or 'missing'}, not pass.")
