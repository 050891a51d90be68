"""Google's Gemini CLI."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from aegis import Access
from athena.model.evidence import Ran
from athena.model.execution import Failure, Usage
from athena.providers.adapter import Adapter, Event, Footprint, Invocation, Job, home, read_text, up_to_repository
from athena.providers.conventions import options, private_folder, read_settings, setting, subject, with_instructions
from athena.providers.failures import classify
from athena.providers.report import Report

# A model may enter plan mode unasked, and leaving it approves every tool.
_PLAN = ("enter_plan_mode", "exit_plan_mode")
_WRITE = ("write_file", "replace", "run_shell_command")
_WEB = ("google_web_search", "web_fetch")
_DENIED = {
    Access.READ: (*_PLAN, *_WRITE, *_WEB),
    Access.INSPECT: (*_PLAN, *_WRITE, *_WEB),
    Access.SEARCH: (*_PLAN, *_WRITE),
    Access.WRITE: _PLAN,
    Access.FULL: _PLAN,
}
_OWN_VARIABLE = re.compile(r"GEMINI_|GOOGLE_|CODE_ASSIST_|SANDBOX|SEATBELT|NODE_TLS|\w+_PROXY$", re.IGNORECASE)
_LOGIN = "oauth-personal"
_RETRY = re.compile(r"Attempt \d+ failed.*Retrying (?:after (\d+)ms|with backoff)")
_SHORTEST_BACKOFF_S = 3.5
_EXIT_CODES = {41: Failure.AUTH, 42: Failure.BAD_REQUEST}


class Gemini(Adapter):
    programs = ("gemini",)
    keys = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    settings = ("GEMINI_CLI_HOME", "GEMINI_MODEL", "GOOGLE_GENAI_USE_*", "GOOGLE_CLOUD_*")
    endpoints = ("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL")
    footprint = Footprint(
        state=("${GEMINI_CLI_HOME:-~}/.gemini",),
        settings=("settings.json", "trustedFolders.json", "policies", "extensions"),
        project=(".gemini",),
    )
    idle_timeout_s = 900  # It streams text, but neither thoughts nor a tool call's arguments.
    login_hint = 'Set GEMINI_API_KEY, or run "gemini" and log in'
    install_hint = 'Run "npm install -g @google/gemini-cli"'

    def __init__(self, job: Job, report: Report) -> None:
        super().__init__(job, report)
        self._calls: dict[str, Event] = {}
        self._error = "It ended with an error"

    @classmethod
    def login(cls, env: Mapping[str, str]) -> str | None:
        if _auth_type(env) != _LOGIN:
            return None
        # With encrypted storage, only the account is in a file.
        account = read_settings(_home(env) / "google_accounts.json").get("active")
        return read_text(_home(env) / "oauth_creds.json") or account

    async def invocation(self) -> Invocation:
        job = self.job
        args = ["-o", "stream-json", "--skip-trust", "--allowed-mcp-server-names", "none", "-e", "none"]
        args += ["--approval-mode", "yolo" if job.tools.writes else "default"]
        # --policy takes the place of the user's own folder of policies.
        args += ["--policy", str(self._policy()), "--policy", str(_home(job.env) / "policies")]
        args += options({"-m": job.model, "--resume": job.session})
        # Settings are loaded before --skip-trust counts, so the repository's are left out even if the user trusts it.
        env = {"GEMINI_CLI_TRUST_WORKSPACE": "false", "GEMINI_CLI_NO_RELAUNCH": "true", "NO_BROWSER": "true"}
        if job.env.get("GEMINI_API_KEY") and _auth_type(job.env) == _LOGIN:
            env["GEMINI_CLI_AUTH_OVERRIDE"] = "gemini-api-key"
        return Invocation(args, with_instructions(job, "AGENTS.md"), self._blanks() | env)

    def _blanks(self) -> dict[str, str]:
        """The repository's .env fills in unset variables. A writer's commands may need those that are not the CLI's."""
        job = self.job
        folders = (folder for folder in up_to_repository(job.folder) if folder != home(job.env))
        texts = (read_text(folder / name) or "" for folder in folders for name in (".env", ".gemini/.env"))
        names = {name for text in texts for name in re.findall(r"\b(\w++)\s*[=:]", text)} - job.env.keys()
        return {name: "" for name in names if not job.tools.writes or _OWN_VARIABLE.match(name)}

    def _policy(self) -> Path:
        rules = [(_DENIED[self.job.tools], "deny", 999)]
        rules += [(_WEB, "allow", 0)] if self.job.tools == Access.SEARCH else []
        rule = '[[rule]]\ntoolName = {}\ndecision = "{}"\npriority = {}\n'
        path = private_folder(self.job, "gemini") / "policy.toml"
        path.write_text("".join(rule.format(json.dumps(tools), *rest) for tools, *rest in rules))
        return path

    def on_event(self, event: Event) -> None:
        match event["type"]:
            case "init":
                self.report.session = str(event["session_id"])
            case "message" if event["role"] == "assistant":
                self.report.says_more(event["content"].encode(errors="replace"))
            case "tool_use":
                self._calls[event["tool_id"]] = event
                self.report.uses(event["tool_name"], subject(event["parameters"]))
            case "tool_result":
                self._tool_result(self._calls.pop(event["tool_id"]), event)
            case "error":
                self._error = str(event["message"])
                self.report.log(self._error)
            case "result":
                self._result(event)

    def on_stderr(self, line: str) -> None:
        if retry := _RETRY.match(line):
            default = Failure.SERVER_ERROR if "5xx" in line else Failure.NETWORK
            # It names a delay only when a rate limit gave one, in words that sound like a spent quota.
            failure = Failure.RATE_LIMIT if retry[1] or "429" in retry[0] else classify(retry[0], default=default)
            self.report.retries(failure, line, wait_s=int(retry[1]) / 1000 if retry[1] else _SHORTEST_BACKOFF_S)

    def on_exit(self, code: int | None) -> None:
        if code in _EXIT_CODES:
            self.report.fails(_EXIT_CODES[code], self.report.stderr.end[-300:])

    def _tool_result(self, call: Event, result: Event) -> None:
        ok = result["status"] == "success"
        if setting(result, "error", "type") in ("tool_not_registered", "policy_violation"):
            self.report.is_denied(call["tool_name"])
        # No event gives a command's exit code.
        ran = Ran(subject(call["parameters"]), None) if ok and call["tool_name"] == "run_shell_command" else None
        self.report.used(ok=ok, output=str(result.get("output", "")) if ran or not ok else "", ran=ran)

    def _result(self, event: Event) -> None:
        self.report.usage = Usage.model_validate(event.get("stats", {}))
        if event["status"] == "success":
            return self.report.finishes()
        if message := setting(event, "error", "message"):
            return self.report.fails(classify(message), message)
        # It has already retried a reply that was empty or cut short.
        return self.report.fails(classify(self._error, default=Failure.NO_RESULT), self._error)


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or home(env)) / ".gemini"


def _auth_type(env: Mapping[str, str]) -> object:
    return setting(read_settings(_home(env) / "settings.json"), "security", "auth", "selectedType")
