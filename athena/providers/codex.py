"""OpenAI's Codex CLI."""

import json
import re
import shlex
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from aegis import Access
from athena.model.evidence import Ran
from athena.model.execution import Failure, Usage
from athena.providers.adapter import (
    AWS_CREDENTIALS,
    Adapter,
    Event,
    Footprint,
    Invocation,
    Job,
    as_text,
    home,
    read_text,
)
from athena.providers.failures import classify

_SANDBOXES = {Access.WRITE: "workspace-write", Access.FULL: "danger-full-access"}
_WEB_SEARCH = {Access.READ: "disabled", Access.INSPECT: "disabled", Access.SEARCH: "live", Access.FULL: "live"}
# Plugins and apps bring MCP servers. Without the last, a dead endpoint gets the usual five retries, not endless ones.
_FEATURES_OFF = ("hooks", "plugins", "apps", "unbounded_connection_retries")
_PLACEHOLDERS = {"command": "true", "url": "http://localhost"}
_RETRY = re.compile(r"Reconnecting\.\.\. (?P<count>\d+)?[^(]*\((?P<reason>.*)\)", re.DOTALL)
_NO_WEBSOCKET = re.compile(r"WebSocket protocol error|status 40[03-5].*url: wss?://", re.DOTALL)
_REFUSAL = re.compile(r"tools::router: error=(patch|exec_command)\b.*\b[Rr]ejected")
_TOOLS = ("command_execution", "file_change", "mcp_tool_call", "web_search")
_SLOW_RETRY_S = 3
"""A 5xx or a refused connection shows after this long of unreported tries. A 429 is retried only if told to wait."""


class Codex(Adapter):
    programs = ("codex",)
    keys = ("CODEX_API_KEY", "OPENAI_API_KEY")
    settings = ("CODEX_HOME", "CODEX_SQLITE_HOME", "CODEX_CA_CERTIFICATE", "CODEX_ACCESS_TOKEN", "OPENAI_ORGANIZATION")
    footprint = Footprint(
        state=("${CODEX_HOME:-~/.codex}", "${CODEX_SQLITE_HOME:-}"),
        settings=("config.toml", "hooks.json", "rules"),
        project=(".codex",),
    )
    has_sandbox = True
    idle_timeout_s = 1800  # It prints nothing while the model thinks or writes.
    cumulative = ("input_tokens", "output_tokens")
    login_hint = 'Run "codex login"'
    install_hint = 'Run "npm install -g @openai/codex"'

    @classmethod
    def login(cls, env: Mapping[str, str]) -> str | None:
        if _custom_keys(env) is not None:
            return None
        store = _toml(config_file(env)).get("cli_auth_credentials_store")
        # The keyring cannot be looked into. Assuming a login is the mistake that bills nobody.
        in_keyring = "keyring" if store in ("keyring", "auto") else None
        return env.get("CODEX_ACCESS_TOKEN") or read_text(config_file(env).with_name("auth.json")) or in_keyring

    @classmethod
    def own_keys(cls, env: Mapping[str, str], model: str | None) -> tuple[str, ...]:
        return cls.keys if (custom := _custom_keys(env)) is None else custom

    async def invocation(self) -> Invocation:
        job, sandbox = self.job, _SANDBOXES.get(self.job.access, "read-only")
        # Its own would keep a writer from the network, the caches and .git, and can start only inside bubblewrap.
        if job.sandbox and (job.access.writes or job.sandbox != "bubblewrap"):
            sandbox = _SANDBOXES[Access.FULL]
        args = ["exec", "--json", "--skip-git-repo-check", "-s", sandbox]
        args += ["-c", 'approval_policy="never"', "-c", f"mcp_servers={{{_disabled_servers(job)}}}"]
        args += ["-c", f'web_search="{_WEB_SEARCH[job.access]}"'] if job.access in _WEB_SEARCH else []
        for feature in _FEATURES_OFF:
            args += ["--disable", feature]
        args += ["-m", job.model] if job.model else []
        args += ["resume", job.session] if job.session else []
        # The built-in model provider reads only CODEX_API_KEY.
        key = job.env.get("CODEX_API_KEY") or job.env.get("OPENAI_API_KEY")
        env = {"CODEX_API_KEY": key} if key else {}
        return Invocation(
            [*args, "-"], as_text(job.prompt), env, sandbox=None if job.access == Access.FULL else "codex"
        )

    def on_event(self, event: Event) -> None:
        match event["type"]:
            case "thread.started":
                self.report.session = str(event["thread_id"])
            case "item.started" if event["item"]["type"] in _TOOLS:
                self.report.uses(*_describe(event["item"]))
            case "item.completed":
                self._completed(event["item"])
            case "error" if retry := _RETRY.match(event["message"]):
                self._retry(retry["reason"], int(retry["count"]) if retry["count"] else None)
            case "turn.failed":
                self.report.fails(classify(event["error"]["message"]), event["error"]["message"])
            case "turn.completed":
                self.report.usage = Usage.model_validate(event.get("usage", {}))
                self.report.finishes()

    def on_stderr(self, line: str) -> None:
        if refusal := _REFUSAL.search(line):  # No event shows it.
            self.report.is_denied("apply_patch" if refusal[1] == "patch" else "shell")

    def _retry(self, reason: str, count: int | None) -> None:
        if _NO_WEBSOCKET.search(reason):  # Behind some proxies. It goes on over HTTPS a few seconds later.
            return self.report.log(f"! {reason}")
        failure = classify(reason, default=Failure.NETWORK)
        slow = failure == Failure.SERVER_ERROR or "Connection failed" in reason or "last status: 429" in reason
        return self.report.retries(failure, reason, wait_s=_SLOW_RETRY_S * slow, count=count)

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
        _, flag, script = shlex.split(str(item["command"]))  # /bin/bash -lc 'script'
        if flag in ("-lc", "-c"):
            return "shell", script
    return "shell", str(item["command"])


def config_file(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or home(env) / ".codex") / "config.toml"


def _toml(path: Path, *keys: str) -> dict[str, Any]:
    """The table at `keys`, or an empty one. Codex will say what is wrong with a file."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return dict(reduce(getitem, keys, tomllib.loads(read_text(path) or "")))
    return {}


def _disabled_servers(job: Job) -> str:
    """No switch turns off all MCP servers, and naming one that Codex does not load is an error unless it is whole."""
    entries = {}
    projects = [folder / ".codex/config.toml" for folder in (job.folder, *job.folder.parents)]
    for path in (*projects, Path("/etc/codex/config.toml"), config_file(job.env)):
        for name, server in _toml(path, "mcp_servers").items():
            kind = "url" if isinstance(server, dict) and "url" in server else "command"
            if name not in entries or (isinstance(server, dict) and kind in server):
                entries[name] = f'{{enabled=false,{kind}="{_PLACEHOLDERS[kind]}"}}'
    return ",".join(f"{json.dumps(name, ensure_ascii=False)}={entry}" for name, entry in entries.items())


def _custom_keys(env: Mapping[str, str]) -> tuple[str, ...] | None:
    """The variables that the selected model provider reads, or None if it takes OpenAI's login or key."""
    name = str(_toml(config_file(env)).get("model_provider", "openai"))
    provider = _toml(config_file(env), "model_providers", name)
    if "env_key" in provider:
        return (str(provider["env_key"]),)
    if name == "openai" or provider.get("requires_openai_auth"):
        return None
    return AWS_CREDENTIALS if name == "amazon-bedrock" else ()
