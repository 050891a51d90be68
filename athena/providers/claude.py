"""Claude Code."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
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
    up_to_repository,
)
from athena.providers.failures import classify
from athena.providers.report import Report

_READ = "Read,Grep,Glob"
_WEB = "WebSearch,WebFetch"
# Only --tools makes a run read-only: a permission mode still lets the user's allow rules through.
# Full access is spelled out because bypassPermissions is refused as root.
_PERMISSIONS = {
    Access.READ: ["--tools", _READ],
    Access.INSPECT: ["--tools", _READ],
    Access.SEARCH: ["--tools", f"{_READ},{_WEB}", "--allowedTools", _WEB],
    Access.WRITE: ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"],
    Access.FULL: ["--permission-mode", "acceptEdits", "--allowedTools", f"Bash,Edit,Write,{_READ},{_WEB}"],
}
_ERRORS = {
    "authentication_failed": Failure.AUTH,
    "billing_error": Failure.QUOTA,
    "invalid_request": Failure.BAD_REQUEST,
    "model_not_found": Failure.BAD_REQUEST,
    "max_output_tokens": Failure.BAD_REQUEST,
    "overloaded": Failure.SERVER_ERROR,
    "error_max_budget_usd": Failure.OVER_BUDGET,
}
_SUBJECTS = ("command", "file_path", "pattern", "url", "query", "description")
_SWITCHES = (
    "ADDITIONAL_DIRECTORIES_CLAUDE_MD",
    "DISABLE_BACKGROUND_TASKS",  # They outlive the final event.
    "DISABLE_FILE_MENTIONS",  # "@/some/file" in a prompt would inline that file, from anywhere.
    "NO_MODEL_FALLBACK",
)
# The switch that selects each cloud, and the credentials that it then needs.
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": AWS_CREDENTIALS,
    "CLAUDE_CODE_USE_VERTEX": ("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT", "CLOUDSDK_CONFIG"),
    "CLAUDE_CODE_USE_FOUNDRY": (
        "ANTHROPIC_FOUNDRY_API_KEY",
        "AZURE_CLIENT_ID",
        "AZURE_CLIENT_SECRET",
        "AZURE_TENANT_ID",
    ),
}
# With one of these an organisation alone chooses the MCP servers, and --strict-mcp-config is an error.
_MANAGED_MCP = ("/etc/claude-code/managed-mcp.json", "/Library/Application Support/ClaudeCode/managed-mcp.json")


class Claude(Adapter):
    programs = ("claude",)
    keys = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    endpoints = ("ANTHROPIC_BASE_URL",)
    # Not CLAUDE_CODE_*: that holds a parent session's messaging token.
    settings = (
        *("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*", "CLAUDE_CODE_DISABLE_NONESSENTIAL_*"),
        *("CLAUDE_CODE_SKIP_*_AUTH", "ANTHROPIC_*_BASE_URL", "ANTHROPIC_*MODEL", "ANTHROPIC_FOUNDRY_RESOURCE"),
        *("ANTHROPIC_VERTEX_PROJECT_ID", "CLOUD_ML_REGION", "VERTEX_REGION_*"),
    )
    footprint = Footprint(
        state=("${CLAUDE_CONFIG_DIR:-~/.claude}",),
        settings=("settings.json", "hooks", "plugins", "agents", "commands", "skills"),
        project=(".claude", ".mcp.json"),
        reads=("~/.claude.json",),
        caches=("${XDG_CACHE_HOME:-~/.cache}/claude-cli-nodejs",),
    )
    idle_timeout_s = 300  # It streams every token, and a heartbeat while a tool runs.
    cumulative = ("cost_usd",)
    login_hint = 'Run "claude auth login"'
    install_hint = 'Run "npm install -g @anthropic-ai/claude-code"'

    def __init__(self, job: Job, report: Report) -> None:
        super().__init__(job, report)
        self._calls: dict[str, str | None] = {}
        self._error = ""
        self._resets_at: float | None = None

    @classmethod
    def login(cls, env: Mapping[str, str]) -> str | None:
        if _cloud(env):
            return None  # A login is not used there.
        stored = read_text(_folder(env) / ".credentials.json") or ""
        if "claudeAiOauth" in stored or env.get("CLAUDE_CODE_OAUTH_TOKEN"):
            return stored + env.get("CLAUDE_CODE_OAUTH_TOKEN", "")
        # On macOS the token is in the keychain, and only the account is on disk.
        return json.dumps(account) if (account := _section(state_file(env), "oauthAccount")) else None

    @classmethod
    def own_keys(cls, env: Mapping[str, str], model: str | None) -> tuple[str, ...]:
        # The switch counts as a key, because a cloud's credentials are often in files.
        return (cloud, *_CLOUDS[cloud]) if (cloud := _cloud(env)) else cls.keys

    async def invocation(self) -> Invocation:
        job = self.job
        args = ["-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages"]
        # Leaving out the project's settings stops its hooks, and also its CLAUDE.md, which --add-dir brings back.
        args += ["--setting-sources", "user", "--add-dir", str(job.folder), *_PERMISSIONS[job.tools]]
        args += [] if any(map(os.path.exists, _MANAGED_MCP)) else ["--strict-mcp-config"]
        if instructions := _other_instructions(job.folder):
            (path := job.files / "instructions.md").write_text(instructions, "utf-8", errors="replace")
            args += ["--append-system-prompt-file", str(path)]
        for flag, value in (("--model", job.model), ("--resume", job.session), ("--max-budget-usd", job.budget_usd)):
            args += [flag, str(value)] if value else []
        return Invocation(args, as_text(job.prompt), {f"CLAUDE_CODE_{switch}": "1" for switch in _SWITCHES})

    def on_event(self, event: Event) -> None:
        match event["type"], event.get("subtype"):
            case "system", "init":
                self.report.session = str(event["session_id"])
            case "system", "api_retry":
                self._retry(event)
            case "system", "permission_denied":
                self.report.is_denied(str(event["tool_name"]))
            case "rate_limit_event", _ if event["rate_limit_info"]["status"] == "rejected":
                self._resets_at = float(event["rate_limit_info"]["resetsAt"])
            case "stream_event", _ if event["event"]["type"] == "message_stop":
                self.report.progresses()
            case "assistant", _:
                self._assistant(event)
            case "user", _:
                self._tool_results(event["message"]["content"])
            case "result", _:
                self._result(event)

    def _retry(self, event: Event) -> None:
        status = event.get("error_status")
        if status == 401 and event["attempt"] == 1 and not any(key in self.job.env for key in self.keys):
            return  # A login's expired token is refreshed before the next try.
        failure = _ERRORS.get(event["error"]) or classify("", status, default=Failure.NETWORK)
        message = f"{event['error']} (HTTP {status})" if status else "the connection failed"
        self.report.retries(failure, message, wait_s=event["retry_delay_ms"] / 1000, count=event["attempt"])

    def _assistant(self, event: Event) -> None:
        if event.get("error"):  # The CLI's own words, in the form of a message. The result repeats them.
            self._error = "" if event.get("parent_tool_use_id") else event["error"]
            return
        for block in event["message"]["content"]:
            if block["type"] == "text":
                self.report.says(block["text"])
            elif block["type"] == "tool_use":
                given = block["input"]
                self._calls[block["id"]] = given.get("command") if block["name"] == "Bash" else None
                self.report.uses(block["name"], next((str(given[key]) for key in _SUBJECTS if key in given), ""))

    def _tool_results(self, blocks: list[Event]) -> None:
        for block in blocks:
            if isinstance(block, dict) and block["type"] == "tool_result":
                command, failed = self._calls.pop(block["tool_use_id"], None), bool(block.get("is_error"))
                output = str(block.get("content", "")) if command or failed else ""
                exited = re.match(r"Exit code (\d+)", output) if failed else None
                if failed and "No such tool available" in output[:100]:
                    self.report.is_denied("a tool that this profile does not have")
                ran = Ran(str(command), int(exited[1]) if exited else 0) if command and (exited or not failed) else None
                self.report.used(ok=not failed, output=output, ran=ran)

    def _result(self, event: Event) -> None:
        usage = event.get("usage", {})
        inputs = [count for name, count in usage.items() if name.endswith("input_tokens")]
        self.report.usage = Usage(
            input_tokens=sum(inputs) if inputs else None,
            output_tokens=usage.get("output_tokens"),
            cost_usd=event.get("total_cost_usd"),
        )
        for denial in event.get("permission_denials", ()):
            self.report.is_denied(str(denial["tool_name"]))
        # The subtype is "success" on API errors too.
        if not event.get("is_error"):
            return self.report.finishes(event.get("result") or "")
        message = str(event.get("result") or "; ".join(event.get("errors", ())) or event.get("terminal_reason"))
        failure = _ERRORS.get(self._error) or _ERRORS.get(event.get("subtype", ""))
        if event.get("api_error") == "usage_limit_reached":
            failure = Failure.QUOTA
        default = Failure.SERVER_ERROR if self._error else Failure.CRASHED
        failure = failure or classify(message, event.get("api_error_status"), default)
        return self.report.fails(failure, message, resets_at=self._resets_at if failure == Failure.QUOTA else None)


def state_file(env: Mapping[str, str]) -> Path:
    """Holds the account, and the user's MCP servers."""
    return Path(env.get("CLAUDE_CONFIG_DIR") or home(env)) / ".claude.json"


