"""Qwen Code."""

import json
import re
import uuid
from collections.abc import Mapping
from pathlib import Path

from aegis import Access
from athena.model.evidence import Ran
from athena.model.execution import Failure, Usage
from athena.providers.adapter import Adapter, Event, Footprint, Invocation, Job, home, read_text
from athena.providers.conventions import (
    link,
    options,
    private_folder,
    read_settings,
    setting,
    subject,
    vendor_key,
    with_instructions,
)
from athena.providers.failures import classify
from athena.providers.report import Report

_WRITE = ("write_file", "edit", "notebook_edit", "run_shell_command", "monitor", "agent")
_WEB = ("web_fetch", "web_search")
# These would make a git worktree, or keep the run alive after its answer.
_NEVER = ("enter_worktree", "exit_worktree", "cron_create", "loop_wakeup")
_ALLOWED = {Access.SEARCH: _WEB, Access.WRITE: _WRITE, Access.FULL: (*_WRITE, *_WEB)}
_DEBUG_ENTRY = re.compile(r"\d{4}-\d\d-\d\dT\S+ \[[A-Z]+\]|[\s\]}]|$")
_BACKOFF = re.compile(r"\S+ \[[A-Z]+\] \[RETRY\].*? Attempt \d+ failed")
_UNSEEN_RETRIES_S = 2
"""Its HTTP library has tried for at least this long before a failure is logged."""


