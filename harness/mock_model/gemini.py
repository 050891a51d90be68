"""The Gemini API, for Gemini CLI."""

import json

from harness.mock_model import wire
from harness.mock_model.script import Fault, Say, Shell, Step, Write
from harness.mock_model.wire import Json, Request, Response

_ERRORS = {
    Fault.UNAUTHORIZED: (401, "UNAUTHENTICATED", "Request had invalid authentication credentials."),
    Fault.QUOTA: (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota."),
    Fault.RATE_LIMIT: (429, "RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota)."),
    Fault.SERVER_ERROR: (500, "INTERNAL", "An internal error has occurred."),
    Fault.UNKNOWN_MODEL: (404, "NOT_FOUND", "The model is not found for API version v1beta."),
}
_DAILY_QUOTA = {
    "@type": "type.googleapis.com/google.rpc.QuotaFailure",
    "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}],
}
_USAGE = {
    "promptTokenCount": wire.INPUT_TOKENS,
    "candidatesTokenCount": wire.OUTPUT_TOKENS,
    "totalTokenCount": wire.INPUT_TOKENS + wire.OUTPUT_TOKENS,
}
# One object that satisfies the model router and the check of who speaks next.
_SIDE_ANSWER = json.dumps(
    {
        "reasoning": "ok",
        "model_choice": "flash",
        "complexity_reasoning": "ok",
        "complexity_score": 1,
        "next_speaker": "user",
    }
)


def side_answer(request: Request) -> str | None:
    return None if _is_streamed(request) else _SIDE_ANSWER


def respond(request: Request, step: Step) -> Response:
    if isinstance(step, Fault) and step in _ERRORS:
        code, status, message = _ERRORS[step]
        details = [_DAILY_QUOTA] if step is Fault.QUOTA else []
        return wire.document({"error": {"code": code, "message": message, "status": status, "details": details}}, code)
    candidate = {"content": {"role": "model", "parts": [_part(step)]}}
    if step is Fault.CUT_STREAM:
        return wire.stream([{"candidates": [candidate]}])
    answer = {"candidates": [{**candidate, "finishReason": "STOP"}], "usageMetadata": _USAGE}
    return wire.stream([answer]) if _is_streamed(request) else wire.document(answer)


def _is_streamed(request: Request) -> bool:
    return ":streamGenerateContent" in request.path


def _part(step: Step) -> Json:
    match step:
        case Say(text):
            return {"text": text}
        case Write(path, content):
            return {"functionCall": {"name": "write_file", "args": {"file_path": path, "content": content}}}
        case Shell(command):
            return {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
        case Fault.CUT_STREAM:
            return {"text": wire.CUT_TEXT}
        case Fault.EMPTY:
            return {"text": ""}
    raise wire.unsupported(step)
