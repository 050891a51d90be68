"""Names the failure behind a CLI's own error. Never give it an agent's prose or a tool's output."""

import re

from athena.model.execution import Failure

# In order. Wording comes before the status, because a spent quota arrives as 400, 403 or 429.
_WORDINGS = [
    (failure, re.compile(pattern, re.IGNORECASE))
    for failure, pattern in (
        (Failure.RATE_LIMIT, r"not your usage limit|quota will reset after \d{1,2}(\.\d+)?s\b"),
        (
            Failure.QUOTA,
            r"hit your [\w -]{0,20}(limit|cap)|(usage|weekly|hour|session) limits?\b|usage_limit|insufficient[_ ]"
            r"(quota|balance)|quota (exceeded|reached)|exceeded your current quota|exhausted your (daily|capacity)"
            r"|TerminalQuotaError|credit balance|out of (credits|usage)",
        ),
        (
            Failure.AUTH,
            r"not logged in|(invalid|incorrect)[_ ](x-)?api[_ -]key|api key not valid"
            r"|missing (api key|environment variable)|unauthori[sz]ed|authentication|IneligibleTier"
            r"|(log|sign) ?in again",
        ),
        (Failure.RATE_LIMIT, r"rate[_ ]?limit|too many requests"),
        (
            Failure.BAD_REQUEST,
            r"context (window|length)|too long|model.{0,80}(not found|does not exist|not supported)|model_?not_?found"
            r"|max_output_tokens|input_too_large",
        ),
        (Failure.SERVER_ERROR, r"overloaded|at capacity|high demand|internal server error|service unavailable"),
    )
]
_NETWORK = re.compile(r"connect|ECONN|ENOTFOUND|fetch failed|network|timed out|stream (closed|ended)", re.IGNORECASE)
_STATUS = re.compile(r"(?:status|error|code|http)\W{0,3}([45]\d\d)\b", re.IGNORECASE)
_BY_STATUS = {401: Failure.AUTH, 402: Failure.QUOTA, 403: Failure.AUTH, 408: Failure.NETWORK, 429: Failure.RATE_LIMIT}


def classify(message: str, status: int | None = None, default: Failure = Failure.CRASHED) -> Failure:
    message = message[:2000]
    if status is None and (found := _STATUS.search(message)):
        status = int(found[1])
    if status and status >= 500:
        return Failure.SERVER_ERROR
    for failure, wording in _WORDINGS:
        if wording.search(message):
            return failure
    if status and status >= 400:
        return _BY_STATUS.get(status, Failure.BAD_REQUEST)
    return Failure.NETWORK if _NETWORK.search(message) else default
