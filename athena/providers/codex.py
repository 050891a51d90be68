"""OpenAI's Codex CLI."""

import json
import re
import shlex
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from aegis import Access
from athena.model.evidence import Ran
from athena.model.execution import Failure, Usage
from athena.providers.adapter import Adapter, Event, Invocation, as_text, home, read_text
from athena.providers.failures import classify

_SANDBOXES = {Access.WRITE: "workspace-write", Access.FULL: "danger-full-access"}
_RETRY = re.compile(r"Reconnecting\.\.\. [^(]*\((.*)\)", re.DOTALL)
_TOOLS = ("command_execution", "file_change", "mcp_tool_call", "web_search")
_SILENT_RETRIES_S = 3
"""A 5xx or a refused connection is reported only after about this long of unreported tries."""


class Codex(Adapter):
    programs = ("codex",)
    keys = ("CODEX_API_KEY", "OPENAI_API_KEY")
    settings = ("CODEX_HOME", "CODEX_SQLITE_HOME", "CODEX_CA_CERTIFICATE", "CODEX_ACCESS_TOKEN", "OPENAI_ORGANIZATION")
    idle_timeout_s = 1800  # It prints nothing while the model thinks or writes.
    cumulative = ("input_tokens", "output_tokens")
    login_hint = 'Run "codex login"'
    install_hint = 'Run "npm install -g @openai/codex"'

    @classmethod
    def login(cls, env: Mapping[str, str]) -> str | None:
        if _custom_key(env):
            return None  # A login is not used for a custom model provider.
        return env.get("CODEX_ACCESS_TOKEN") or read_text(_home(env) / "auth.json")

    @classmethod
    def own_keys(cls, env: Mapping[str, str], model: str | None) -> tuple[str, ...]:
        return (key,) if (key := _custom_key(env)) else cls.keys

    async def invocation(self) -> Invocation:
        job, sandbox = self.job, _SANDBOXES.get(self.job.access, "read-only")
        args = ["exec", "--json", "--skip-git-repo-check", "-s", sandbox, "--disable", "unbounded_connection_retries"]
        for override in ('approval_policy="never"', *self._isolation()):
            args += ["-c", override]
        args += ["-m", job.model] if job.model else []
        args += ["resume", job.session] if job.session else []
        # The built-in model provider reads only CODEX_API_KEY.
        key = job.env.get("CODEX_API_KEY") or job.env.get("OPENAI_API_KEY")
        env = {"CODEX_API_KEY": key} if key else {}
        return Invocation(
            [*args, "-"], as_text(job.prompt), env, sandbox=None if job.access == Access.FULL else "codex"
        )

    def _isolation(self) -> list[str]:
        """No switch turns off all MCP servers, and naming one that is not configured is an error."""
        servers = ",".join(
            f"{json.dumps(name)}={{enabled=false}}" for name in _config(self.job.env).get("mcp_servers", {})
        )
        return [f"mcp_servers={{{servers}}}"]

    def on_event(self, event: Event) -> None:
        match event["type"]:
            case "thread.started":
                self.report.session = str(event["thread_id"])
            case "item.started" if event["item"]["type"] in _TOOLS:
                self.report.uses(*_describe(event["item"]))
            case "item.completed":
                self._completed(event["item"])
            case "error" if retry := _RETRY.match(event["message"]):
                failure = classify(retry[1], default=Failure.NETWORK)
                slow = failure == Failure.SERVER_ERROR or "Connection failed" in retry[1]
                self.report.retries(failure, retry[1], wait_s=_SILENT_RETRIES_S * slow)
            case "turn.failed":
                self.report.fails(classify(event["error"]["message"]), event["error"]["message"])
            case "turn.completed":
                self.report.usage = Usage.model_validate(event.get("usage", {}))
                self.report.finishes()

    def on_stderr(self, line: str) -> None:
        if "patch rejected" in line:  # No event shows it.
            self.report.is_denied("apply_patch")

    def _completed(self, item: Event) -> None:
        if item["type"] == "agent_message":
            self.report.says(item["text"])
        elif item["type"] == "command_execution":
            ran = Ran(_describe(item)[1], item["exit_code"])
            self.report.used(ok=ran.exit_code == 0, output=item["aggregated_output"], ran=ran)
        elif item["type"] in _TOOLS:
            self.report.used(ok=item.get("status") != "failed")
        elif item["type"] == "reasoning":
            self.report.progresses()


def _describe(item: Event) -> tuple[str, str]:
    if item["type"] == "file_change":
        return "edit", ", ".join(change["path"] for change in item["changes"])
    if item["type"] != "command_execution":
        return item["type"], item.get("tool") or item.get("query", "")
    with suppress(ValueError):
        _, flag, script = shlex.split(item["command"])  # /bin/bash -lc 'script'
        if flag in ("-lc", "-c"):
            return "shell", script
    return "shell", item["command"]


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or home(env) / ".codex")


def _config(env: Mapping[str, str]) -> dict[str, Any]:
    with suppress(tomllib.TOMLDecodeError):  # Codex will say what is wrong with it.
        return tomllib.loads(read_text(_home(env) / "config.toml") or "")
    return {}


def _custom_key(env: Mapping[str, str]) -> str | None:
    config = _config(env)
    with suppress(LookupError, TypeError):
        return str(config["model_providers"][config["model_provider"]]["env_key"])
    return None
