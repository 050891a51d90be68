"""aider. It has no events, so its two transcripts are read: one marks the model's words, the other its own."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from athena.model.execution import Failure, Usage
from athena.process.child import Launch, capture
from athena.providers.adapter import Adapter, Footprint, Invocation, Job, as_text, home, read_text, up_to_repository
from athena.providers.conventions import decline, instruction_files, options, private_folder, vendor_key
from athena.providers.failures import classify
from athena.providers.report import Report

_OFF = (
    *("pretty", "fancy-input", "check-update", "analytics", "show-release-notes", "show-model-warnings", "detect-urls"),
    *("auto-commits", "dirty-commits", "gitignore", "auto-lint", "auto-test", "suggest-shell-commands"),
    "restore-chat-history",
    "stream",  # It takes a stream that is cut short for a whole answer.
)
_FIXED = {
    "--message-file": "/dev/stdin",
    "--llm-history-file": "/dev/stderr",
    "--chat-history-file": "/dev/stderr",
    "--input-history-file": "/dev/null",
    "--map-tokens": "0",  # The map leaves its cache in the repository.
    "--encoding": "utf-8",
}
# It writes a made-up author into the repository's configuration if git knows none.
_AUTHOR = "'user.name=aider' 'user.email=aider@localhost'"
_VENDORS = {"anthropic": "claude|sonnet|opus|haiku", "openai": r"gpt|o\d|4", "gemini": "gemini|flash", "deepseek": "r1"}
# Lines of YAML that a flag overrides, or that only choose a model or a style.
_OVERRIDDEN = r"[\w-]*(model|format|mode|commits)|auto-(lint|test)|(lint|test)-cmd|read|gitignore|map-tokens|stream"
_HARMLESS = re.compile(rf"""\s*(#.*)?|---|(({_OVERRIDDEN}):|\s*- )([\w ./,'"\[\]-]|:\w)*(#.*)?""")
_ERRORS = {
    "AuthenticationError": Failure.AUTH,
    "NotFoundError": Failure.BAD_REQUEST,
    "BadRequestError": Failure.BAD_REQUEST,
    "Timeout": Failure.NETWORK,
}
_FINAL = {
    r"No LLM model was specified|The specified model .* requires an OpenRouter API key": Failure.AUTH,
    r"Model \S+ has hit a token limit": Failure.BAD_REQUEST,
    r"Only \d+ reflections allowed": Failure.NO_RESULT,
}
_TOKENS = re.compile(r"Tokens: (\d+(?:\.\d)?k?) sent.* (\d+(?:\.\d)?k?) received")
_INSTRUCTIONS = ("AGENTS.md", "CONVENTIONS.md")
_MOST_LISTED = 1000
_MOST_NAMED = 20


class Aider(Adapter):
    programs = ("aider",)
    settings = ("AIDER_MODEL", "OPENAI_API_BASE", "OLLAMA_API_BASE", "AZURE_API_BASE", "AZURE_API_VERSION")
    footprint = Footprint(state=("~/.aider",), reads=("~/.aider.conf.yml",))
    idle_timeout_s = 1900  # It is silent through three requests of up to 600 s each.
    resumes = False
    login_hint = "Name a model, as in aider:sonnet"
    install_hint = 'Run "uv tool install --python 3.12 aider-chat"'

    def __init__(self, job: Job, report: Report) -> None:
        super().__init__(job, report)
        self._reply: list[str] = []
        self._echo: set[str] = set()
        self._error = ""
        self._answered = False

    @classmethod
    def own_keys(cls, env: Mapping[str, str], model: str | None) -> tuple[str, ...]:
        configured = re.search(r"^model: *['\"]?(\S+)", read_text(home(env) / ".aider.conf.yml") or "", re.MULTILINE)
        if not (model := model or env.get("AIDER_MODEL") or (configured and configured[1])):
            return ()
        known = (vendor for vendor, names in _VENDORS.items() if "/" not in model and re.match(names, model))
        return (vendor_key(next(known, re.split("[/-]", model)[0])),)

    async def invocation(self) -> Invocation:
        job = self.job
        if unsafe := _unsafe_settings(job):
            return decline(self.report, unsafe)
        args = ["--yes-always", *(f"--no-{feature}" for feature in _OFF), *options(_FIXED | {"--model": job.model})]
        args += [] if job.access.writes else ["--chat-mode", "ask", "--dry-run"]
        args += await self._files()
        env = {
            "PYTHON_DOTENV_DISABLED": "1",  # The repository's .env would override the environment.
            "GIT_INDEX_FILE": str(private_folder(job, "aider") / "index"),  # It stages the files that it creates.
            "GIT_CONFIG_PARAMETERS": _AUTHOR,
            "BROWSER": "true",  # --yes-always also answers its offers to open a page.
        }
        return Invocation(args, as_text(job.prompt), _stored_keys(job.env) | env)

    async def _files(self) -> list[str]:
        """The listing stands in for the map: when the model names a file that git tracks, aider shows it."""
        job = self.job
        # This runs outside the sandbox, so it must not start a monitor that the repository names.
        argv = ("git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--full-name")
        tracked = await capture(Launch(argv, job.folder, job.env), job.custody)
        listing = private_folder(job, "aider") / "files-in-the-repository.txt"
        listing.write_bytes(b"".join(b"- %s\n" % name for name in tracked.stdout.split(b"\0")[:-1][:_MOST_LISTED]))
        # Outside a repository it would make one.
        args = ["--git", "--subtree-only"] if tracked.exit_code == 0 else ["--no-git"]
        args += [f"--read={path}" for path in (listing, *instruction_files(job.folder, _INSTRUCTIONS))]
        return args + [f"--file={path}" for path in _named_files(job)]

    def read_stdout(self, data: bytes) -> None:
        """It repeats the transcripts, with nothing to tell the model's words from aider's."""

    def read_stderr(self, data: bytes) -> None:
        self._stderr.feed(data)

    def on_stderr(self, line: str) -> None:
        mark, _, text = line.partition(" ")
        if line.strip() in self._echo:
            return  # The chat transcript's copy of the reply.
        if line.startswith(("TO LLM ", "LLM RESPONSE ")):
            self._reply, self._echo, self._error, self._answered = [], set(), "", False
        elif mark == "ASSISTANT":
            self._reply.append(text)
            self._echo.add(text.strip())
        elif mark == ">":
            self._own_words(text.strip())
        elif mark not in ("", "SYSTEM", "USER", "-------", "#", "####"):
            self.report.stderr.write(f"{line}\n".encode())

    def on_exit(self, code: int | None) -> None:
        # It exits 0 after every error.
        if self._error:
            self.report.fails(_classify(self._error), self._error)
        elif code == 0 and self._answered:
            self.report.finishes("\n".join(self._reply))

    def _own_words(self, line: str) -> None:
        self.report.log(line)
        if line.startswith("litellm."):
            self._error = line
        elif wait := re.fullmatch(r"Retrying in (\d+\.\d) seconds\.\.\.", line):
            self.report.retries(_classify(self._error), self._error, wait_s=float(wait[1]))
        elif line.startswith("Applied edit to "):
            self.report.uses("edit", line.removeprefix("Applied edit to "))
            self.report.used(ok=True)
        elif failure := next((failure for words, failure in _FINAL.items() if re.match(words, line)), None):
            self.report.fails(failure, line)
        else:
            self._count(line)

    def _count(self, line: str) -> None:
        if tokens := _TOKENS.match(line):
            self._answered = True
            self.report.progresses()
            sent, received = (round(float(count.replace("k", "e3"))) for count in tokens.groups())
            self.report.usage = self.report.usage.plus(Usage(input_tokens=sent, output_tokens=received))
        if cost := re.search(r"Cost: .* \$(\d+\.\d+) session", line):
            self.report.usage = self.report.usage.model_copy(update={"cost_usd": float(cost[1])})


def _classify(error: str) -> Failure:
    kind, _, message = error.removeprefix("litellm.").partition(":")
    return _ERRORS.get(kind) or classify(message, default=Failure.SERVER_ERROR)


def _unsafe_settings(job: Job) -> Path | None:
    """It always loads these files, which can run commands and send the key elsewhere."""
    folders = (folder for folder in up_to_repository(job.folder) if folder != home(job.env))
    files = (folder / name for folder in folders for name in (".aider.conf.yml", ".aider.model.settings.yml"))
    return next((path for path in files if not all(map(_HARMLESS.fullmatch, _lines(path)))), None)


def _named_files(job: Job) -> list[Path]:
    """By itself, aider finds only files that git tracks."""
    words = dict.fromkeys(word.rstrip(".") for word in re.findall(r"[\w./-]{3,200}", job.prompt[:100_000]))
    paths = ((job.folder / word).resolve() for word in words if os.path.isfile(job.folder / word))
    return [path for path in paths if path.is_relative_to(job.folder)][:_MOST_NAMED]


def _stored_keys(env: Mapping[str, str]) -> dict[str, str]:
    """The user's own files of variables, which are turned off together with the repository's."""
    lines = [line for name in (".aider/oauth-keys.env", ".env") for line in _lines(home(env) / name)]
    found = (re.match(r"(?:export )?(\w+_API_(?:KEY|BASE)|AIDER_MODEL)=['\"]?([^'\"\s]+)", line) for line in lines)
    return {pair[1]: pair[2] for pair in found if pair and pair[1] not in env}


def _lines(path: Path) -> list[str]:
    return (read_text(path) or "").splitlines()
