"""The error bodies that OpenAI's two protocols share."""

from harness.mock_model import wire
from harness.mock_model.script import Fault, Step
from harness.mock_model.wire import Response

_ERRORS: dict[Fault, tuple[int, str, str | None, str]] = {
    Fault.UNAUTHORIZED: (401, "invalid_request_error", "invalid_api_key", "Incorrect API key provided."),
    Fault.QUOTA: (
        429,
        "insufficient_quota",
        "insufficient_quota",
        "You exceeded your current quota, please check your plan and billing details.",
    ),
    Fault.RATE_LIMIT: (429, "requests", "rate_limit_exceeded", "Rate limit reached for requests per min (RPM)."),
    Fault.SERVER_ERROR: (500, "server_error", None, "The server had an error while processing your request."),
    Fault.UNKNOWN_MODEL: (
        404,
        "invalid_request_error",
        "model_not_found",
        "The model does not exist or you do not have access to it.",
    ),
}


def error_for(step: Step) -> Response | None:
    if not isinstance(step, Fault) or step not in _ERRORS:
        return None
    status, kind, code, message = _ERRORS[step]
    return wire.document({"error": {"type": kind, "code": code, "message": message}}, status)
