"""OpenAI Responses, for Codex."""

import json

from harness.mock_model import wire
from harness.mock_model.openai_errors import error_for
from harness.mock_model.script import CallMcp, Fault, Say, Shell, Step, Write
from harness.mock_model.wire import Json, Request, Response

_USAGE = {
    "input_tokens": wire.INPUT_TOKENS,
    "output_tokens": wire.OUTPUT_TOKENS,
    "total_tokens": wire.INPUT_TOKENS + wire.OUTPUT_TOKENS,
}
# Without it Codex hands control back to the model while a slow call is still running.
_WAIT_MS = 900_000


def side_answer(request: Request) -> str | None:
    return None


def respond(request: Request, step: Step) -> Response:
    if error := error_for(step):
        return error
    identity = {"id": wire.new_id("resp")}
    events: list[Json] = [{"type": "response.created", "response": identity}]
    if step is Fault.CUT_STREAM:
        return wire.stream(events)
    if step is not Fault.EMPTY:
        events.append({"type": "response.output_item.done", "item": _item(request, step)})
    return wire.stream([*events, {"type": "response.completed", "response": {**identity, "usage": _USAGE}}])


def _item(request: Request, step: Step) -> Json:
    if isinstance(step, Say):
        content = [{"type": "output_text", "text": step.text}]
        return {"type": "message", "id": wire.new_id("msg"), "role": "assistant", "content": content}
    return _scripted_call(step) if _calls_tools_from_scripts(request) else _direct_call(step)


def _calls_tools_from_scripts(request: Request) -> bool:
    return not any(tool.get("name") == "exec_command" for tool in request.body.get("tools") or [])


def _scripted_call(step: Step) -> Json:
    match step:
        case Write():
            call = f"apply_patch({json.dumps(_patch(step))})"
        case Shell(command):
            call = f"exec_command({json.dumps(_shell_arguments(command))})"
        case CallMcp(server, tool, arguments):
            call = f"{_namespace(server)}__{tool}({json.dumps(dict(arguments))})"
        case _:
            raise wire.unsupported(step)
    return _custom_call("exec", f'// @exec: {{"yield_time_ms": {_WAIT_MS}}}\ntext(await tools.{call})')


def _direct_call(step: Step) -> Json:
    match step:
        case Write():
            return _custom_call("apply_patch", _patch(step))
        case Shell(command):
            return _function_call("exec_command", _shell_arguments(command))
        case CallMcp(server, tool, arguments):
            return {**_function_call(tool, dict(arguments)), "namespace": _namespace(server)}
    raise wire.unsupported(step)


def _namespace(server: str) -> str:
    return f"mcp__{server.replace('-', '_')}"


def _shell_arguments(command: str) -> Json:
    # A login shell would replace PATH with the system's.
    return {"cmd": command, "login": False, "yield_time_ms": _WAIT_MS}


def _patch(step: Write) -> str:
    lines = "".join(f"+{line}\n" for line in step.content.splitlines())
    return f"*** Begin Patch\n*** Add File: {step.path}\n{lines}*** End Patch"


def _custom_call(name: str, text: str) -> Json:
    return {"type": "custom_tool_call", "call_id": wire.new_id("call"), "name": name, "input": text}


def _function_call(name: str, arguments: Json) -> Json:
    return {"type": "function_call", "call_id": wire.new_id("call"), "name": name, "arguments": json.dumps(arguments)}