def _folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or home(env) / ".claude")


def _section(path: Path, name: str) -> dict[str, Any]:
    with suppress(ValueError, LookupError, TypeError):
        return dict(json.loads(read_text(path) or "")[name])
    return {}


def _cloud(env: Mapping[str, str]) -> str | None:
    chosen = {**env, **_section(_folder(env) / "settings.json", "env")}
    return next((name for name in _CLOUDS if str(chosen.get(name)).lower() in ("1", "true", "yes", "on")), None)


def _other_instructions(folder: Path) -> str:
    """What --add-dir misses: AGENTS.md, and the folders above. Adding those too would let it edit them."""
    folders, parts = up_to_repository(folder), []
    for each in reversed(folders):
        own = _instructions(folders[-1], each / "CLAUDE.md", each / ".claude/CLAUDE.md")
        shared = _instructions(folders[-1], each / "AGENTS.md")
        if each == folder:
            parts.append("" if own else shared)
        else:
            parts += [own, shared if not own or "@AGENTS.md" in own else ""]
    return "".join(parts)


def _instructions(root: Path, *paths: Path) -> str:
    inside = (path for path in paths if Path(os.path.realpath(path)).is_relative_to(root))
    return "".join(f"Project instructions, from {path}:\n\n{text}\n\n" for path in inside if (text := read_text(path)))
