"""GitHub Copilot CLI."""

import json
import uuid
from collections.abc import Mapping
from pathlib import Path

from aegis import Access
from athena.model.evidence import Ran
from athena.model.execution import Failure, Usage
from athena.providers.adapter import Adapter, Event, Footprint, Invocation, Job, as_text, home
from athena.providers.conventions import link, options, private_folder, read_settings, setting, subject
from athena.providers.failures import classify
from athena.providers.report import Report

_NO_WRITING = ["--deny-tool=write", "--deny-tool=shell"]
_READ = "--available-tools=view,grep,rg,glob"  # Some models get grep under the name rg.
_PERMISSIONS = {
    Access.READ: [*_NO_WRITING, _READ],
    Access.INSPECT: [*_NO_WRITING, _READ],
    Access.SEARCH: [*_NO_WRITING, f"{_READ},web_fetch,web_search", "--allow-all-urls"],
    Access.WRITE: ["--allow-all-tools"],
    Access.FULL: ["--allow-all"],
}
_RECORDS = ("session-state", "logs")
_SHARED = ("session-store.db", "copilot-instructions.md", "instructions", "skills", "hooks")
_LEFT_OUT = ("trustedfolders", "installedplugins", "enabledplugins", "copilottokens")
_ERRORS = {"authentication": Failure.AUTH, "quota": Failure.QUOTA}
_SHORTEST_WAIT_S = {Failure.RATE_LIMIT: 5}


class Copilot(Adapter):
    programs = ("copilot",)
    keys = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")
    settings = (
        *("COPILOT_HOME", "COPILOT_MODEL", "COPILOT_OFFLINE", "COPILOT_GH_HOST", "GH_HOST"),
        *("COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_TYPE", "COPILOT_PROVIDER_WIRE_*", "COPILOT_PROVIDER_M*"),
        "DBUS_SESSION_BUS_ADDRESS",  # On Linux the login is in the keyring.
    )
    footprint = Footprint(
        state=("${COPILOT_HOME:-~/.copilot}",),
        settings=("config.json", "settings.json", "mcp-config.json", "hooks"),
        caches=(
            "${COPILOT_PKG_CACHE_HOME:-}",
            "${XDG_CACHE_HOME:-~/.cache}/copilot",
            "${XDG_CACHE_HOME:-~/.cache}/Microsoft",
        ),
    )
    idle_timeout_s = 600  # It streams text and the arguments of tool calls.
    cumulative = ("input_tokens", "output_tokens")
    login_hint = 'Run "copilot login"'
    install_hint = 'Run "npm install -g @github/copilot"'

    def __init__(self, job: Job, report: Report) -> None:
        super().__init__(job, report)
        self._calls: dict[str, Event] = {}
        # It names the session only in its last event, which a run that is cut short never reaches.
        self._session = job.session or str(uuid.uuid4())
        self._error: Event = {}
        self._usage_file = job.files / f"copilot-usage-{uuid.uuid4()}.json"

    @classmethod
    def login(cls, env: Mapping[str, str]) -> str | None:
        config = read_settings(_home(env) / "config.json")
        if env.get("COPILOT_PROVIDER_BASE_URL") or not config.get("lastLoggedInUser"):
            return None
        return json.dumps([config["lastLoggedInUser"], config.get("copilotTokens")])

    @classmethod
    def own_keys(cls, env: Mapping[str, str], model: str | None) -> tuple[str, ...]:
        custom = ("COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN")
        return custom if env.get("COPILOT_PROVIDER_BASE_URL") else cls.keys

    async def invocation(self) -> Invocation:
        job = self.job
        args = ["--output-format", "json", "--no-auto-update", "--no-ask-user", "--disable-builtin-mcps"]
        args += [f"--resume={job.session}" if job.session else f"--session-id={self._session}"]
        args += options({"--model": job.model, "--usage-output-file": self._usage_file}) + _PERMISSIONS[job.tools]
        return Invocation(args, as_text(job.prompt), {"COPILOT_HOME": str(self._bare_home()), **self._stored_token()})

    def _bare_home(self) -> Path:
        """No flag turns off all MCP servers, or the hooks of a folder that the user once trusted."""
        usual, bare = _home(self.job.env), private_folder(self.job, "copilot")
        for name in _RECORDS:
            (usual / name).mkdir(parents=True, exist_ok=True)
        for name in (*_RECORDS, *_SHARED):
            link(bare / name, usual / name)
        for name in ("config.json", "settings.json"):
            values = read_settings(usual / name).items()
            kept = {key: value for key, value in values if key.replace("_", "").lower() not in _LEFT_OUT}
            (bare / name).write_text(json.dumps(kept))
        return bare

    def _stored_token(self) -> dict[str, str]:
        """With no keyring, the login's token is in config.json. It must not be copied into Athena's files."""
        config = read_settings(_home(self.job.env) / "config.json")
        account = ":".join(str(setting(config, "lastLoggedInUser", part)) for part in ("host", "login"))
        token = setting(config, "copilotTokens", account)
        return {self.keys[0]: str(token)} if token and not any(map(self.job.env.get, self.keys)) else {}

    def on_event(self, event: Event) -> None:
        data = event.get("data", {})
        match event["type"]:
            case "user.message":
                self.report.session = self._session
            case "assistant.message":
                self.report.says(data["content"])
            case "tool.execution_start":
                self._calls[data["toolCallId"]] = data
                self.report.uses(data["toolName"], subject(data.get("arguments")))
            case "tool.execution_complete":
                self._tool_result(self._calls.pop(data["toolCallId"]), data)
            case "model.call_failure":
                self._call_failure(data)
            case "session.error":
                self._error = data
            case "result":
                self._result(event["exitCode"])

    def on_exit(self, code: int | None) -> None:
        models = setting(read_settings(self._usage_file), "modelMetrics") or {}
        for model in models.values():
            tokens = {f"{side}_tokens": setting(model, "usage", f"{side}Tokens") for side in ("input", "output")}
            self.report.usage = self.report.usage.plus(Usage.model_validate(tokens))

    def _tool_result(self, call: Event, result: Event) -> None:
        error, missing = result.get("error", {}), f"Tool '{call['toolName']}' does not exist."
        if error.get("code") == "denied" or error.get("message") == missing:
            self.report.is_denied(call["toolName"])
        ran = None
        if result["success"] and call["toolName"] == "bash":
            ran = Ran(subject(call["arguments"]), setting(result, "shellExecution", "exitCode"))
        output = setting(result, "result", "content") if ran else error.get("message")
        self.report.used(ok=result["success"], output=str(output or ""), ran=ran)

    def _call_failure(self, data: Event) -> None:
        message = str(data.get("errorMessage", "The request failed"))
        failure = classify(message, data.get("statusCode"), Failure.NETWORK)
        # It may recover from the others, by refreshing a token or by summarising. If not, session.error follows.
        if failure.transient or failure == Failure.QUOTA:
            self.report.retries(failure, message, wait_s=_SHORTEST_WAIT_S.get(failure, 1))

    def _result(self, exit_code: int) -> None:
        if exit_code == 0:
            return self.report.finishes()
        message = str(self._error.get("message", "It ended with an error"))
        default = self.report.retry.failure if self.report.retry else Failure.NO_RESULT
        failure = _ERRORS.get(self._error.get("errorType", ""))
        return self.report.fails(failure or classify(message, self._error.get("statusCode"), default), message)


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("COPILOT_HOME") or home(env) / ".copilot")
