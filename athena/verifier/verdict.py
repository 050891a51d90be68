"""From evidence to a verdict."""

from collections.abc import Sequence

from athena.model.execution import Check, Verdict


def decide(proofs: Sequence[Check], objections: Sequence[Check]) -> Verdict:
    """`proofs` can show that the work is good. `objections`, such as guards, can only show that it is not."""
    checks = [*proofs, *objections]
    statuses = {check.status for check in checks}
    if "fail" in statuses:
        return "fail"
    if "escalate" in statuses:
        return "escalate"
    if any(check.requested and check.status == "inconclusive" for check in checks):
        return "inconclusive"
    return "pass" if any(check.status == "pass" for check in proofs) else "inconclusive"
