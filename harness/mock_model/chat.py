"""OpenAI Chat Completions, for opencode, Qwen Code, Copilot CLI and aider."""

import json

from harness.mock_model import wire
from harness.mock_model.chat_tools import Call, calls_for
from harness.mock_model.openai_errors import error_for
from harness.mock_model.script import Fault, Say, Step
from harness.mock_model.wire import Json, Request, Response

_USAGE = {
    "prompt_tokens": wire.INPUT_TOKENS,
    "completion_tokens": wire.OUTPUT_TOKENS,
    "total_tokens": wire.INPUT_TOKENS + wire.OUTPUT_TOKENS,
}
# Offered tools do not tell side requests apart: aider's turns have none, and Qwen Code's memory requests have some.
_SIDE_PROMPTS = (
    "You are a title generator",
    "Git commit messages",
    "summarize this partial conversation",
    "managed memory",
)


def side_answer(request: Request) -> str | None:
    opening = "".join(wire.strings(request.body.get("messages", [])[:1]))[:300]
    return "ok" if any(prompt in opening for prompt in _SIDE_PROMPTS) else None


def respond(request: Request, step: Step) -> Response:
    if error := error_for(step):
        return error
    message = {"role": "assistant", **_content(request, step)}
    finish = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    head = {"id": wire.new_id("chatcmpl"), "created": 1, "model": request.body.get("model")}
    if not request.body.get("stream"):
        answer = {**head, "object": "chat.completion", "choices": [{**finish, "message": message}], "usage": _USAGE}
        return wire.cut_document() if step is Fault.CUT_STREAM else wire.document(answer)
    head["object"] = "chat.completion.chunk"
    first = {**head, "choices": [{"index": 0, "delta": message, "finish_reason": None}]}
    if step is Fault.CUT_STREAM:
        return wire.stream([first])
    last: Json = {**head, "choices": [{**finish, "delta": {}}]}
    return wire.stream([first, last, {**head, "choices": [], "usage": _USAGE}], closing="data: [DONE]\n\n")


def _content(request: Request, step: Step) -> Json:
    match step:
        case Say(text):
            return {"content": text}
        case Fault.CUT_STREAM:
            return {"content": wire.CUT_TEXT}
        case Fault.EMPTY:
            return {"content": ""}
    return {"tool_calls": [_tool_call(index, call) for index, call in enumerate(calls_for(request, step))]}


def _tool_call(index: int, call: Call) -> Json:
    function = {"name": call.name, "arguments": json.dumps(call.arguments)}
    return {"index": index, "id": wire.new_id("call"), "type": "function", "function": function}