class Qwen(Adapter):
    programs = ("qwen",)
    keys = ("OPENAI_API_KEY",)
    settings = ("QWEN_HOME", "QWEN_RUNTIME_DIR", "QWEN_MODEL", "OPENAI_MODEL")
    endpoints = ("OPENAI_BASE_URL",)
    footprint = Footprint(
        state=("${QWEN_HOME:-~/.qwen}", "${QWEN_RUNTIME_DIR:-}"),
        settings=("settings.json", "trustedFolders.json", "extensions"),
        project=(".qwen",),
    )
    idle_timeout_s = 600  # It streams text, and logs each failed request.
    cumulative = ("input_tokens", "output_tokens")
    login_hint = 'Run "qwen" and use /auth'
    install_hint = 'Run "npm install -g @qwen-code/qwen-code"'

    def __init__(self, job: Job, report: Report) -> None:
        super().__init__(job, report)
        self._calls: dict[str, Event] = {}
        self._backing_off = False

    @classmethod
    def login(cls, env: Mapping[str, str]) -> str | None:
        """Its /auth command stores a key, or a coding plan's, in the settings."""
        if _auth_type(env) == "qwen-oauth":
            return read_text(_home(env) / "oauth_creds.json")
        settings, (key,) = _settings(env), cls.own_keys(env, None)
        stored = setting(settings, "env", key) or setting(settings, "security", "auth", "apiKey")
        return str(stored) if stored and not str(stored).startswith("$") else None

    @classmethod
    def own_keys(cls, env: Mapping[str, str], model: str | None) -> tuple[str, ...]:
        settings, auth_type = _settings(env), _auth_type(env) or "openai"
        model = model or setting(settings, "model", "name")
        entries = setting(settings, "modelProviders", auth_type)
        named = (setting(entry, "envKey") for entry in entries or () if setting(entry, "id") == model)
        return (next(filter(None, named), vendor_key(auth_type.partition("-")[0])),)

    async def invocation(self) -> Invocation:
        job, session = self.job, self.job.session or str(uuid.uuid4())
        allowed = _ALLOWED.get(job.tools, ())
        # Safe mode drops MCP servers and hooks, and also the instruction files and the user's deny rules.
        denied = [tool for tool in (*_WRITE, *_WEB, *_NEVER) if tool not in allowed]
        denied += setting(_settings(job.env), "permissions", "deny") or ()
        args = ["-o", "stream-json", "--include-partial-messages", "--safe-mode", "--approval-mode", "default"]
        args += [f"--allowed-tools={tool}" for tool in allowed] + [f"--exclude-tools={rule}" for rule in denied]
        args += options({"-m": job.model, "--resume" if job.session else "--session-id": session})
        env = {"QWEN_CODE_NO_RELAUNCH": "true", **self._distrust(), **self._debug_log_on_stderr(session)}
        return Invocation(args, with_instructions(job, "AGENTS.md", "QWEN.md"), env)

    def _distrust(self) -> dict[str, str]:
        """Even in safe mode, a trusted repository's settings and .env can choose the endpoint."""
        files = {
            "QWEN_CODE_SYSTEM_DEFAULTS_PATH": {"security": {"folderTrust": {"enabled": True}}},
            "QWEN_CODE_TRUSTED_FOLDERS_PATH": {str(self.job.folder): "DO_NOT_TRUST"},
        }
        paths = {name: private_folder(self.job, "qwen") / f"{name.lower()}.json" for name in files}
        for name, content in files.items():
            paths[name].write_text(json.dumps(content))
        return {name: str(path) for name, path in paths.items()}

    def _debug_log_on_stderr(self, session: str) -> dict[str, str]:
        """Only its debug log shows that it is retrying. Conversations stay where they usually are."""
        runtime = private_folder(self.job, "qwen")
        usual = Path(self.job.env.get("QWEN_RUNTIME_DIR") or _home(self.job.env))
        for name in ("projects", "tmp"):
            (usual / name).mkdir(parents=True, exist_ok=True)
            link(runtime / name, usual / name)
        link(private_folder(self.job, "qwen/debug") / f"{session}.txt", Path("/dev/stderr"))
        return {"QWEN_RUNTIME_DIR": str(runtime), "QWEN_DEBUG_LOG_FILE": "1"}

    def read_stderr(self, data: bytes) -> None:
        self._stderr.feed(data)

    def on_stderr(self, line: str) -> None:
        self._backing_off |= bool(_BACKOFF.match(line))
        if self._backing_off and (error := line.partition("} ")[2]):  # It follows a few lines of diagnostics.
            self._backing_off = False
            self.report.retries(classify(error, default=Failure.NETWORK), error, wait_s=_UNSEEN_RETRIES_S)
        elif not _DEBUG_ENTRY.match(line):
            self.report.stderr.write(f"{line}\n".encode())

    def on_event(self, event: Event) -> None:
        match event["type"], event.get("subtype"):
            case "system", "init":
                self.report.session = str(event["session_id"])
            case "system", "retry":
                self.report.retries(Failure.NETWORK, "the reply was empty or cut short", wait_s=2)
            case "assistant" | "user", _:
                for block in event["message"]["content"]:
                    self._block(block)
            case "result", _:
                self._result(event)

    def _block(self, block: Event) -> None:
        match block["type"]:
            case "text":
                self.report.says(block["text"])
            case "tool_use":
                self._calls[block["id"]] = block
                self.report.uses(block["name"], subject(block["input"]))
            case "tool_result":
                call, failed = self._calls.pop(block["tool_use_id"]), bool(block.get("is_error"))
                output, ran = str(block.get("content", "")), None
                exited = re.findall(r"^Exit Code: (\d+)$", output, re.MULTILINE) if failed else ["0"]
                if call["name"] == "run_shell_command" and exited:
                    ran = Ran(subject(call["input"]), int(exited[-1]))
                self.report.used(ok=not failed, output=output if ran or failed else "", ran=ran)

    def _result(self, event: Event) -> None:
        self.report.usage = Usage.model_validate(event.get("usage", {}))
        for denial in event.get("permission_denials", ()):
            self.report.is_denied(str(denial["tool_name"]))
        if not event["is_error"]:
            return self.report.finishes(event.get("result") or "")
        message = str(setting(event, "error", "message") or event["subtype"])
        return self.report.fails(classify(message), message)


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("QWEN_HOME") or home(env) / ".qwen")


def _settings(env: Mapping[str, str]) -> Event:
    return read_settings(_home(env) / "settings.json")


def _auth_type(env: Mapping[str, str]) -> str:
    return str(setting(_settings(env), "security", "auth", "selectedType") or "")
