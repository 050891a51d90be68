"""The user's settings, and where Athena keeps its own files. Nothing here is ever read from a workspace."""

import hashlib
import json
import os
import re
import tomllib
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from athena.model.errors import UsageError, one_line
from athena.model.input import Command, Input
from athena.model.request import Line, Name, Seconds
from athena.redact import Redactor, secrets_in

_MAX_BYTES = 1024 * 1024


def _absolute(path: str) -> str:
    if not os.path.isabs(expanded := os.path.expanduser(path)):
        raise ValueError('It must be absolute, or start with "~"')
    return expanded


def _remote(url: str) -> str:
    if not re.fullmatch(r"(ssh|https?|git|file)://\S+|[\w.][\w.@-]*:[^\s:]+|/.*", url):
        raise ValueError("It must be an ssh, https, git or file URL, user@host:path, or an absolute path")
    if re.match(r"https?://[^/]*@|\w+://[^/@]*:[^/]*@", url):
        raise ValueError("It must not hold a login. Use an ssh key or a credential helper")
    return url


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, bool | int | float) else value


def _as_list(value: object) -> object:
    """A variable holds a list as JSON, or with commas between the items."""
    if not isinstance(value, str):
        return value
    return json.loads(value) if value.startswith("[") else [item.strip() for item in value.split(",") if item.strip()]


Lines = Annotated[tuple[Line, ...], BeforeValidator(_as_list)]
Folder = Annotated[Line, AfterValidator(_absolute)]
Expanded = Annotated[str, Field(pattern=r"^[^\x00]*$"), AfterValidator(os.path.expanduser)]
Variables = dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], Annotated[Expanded, BeforeValidator(_as_text)]]
ProviderName = Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=64)]


class ProviderSettings(Input):
    adapter: Name | None = None
    command: tuple[Expanded, ...] = ()
    model: Name | None = None
    auth: Literal["auto", "login", "api_key"] = "auto"
    env: Variables = Field(default_factory=dict)
    pass_env: tuple[Line, ...] = ()
    enabled: bool = True
    local: bool = False
    pty: bool = False
    idle_timeout_s: Seconds | None = None
    writable: tuple[Folder, ...] = ()
    readable: tuple[Folder, ...] = ()


class ComboSettings(Input):
    attempts: tuple[Name, ...] = Field(min_length=1, max_length=20)
    instructions: str = ""


class Discovery(Input):
    search_paths: tuple[Folder, ...] | None = None


class Policy(Input):
    allowed_roots: tuple[Folder, ...] | None = None
    check_commands: tuple[Command, ...] = ()
    approved_profiles: tuple[Literal["authenticated_external"], ...] = ()
    sandbox: Literal["auto", "required", "off"] = "auto"
    max_concurrent: int = Field(8, ge=1)
    max_depth: int = Field(0, ge=0)
    approval_timeout_s: Seconds = 900
    daily_budget_usd: float | None = Field(None, gt=0)


class SandboxSettings(Input):
    writable: tuple[Folder, ...] = ()
    readable: tuple[Folder, ...] = ()
    hidden: tuple[Folder, ...] = ()


class Checks(Input):
    env: Variables = Field(default_factory=dict)
    pass_env: tuple[Line, ...] = ()
    timeout_s: Seconds = 1800
    verdict_dir: Folder | None = None


class Audit(Input):
    level: Literal["none", "technical", "partial", "complete"] = "technical"


class Worktrees(Input):
    setup: Command | None = None


class Retention(Input):
    days: float = Field(30, gt=0)
    max_gb: float = Field(5, gt=0)


class ClusterSettings(Input):
    address: Name = "127.0.0.1:7233"
    namespace: Name = "default"
    queue: str = Field("athena", pattern=r"^[\w.-]{1,100}$")
    repositories: tuple[Annotated[Line, AfterValidator(_remote)], ...] = ()
    api_key: SecretStr | None = None
    tls: bool = False
    tls_ca: Folder | None = None
    tls_cert: Folder | None = None
    tls_key: Folder | None = None
    contact_timeout_s: float = Field(60, ge=6, le=3600)
    without_included_files: bool = False


class BridgeSettings(Input):
    workspace: Folder = Field("~/ai-workspace", validate_default=True)
    mode: Literal["safe", "admin"] = "safe"
    admin_ack: str = ""
    approval: Literal["auto", "confirm", "local"] = "confirm"
    allow_shell: bool = False
    allow_docker: bool = False
    allow_commands: Lines = ()
    allow_secret_files: Lines = ()
    token: SecretStr | None = None
    port: int = Field(8787, ge=0, le=65535)
    allowed_origins: Lines = ()


class Config(Input):
    providers: dict[ProviderName, ProviderSettings] = Field(default_factory=dict)
    combos: dict[Name, ComboSettings] = Field(default_factory=dict)
    discovery: Discovery = Field(default_factory=Discovery)
    policy: Policy = Field(default_factory=Policy)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    checks: Checks = Field(default_factory=Checks)
    audit: Audit = Field(default_factory=Audit)
    worktrees: Worktrees = Field(default_factory=Worktrees)
    retention: Retention = Field(default_factory=Retention)
    cluster: ClusterSettings | None = None
    bridge: BridgeSettings = Field(default_factory=BridgeSettings)

    @cached_property
    def redactor(self) -> Redactor:
        """Knows the secrets in this process's environment and in these settings."""
        own = {"KEY": key.get_secret_value()} if (key := self.cluster and self.cluster.api_key) else {}
        sources = (os.environ, own, self.checks.env, *(provider.env for provider in self.providers.values()))
        return Redactor({secret for source in sources for secret in secrets_in(source)})

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        """For each section, something that changes with it and does not reveal it."""
        sections = {name: repr(getattr(self, name)) for name in type(self).model_fields}
        return {name: hashlib.sha256(text.encode()).hexdigest()[:8] for name, text in sections.items()}


def config_path() -> Path:
    return _from_environment("ATHENA_CONFIG") or platformdirs.user_config_path("athena") / "config.toml"


def state_dir() -> Path:
    return _from_environment("ATHENA_STATE_DIR") or platformdirs.user_state_path("athena")


def own_paths() -> tuple[Path, ...]:
    """What no confined command may see: the usual configuration folder first, then whatever else is Athena's."""
    usual = platformdirs.user_config_path("athena"), platformdirs.user_state_path("athena")
    return *usual, config_path(), config_path().with_name(".env"), state_dir()


def load_config() -> Config:
    """The settings as they are on disk now, so that a running server follows an edit."""
    path = config_path()
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        # A file that was named but is missing must not quietly become the default policy.
        if not isinstance(error, FileNotFoundError) or os.environ.get("ATHENA_CONFIG"):
            raise UsageError(f"The configuration cannot be read. {one_line(error)}") from None
        content = b""
    return parse_config(content, path)


def load_config_or_defaults() -> Config:
    """For cancelling and clearing up, which a broken configuration must not prevent. Never for starting work."""
    try:
        return load_config()
    except UsageError:
        return Config()


@lru_cache(maxsize=1)
def parse_config(content: bytes, path: Path) -> Config:
    if len(content) > _MAX_BYTES:
        raise UsageError(f"{path} is over the limit of 1 MB.")
    try:
        return Config.parse(tomllib.loads(content.decode("utf-8-sig")), source=f"{path}: ")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None


def _from_environment(name: str) -> Path | None:
    return Path(value).expanduser().absolute() if (value := os.environ.get(name)) else None
