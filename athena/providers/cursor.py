"""Cursor's CLI, from its documentation and its users' reports."""

import json
from collections.abc import Mapping
from pathlib import Path

from athena.model.evidence import Ran
from athena.model.execution import Usage
from athena.providers.adapter import Adapter, Event, Footprint, Invocation, as_text, home
from athena.providers.conventions import options, read_settings, setting, subject
from athena.providers.failures import classify

_REFUSALS = {"rejected", "permissionDenied", "writePermissionDenied"}


class Cursor(Adapter):
    programs = ("cursor-agent",)  # Its installer also links it as "agent", which is the name of other programs too.
    keys = ("CURSOR_API_KEY",)
    settings = ("CURSOR_CONFIG_DIR",)
    footprint = Footprint(
        state=("${CURSOR_CONFIG_DIR:-~/.cursor}", "${XDG_CONFIG_HOME:-~/.config}/cursor"),
        settings=("mcp.json", "hooks.json"),
        project=(".cursor/mcp.json", ".cursor/hooks.json"),
    )
    idle_timeout_s = 1800  # It prints a message only when it is complete.
    login_hint = 'Run "cursor-agent login"'
    install_hint = "Install it from https://cursor.com/cli"
    tried = False

    @classmethod
    def login(cls, env: Mapping[str, str]) -> str | None:
        usual = [home(env) / ".cursor", Path(env.get("XDG_CONFIG_HOME") or home(env) / ".config") / "cursor"]
        folders = [Path(moved)] if (moved := env.get("CURSOR_CONFIG_DIR")) else usual
        accounts = (read_settings(folder / "cli-config.json").get("authInfo") for folder in folders)
        return next((json.dumps(account) for account in accounts if account), None)

    async def invocation(self) -> Invocation:
        job = self.job
        args = ["-p", "--output-format", "stream-json", "--trust", "--workspace", str(job.folder)]
        args += ["--force"] if job.access.writes else ["--mode", "ask"]
        return Invocation(args + options({"--model": job.model, "--resume": job.session}), as_text(job.prompt))

    def on_event(self, event: Event) -> None:
        match event["type"], event.get("subtype"):
            case "system", "init":
                self.report.session = str(event["session_id"])
            case "assistant", _:
                self.report.says("".join(block.get("text", "") for block in event["message"]["content"]))
            case "tool_call", "started":
                tool, call = _call(event)
                self.report.uses(tool, subject(call.get("args")))
            case "tool_call", "completed":
                self._tool_result(*_call(event))
            case "result", _:
                self._result(event)

    def _tool_result(self, tool: str, call: Event) -> None:
        result = call.get("result", {})
        if _REFUSALS & result.keys():
            self.report.is_denied(tool)
        ended = result.get("success") or result.get("failure")
        ran = Ran(subject(call.get("args")), ended.get("exitCode")) if tool == "shell" and ended else None
        self.report.used(ok="success" in result, output=ended.get("stdout", "") if ran else "", ran=ran)

    def _result(self, event: Event) -> None:
        if usage := event.get("usage"):
            inputs = sum(usage.get(f"{kind}Tokens", 0) for kind in ("input", "cacheRead", "cacheWrite"))
            self.report.usage = Usage(input_tokens=inputs, output_tokens=usage.get("outputTokens"))
        if event["is_error"]:
            message = str(event.get("result") or "It ended with an error")
            self.report.fails(classify(message), message)
        else:
            self.report.finishes()  # Its `result` is every message run together.


def _call(event: Event) -> tuple[str, Event]:
    """A call is {"readToolCall": {...}} or {"function": {"name": ...}}, among other fields."""
    calls = event["tool_call"]
    kind = next((name for name in calls if name.endswith("ToolCall")), "function")
    return setting(calls, "function", "name") or kind.removesuffix("ToolCall"), calls[kind]
