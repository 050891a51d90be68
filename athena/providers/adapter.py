"""What an agent CLI's file has to say: how to start it, and what its output means."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from pydantic_core import from_json

from aegis import Access
from athena.process.custody import Custody
from athena.providers.lines import Lines
from athena.providers.report import Report
from athena.workspace.ignore import repository_root

Event = dict[str, Any]

AWS_CREDENTIALS = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "AWS_PROFILE"),
    *("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"),
)


@dataclass(frozen=True)
class Job:
    prompt: str
    folder: Path
    access: Access
    command: tuple[str, ...]
    env: Mapping[str, str]
    model: str | None
    session: str | None
    """The CLI's own conversation to continue."""
    budget_usd: float | None
    files: Path
    """A new folder, outside the workspace, for files that the CLI must be handed. It may write there."""
    custody: Custody
    sandbox: str | None = None
    """The mechanism with which Athena holds the CLI, and its commands, to this access."""

    @property
    def tools(self) -> Access:
        """The access whose tools the CLI gets. An inspector may run commands only if the sandbox stops their writes."""
        return Access.WRITE if self.access == Access.INSPECT and self.sandbox else self.access


@dataclass(frozen=True)
class Footprint:
    """A CLI's own files, for the sandbox. A path starts with ~ or with ${VARIABLE:-default}."""

    state: tuple[str, ...] = ()
    """Folders that it writes to, and that other providers do not see."""
    settings: tuple[str, ...] = ()
    """Names in those folders that can make it run a program. They stay read-only."""
    project: tuple[str, ...] = ()
    """The same in a workspace."""
    reads: tuple[str, ...] = ()
    """What it only reads, and other providers do not see."""
    caches: tuple[str, ...] = ()


@dataclass(frozen=True)
class Invocation:
    args: list[str]
    stdin: str
    env: Mapping[str, str] = field(default_factory=dict)
    keep_stdin_open: bool = False
    sandbox: str | None = None
    """The CLI's own sandbox, if these arguments turn one on."""


class Adapter(ABC):
    """One instance reads one attempt, and tells its `report` what happens."""

    programs: ClassVar[tuple[str, ...]] = ()
    """The executable's names, for discovery."""
    keys: ClassVar[tuple[str, ...]] = ()
    """Variables that hold its API key. They are withheld when it has a stored login."""
    endpoints: ClassVar[tuple[str, ...]] = ()
    """Variables that say where a key goes. They are withheld with it, or the login would be sent there instead."""
    settings: ClassVar[tuple[str, ...]] = ()
    """Globs of the other variables that it always gets."""
    footprint: ClassVar[Footprint] = Footprint()
    has_sandbox: ClassVar[bool] = False
    """It brings its own, which has to stay off inside any of Athena's but bubblewrap."""
    honours: ClassVar[frozenset[Access]] = frozenset(Access)
    idle_timeout_s: ClassVar[float | None] = 900
    """Longer than a healthy run is ever silent, with no tool running."""
    resumes: ClassVar[bool] = True
    cumulative: ClassVar[tuple[str, ...]] = ()
    """The fields of Usage that, after a resume, count the whole conversation."""
    login_hint: ClassVar[str] = "Log in to it"
    install_hint: ClassVar[str] = "Install it"
    tried: ClassVar[bool] = True
    """False if the adapter follows documentation and was never run against the program."""

    def __init__(self, job: Job, report: Report) -> None:
        self.job = job
        self.report = report
        self.send: Callable[..., None]
        """Writes bytes to the CLI's stdin, once it runs. With `last=True`, closes it after them."""
        self._stdout = Lines(self._on_line)
        self._stderr = Lines(lambda line: self.on_stderr(line.decode(errors="replace")))

    @classmethod
    def login(cls, env: Mapping[str, str]) -> str | None:
        """Text that identifies the stored login and changes with a new one, or None. Reads files; starts nothing."""
        return None

    @classmethod
    def own_keys(cls, env: Mapping[str, str], model: str | None) -> tuple[str, ...]:
        """Override where the key's variable depends on the model, or on the CLI's own settings."""
        return cls.keys

    @abstractmethod
    async def invocation(self) -> Invocation: ...

    def on_event(self, event: Event) -> None:  # noqa: B027
        """A line of stdout that is a JSON object. Index it freely: an event of another shape is logged and passed."""

    def on_text(self, line: str) -> None:
        """Any other line of stdout."""
        self.report.log(line)

    def on_stderr(self, line: str) -> None:  # noqa: B027
        """A line of stderr, which is already logged."""

    def on_exit(self, code: int | None) -> None:  # noqa: B027
        """The CLI exited by itself, and all its output has been read."""

    def read_stdout(self, data: bytes) -> None:
        self._stdout.feed(data)

    def read_stderr(self, data: bytes) -> None:
        self.report.stderr.write(data)
        if type(self).on_stderr is not Adapter.on_stderr:
            self._stderr.feed(data)

    def flush(self) -> None:
        self._stdout.close()
        self._stderr.close()

    def _on_line(self, line: bytes) -> None:
        try:
            if line.startswith(b"{"):
                return self.on_event(from_json(line))
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError):
            pass
        return self.on_text(line.decode(errors="replace"))


def as_text(prompt: str) -> str:
    """The prompt in a form that a CLI will not take for one of its own commands or flags."""
    return f"Task: {prompt}" if prompt.lstrip("\ufeff \t\r\n\f\v\xa0").startswith(("/", "!", "-")) else prompt


def home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def up_to_repository(folder: Path) -> list[Path]:
    """The folder and those above it, as far as its repository's root. Outside a repository, the folder alone."""
    root = repository_root(str(folder)) or folder
    return [each for each in (folder, *folder.parents) if each.is_relative_to(root)]


def read_text(path: Path) -> str | None:
    """One of a CLI's own files, if it has it."""
    try:
        # Reading a named pipe, which a workspace may hold under any name, would block the server.
        return path.read_text("utf-8-sig", errors="replace") if path.is_file() else None
    except OSError:
        return None
