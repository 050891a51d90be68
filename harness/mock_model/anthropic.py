"""Anthropic Messages, for Claude Code."""

import json
import time
from collections.abc import Iterator

from harness.mock_model import wire
from harness.mock_model.script import CallMcp, Fault, Say, Shell, Step, Write
from harness.mock_model.wire import Json, Request, Response

_ERRORS = {
    Fault.UNAUTHORIZED: (401, "authentication_error", "invalid x-api-key"),
    Fault.QUOTA: (400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."),
    Fault.RATE_LIMIT: (429, "rate_limit_error", "This request would exceed your rate limit of 50 requests per minute."),
    Fault.SERVER_ERROR: (500, "api_error", "Internal server error"),
    Fault.UNKNOWN_MODEL: (404, "not_found_error", "model: not found"),
}


def side_answer(request: Request) -> str | None:
    # With --tools "" a turn has an empty list.
    return None if "tools" in request.body else "ok"


def respond(request: Request, step: Step) -> Response:
    if step is Fault.QUOTA and "x-api-key" not in request.headers:
        return _subscription_limit()
    if isinstance(step, Fault) and step in _ERRORS:
        status, kind, text = _ERRORS[step]
        return wire.document(_error(kind, text), status)
    message = _message(request, _blocks(request, step))
    if not request.body.get("stream"):
        return wire.cut_document() if step is Fault.CUT_STREAM else wire.document(message)
    events = list(_events(message))
    return wire.stream(events[:3] if step is Fault.CUT_STREAM else events)


def _error(kind: str, text: str) -> Json:
    return {"type": "error", "error": {"type": kind, "message": text}}


def _subscription_limit() -> Response:
    headers = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": str(int(time.time()) + 7200),
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "retry-after": "7200",
    }
    return wire.document(_error("rate_limit_error", "This request would exceed your account's limit."), 429, headers)


def _blocks(request: Request, step: Step) -> list[Json]:
    match step:
        case Say(text):
            return [{"type": "text", "text": text}]
        case Write(path, content):
            return [_tool_use("Write", {"file_path": str(request.resolve(path)), "content": content})]
        case Shell(command):
            return [_tool_use("Bash", {"command": command})]
        case CallMcp(server, tool, arguments):
            return [_tool_use(f"mcp__{server}__{tool}", dict(arguments))]
        case Fault.CUT_STREAM:
            return [{"type": "text", "text": wire.CUT_TEXT}]
    return []


def _tool_use(name: str, arguments: Json) -> Json:
    return {"type": "tool_use", "id": wire.new_id("toolu"), "name": name, "input": arguments}


def _message(request: Request, blocks: list[Json]) -> Json:
    return {
        "id": wire.new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request.body.get("model"),
        "content": blocks,
        "stop_reason": "tool_use" if any(block["type"] == "tool_use" for block in blocks) else "end_turn",
        "usage": {"input_tokens": wire.INPUT_TOKENS, "output_tokens": wire.OUTPUT_TOKENS},
    }


def _events(message: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            start = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    yield {"type": "message_stop"}
