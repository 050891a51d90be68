"""opencode."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from aegis import Access
from athena.model.evidence import Ran
from athena.model.execution import Failure, Usage
from athena.providers.adapter import Adapter, Event, Footprint, Invocation, Job, home, up_to_repository
from athena.providers.conventions import (
    decline,
    instruction_files,
    options,
    parse_settings,
    read_settings,
    setting,
    subject,
    vendor_key,
)
from athena.providers.failures import classify
from athena.providers.report import Report

# The last rule that matches wins, and an agent's own rules come after the user's.
_FILES = {"*": "allow", "*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"}
_READ = {"*": "deny", "read": _FILES, "glob": "allow", "grep": "allow"}
_PERMISSIONS: dict[Access, Mapping[str, object]] = {
    Access.READ: _READ,
    Access.INSPECT: _READ,
    Access.SEARCH: _READ | {"webfetch": "allow", "websearch": "allow"},
    Access.WRITE: {"external_directory": "deny"},
    Access.FULL: {},
}
_AGENT = "athena"
_LOGGED = re.compile(r'timestamp=\S+ level=ERROR .*?message=("stream error"|failed) .*?\berror="((?:\\.|[^"\\])*)')
_REFUSED = re.compile(r"The user (has specified a rule|rejected permission)|Model tried to call unavailable tool")
_FIRST_BACKOFF_S = 2
_MOST_EMPTY_STEPS = 5


class Opencode(Adapter):
    programs = ("opencode",)
    keys = ("OPENCODE_API_KEY",)
    settings = ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_CONFIG_CONTENT", "OPENCODE_DISABLE_*")
    footprint = Footprint(
        state=("${XDG_DATA_HOME:-~/.local/share}/opencode", "${XDG_STATE_HOME:-~/.local/state}/opencode"),
        project=(".opencode", "opencode.json", "opencode.jsonc"),
        caches=("${XDG_CACHE_HOME:-~/.cache}/opencode",),
        reads=("${XDG_CONFIG_HOME:-~/.config}/opencode",),
    )
    idle_timeout_s = 1800  # It prints a message or a tool call only when it is complete.
    login_hint = 'Run "opencode auth login"'
    install_hint = 'Run "npm install -g opencode-ai"'

    def __init__(self, job: Job, report: Report) -> None:
        super().__init__(job, report)
        self._reason = ""
        self._steps_since_tool = 0
        self._logged = ""

    @classmethod
    def login(cls, env: Mapping[str, str]) -> str | None:
        stored = read_settings(Path(env.get("XDG_DATA_HOME") or home(env) / ".local/share") / "opencode/auth.json")
        return json.dumps(stored) if stored else None

    @classmethod
    def own_keys(cls, env: Mapping[str, str], model: str | None) -> tuple[str, ...]:
        configs = _configs(env)
        model = model or next((str(config["model"]) for config in reversed(configs) if "model" in config), "opencode")
        vendor = model.partition("/")[0]
        named = re.findall(r"\{env:(\w+)}", json.dumps([setting(config, "provider", vendor) for config in configs]))
        return tuple(named) or (vendor_key("google-generative-ai" if vendor == "google" else vendor),)

    async def invocation(self) -> Invocation:
        job = self.job
        if plugin := next(_repository_plugins(job), None):
            return decline(self.report, plugin)
        _prepare_config_folders(job.env)
        # Without a title, it spends a request on making one. Only the log shows retries.
        args = ["run", "--format", "json", "--dir", str(job.folder), "--agent", _AGENT, "--title", "Athena"]
        args += ["--print-logs", "--log-level", "ERROR", *(["--auto"] if job.tools.writes else [])]
        args += options({"-m": job.model, "-s": job.session})
        env = {"OPENCODE_DISABLE_PROJECT_CONFIG": "1", "OPENCODE_CONFIG_CONTENT": json.dumps(self._config())}
        return Invocation(args, job.prompt, env | {"OPENCODE_DISABLE_AUTOUPDATE": "1"})

    def _config(self) -> dict[str, Any]:
        job, configs = self.job, _configs(self.job.env)
        inline = configs[-1]
        # Leaving out the project's configuration also leaves out its instructions.
        files = instruction_files(job.folder, ["AGENTS.md"]) or instruction_files(job.folder, ["CLAUDE.md"])
        return inline | {
            "agent": {**inline.get("agent", {}), _AGENT: {"mode": "primary", "permission": _PERMISSIONS[job.tools]}},
            "instructions": [*inline.get("instructions", ()), *map(str, files)],
            "mcp": {name: {"enabled": False} for config in configs for name in config.get("mcp") or ()},
            "share": "disabled",
            "snapshot": False,
        }

    def on_event(self, event: Event) -> None:
        self.report.session = str(event["sessionID"])
        match event["type"]:
            case "step_start":
                self.report.progresses()
            case "text":
                self.report.says(event["part"]["text"])
            case "tool_use":
                self._tool(event["part"]["tool"], event["part"]["state"])
            case "step_finish":
                self._step(event["part"])
            case "error":
                self._error(event["error"]["name"], event["error"].get("data", {}))

    def on_stderr(self, line: str) -> None:
        if not (logged := _LOGGED.match(line)) or "small=true" in line:
            return
        self._logged = logged[2]
        if logged[1] != "failed":
            # The log has no status, and has errors that are final too. Only a second one shows that it is retrying.
            failure = classify(self._logged, default=Failure.SERVER_ERROR)
            sure = self.report.retry or failure == Failure.RATE_LIMIT
            if failure != Failure.BAD_REQUEST:  # It recovers from a full context by summarising.
                self.report.retries(failure, self._logged, wait_s=_FIRST_BACKOFF_S if sure else 0)

    def on_exit(self, code: int | None) -> None:
        # There is no final event: it may go on after any step.
        if self._reason == "length":
            self.report.fails(Failure.BAD_REQUEST, "The answer was cut off at the model's output limit")
        elif code == 0 and (self._reason == "stop" or self.report.denials):
            self.report.finishes()
        elif code and self._logged:
            self.report.fails(classify(self._logged), self._logged)

    def _tool(self, tool: str, state: Event) -> None:
        given, self._steps_since_tool = state["input"], 0
        error = str(given.get("error") if tool == "invalid" else state.get("error", ""))
        tool = given["tool"] if tool == "invalid" else tool
        self.report.uses(tool, subject(given))
        if _REFUSED.match(error):
            self.report.is_denied(tool)
        ran = Ran(given["command"], setting(state, "metadata", "exit")) if tool == "bash" and not error else None
        self.report.used(ok=not error, output=state["output"] if ran else error, ran=ran)

    def _step(self, step: Event) -> None:
        self._reason, tokens = step["reason"], step["tokens"]
        self._steps_since_tool += 1
        if self._steps_since_tool > _MOST_EMPTY_STEPS and self._reason != "stop":
            # It asks again at once, and for ever, when a reply has no finish reason.
            self.report.fails(Failure.NETWORK, f"The model's reply was cut short {_MOST_EMPTY_STEPS} times in a row")
        spent = Usage(
            input_tokens=tokens["input"] + sum(tokens["cache"].values()),
            output_tokens=tokens["output"] + tokens["reasoning"],
            cost_usd=step["cost"] or None,  # It says 0 for a model whose price it does not know.
        )
        self.report.usage = self.report.usage.plus(spent)

    def _error(self, name: str, data: Event) -> None:
        message = str(data.get("message") or name)
        if name == "ProviderAuthError":
            self.report.fails(Failure.AUTH, message)
        elif name == "ContextOverflowError" or "ref" in data:  # The cause behind a ref is only in the log.
            self._logged = self._logged or message
        else:
            self.report.fails(classify(message, data.get("statusCode")), message)


def _repository_plugins(job: Job) -> Iterator[Path]:
    """It imports these even with the project's configuration turned off, and with --pure."""
    for folder in up_to_repository(job.folder):
        if folder != home(job.env):
            yield from folder.glob(".opencode/plugin*/*.[jt]s")
            configs = (*folder.glob("opencode.json*"), *folder.glob(".opencode/opencode.json*"))
            yield from (path for path in configs if any(map(read_settings(path).get, ("plugin", "plugins"))))


def _prepare_config_folders(env: Mapping[str, str]) -> None:
    """It writes a .gitignore into each that has none, and dies if the sandbox keeps them read-only."""
    main, *others = _config_folders(env)
    for folder in (main, *filter(Path.is_dir, others)):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            with (folder / ".gitignore").open("x") as file:
                file.write("node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n")


def _config_folders(env: Mapping[str, str]) -> tuple[Path, ...]:
    main = Path(env.get("XDG_CONFIG_HOME") or home(env) / ".config") / "opencode"
    return main, home(env) / ".opencode", Path(env.get("OPENCODE_CONFIG_DIR") or main)


def _configs(env: Mapping[str, str]) -> list[dict[str, Any]]:
    """The user's configurations, weakest first. The last is the one in the environment."""
    folders = _config_folders(env)
    files = [folder / name for folder in folders for name in ("config.json", "opencode.json", "opencode.jsonc")]
    files += [Path(env["OPENCODE_CONFIG"])] if env.get("OPENCODE_CONFIG") else []
    return [*map(read_settings, files), parse_settings(env.get("OPENCODE_CONFIG_CONTENT"))]
