"""The tools of the CLIs that speak Chat Completions."""

from typing import NamedTuple

from harness.mock_model import wire
from harness.mock_model.script import Shell, Step, Write
from harness.mock_model.wire import Json, Request


class Call(NamedTuple):
    name: str
    arguments: Json


def calls_for(request: Request, step: Step) -> list[Call]:
    if not isinstance(step, Write | Shell):
        raise wire.unsupported(step)
    # A read-only mode withholds the writing tools, so a CLI is known by its reading tool.
    offered = {tool["function"]["name"] for tool in request.body.get("tools", []) if "function" in tool}
    for reader, dialect in {"read": _opencode, "read_file": _qwen, "view": _copilot}.items():
        if reader in offered:
            return dialect(request, step)
    raise wire.ScriptError(f"Cannot tell which CLI offers the tools {sorted(offered)}.")


def _opencode(request: Request, step: Write | Shell) -> list[Call]:
    if isinstance(step, Shell):
        return [Call("bash", {"command": step.command, "description": "Run a command"})]
    return [Call("write", {"filePath": str(request.resolve(step.path)), "content": step.content})]


def _qwen(request: Request, step: Write | Shell) -> list[Call]:
    if isinstance(step, Shell):
        return [Call("run_shell_command", {"command": step.command, "is_background": False})]
    path = request.resolve(step.path)
    write = Call("write_file", {"file_path": str(path), "content": step.content})
    # It refuses to replace a file that it has not read.
    return [Call("read_file", {"file_path": str(path)}), write] if path.exists() else [write]


def _copilot(request: Request, step: Write | Shell) -> list[Call]:
    if isinstance(step, Shell):
        return [Call("bash", {"command": step.command, "description": "Run a command", "initial_wait": 600})]
    path = request.resolve(step.path)
    if path.exists():
        return [Call("edit", {"path": str(path), "old_str": path.read_text(), "new_str": step.content})]
    return [Call("create", {"path": str(path), "file_text": step.content})]
