"""Google's Antigravity CLI, from its documentation and its users' reports."""

import json
import re
from collections.abc import Mapping

from aegis import Access
from athena.model.evidence import Ran
from athena.model.execution import Failure, Usage
from athena.providers.adapter import Adapter, Event, Footprint, Invocation, Job, as_text, home, read_text
from athena.providers.conventions import options, setting, subject
from athena.providers.failures import classify
from athena.providers.report import Report

_REFUSED = re.compile(r"denied permission|permission check failed", re.IGNORECASE)


class Agy(Adapter):
    programs = ("agy",)
    settings = ("DBUS_SESSION_BUS_ADDRESS",)  # On Linux the login is in the keyring.
    # It has no read-only mode: --sandbox leaves its edit tools free, and --mode plan its shell.
    honours = frozenset({Access.WRITE, Access.FULL})
    footprint = Footprint(
        state=("~/.gemini/antigravity-cli",), settings=("settings.json",), reads=("~/.gemini/config",)
    )
    idle_timeout_s = 1800
    login_hint = 'Run "agy" and log in'
    install_hint = "Install it from https://antigravity.google"
    tried = False

    def __init__(self, job: Job, report: Report) -> None:
        super().__init__(job, report)
        self._calls: dict[int, str] = {}

    @classmethod
    def login(cls, env: Mapping[str, str]) -> str | None:
        return read_text(home(env) / ".gemini/antigravity-cli/antigravity-oauth-token")

    async def invocation(self) -> Invocation:
        job = self.job
        args = ["--input-format", "stream-json", "--output-format", "stream-json", "--add-dir", str(job.folder)]
        # At its own timeout, five minutes by default, it reports success with what it has so far.
        args += ["--dangerously-skip-permissions", "--print-timeout", "720h"]
        args += options({"--model": job.model, "--conversation": job.session})
        return Invocation(args, json.dumps({"event": "user", "message": {"content": as_text(job.prompt)}}) + "\n")

    def on_event(self, event: Event) -> None:
        match event["event"]:
            case "init":
                self.report.session = str(event["conversation_id"])
            case "step_update":
                self._step(event["step_update"])
            case "result" if event["result"]["status"] == "SUCCESS":
                self.report.finishes(None if self.report.answer else event["result"]["response"])
            case "result":
                message = str(event["result"].get("error") or f"It ended as {event['result']['status']}")
                self.report.fails(classify(message), message)

    def on_stderr(self, line: str) -> None:
        if "returning partial output" in line:
            self.report.fails(Failure.NO_RESULT, line)

    def _step(self, step: Event) -> None:
        if step["step_type"] == "tool":
            self._tool(step)
        elif step["step_type"] == "agent_response" and step.get("text_delta"):
            self.report.says_more(step["text_delta"].encode(errors="replace"))
        if step["state"] != "ACTIVE":
            self.report.end_message()
            # Steps are summed, because the result's usage is that of the whole conversation.
            if usage := step.get("usage"):
                inputs = usage["input_tokens"] + usage.get("cache_read_tokens", 0)
                spent = Usage(input_tokens=inputs, output_tokens=usage["output_tokens"])
                self.report.usage = self.report.usage.plus(spent)

    def _tool(self, step: Event) -> None:
        index, tool = step["step_index"], step["tool_name"]
        if index not in self._calls:
            self._calls[index] = subject(setting(step, "tool_info", "parameters"))
            self.report.uses(tool, self._calls[index])
        if step["state"] == "ACTIVE":
            return
        about, error = self._calls.pop(index), str(setting(step, "tool_info", "error", "message") or "")
        if _REFUSED.search(error):
            self.report.is_denied(tool)
        ok = step["state"] == "DONE" and not error
        ran = Ran(about, None) if ok and tool == "run_command" else None
        self.report.used(ok=ok, output=str(setting(step, "tool_info", "output") or "") if ran else error, ran=ran)
