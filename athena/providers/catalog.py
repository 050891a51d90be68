"""The providers that this user has: an adapter, their settings for it, and how it is paid for."""

import hashlib
import os
import re
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from pkgutil import iter_modules

import athena.providers
from athena.config import Config, ProviderSettings, config_path
from athena.model.errors import UsageError
from athena.model.execution import Billing
from athena.model.input import unknown
from athena.process.environment import minimal_environment
from athena.providers.adapter import Adapter
from athena.providers.discovery import find, path_for, search_path

_PREFERRED = ("claude", "codex", "gemini", "agy", "cursor", "opencode", "copilot", "qwen", "aider")
_MODEL = re.compile(r"\w[\w./:@\[\]+=,-]*")


@cache
def adapters() -> dict[str, type[Adapter]]:
    """Every adapter in this package, named after its file, so that adding a CLI is adding a file."""
    found = {}
    for module in iter_modules(athena.providers.__path__):
        for value in vars(import_module(name := f"{athena.providers.__name__}.{module.name}")).values():
            if isinstance(value, type) and Adapter in value.__mro__[1:] and value.__module__ == name:
                found[module.name] = value
    return {name: found[name] for name in (*_PREFERRED, *found) if name in found}


@dataclass(frozen=True)
class Provider:
    name: str
    model: str | None
    adapter: type[Adapter]
    settings: ProviderSettings
    config: Config

    def __str__(self) -> str:
        return f"{self.name}:{self.model}" if self.model else self.name

    @cached_property
    def command(self) -> tuple[str, ...] | None:
        """None if it is not installed."""
        program = find(self.settings.command[:1] or self.adapter.programs, self.searched)
        return (program, *self.settings.command[1:]) if program else None

    @cached_property
    def searched(self) -> list[str]:
        return search_path(self.config, self._base["PATH"])

    @cached_property
    def env(self) -> dict[str, str]:
        use_keys = self.settings.auth == "api_key" or (self.settings.auth == "auto" and self._login is None)
        keys = {name: os.environ[name] for name in self._keys if os.environ.get(name)}
        withheld = {*keys, *self.adapter.endpoints} if keys and not use_keys else set()
        path = {"PATH": path_for(self.command[0], self.searched)} if self.command else {}
        ambient = {name: value for name, value in (keys | self._base).items() if name not in withheld}
        return ambient | self._chosen | path

    @property
    def billing(self) -> Billing | None:
        """A key wins where both are present, as it does in the CLIs."""
        if any(self.env.get(name) for name in self._keys):
            return "api_key"
        return None if self._login is None else "login"

    @property
    def lacks_credentials(self) -> bool:
        """It needs a login or key and none was found. It may still have one that Athena cannot see."""
        return self.billing is None and bool(self._keys) and not self.settings.env

    def identity(self) -> str:
        """Changes with a new login, key, endpoint or command, any of which may end an outage."""
        names = sorted({*self._keys, *self.settings.env} | {name for name in self.env if name.endswith("_URL")})
        facts = (self.adapter.login(self._base), self.settings.command, [self.env.get(name) for name in names])
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

    @cached_property
    def _base(self) -> dict[str, str]:
        return minimal_environment((*self.adapter.settings, *self.adapter.endpoints)) | self._chosen

    @cached_property
    def _chosen(self) -> dict[str, str]:
        """What the configuration passes, which is never withheld."""
        return minimal_environment(self.settings.pass_env) | self.settings.env

    @cached_property
    def _keys(self) -> tuple[str, ...]:
        return self.adapter.own_keys(self._base, self.model)

    @cached_property
    def _login(self) -> str | None:
        return self.adapter.login(self._base)


def all_providers(config: Config) -> list[Provider]:
    """Those that are configured, in the file's order, then the other built-in ones. Disabled ones are included."""
    built_in = [name for name, adapter in adapters().items() if adapter.programs]
    return [_provider(name, config) for name in dict.fromkeys((*config.providers, *built_in))]


def choose(choice: str, config: Config) -> Provider:
    """The provider that "name" or "name:model" means."""
    wanted, _, model = (part.strip() for part in choice.partition(":"))
    known = [provider.name for provider in all_providers(config)]
    name = wanted if wanted in known else next((name for name in known if name.lower() == wanted.lower()), None)
    if name is None:
        raise UsageError(unknown("provider", wanted, known))
    if model and not _MODEL.fullmatch(model):
        raise UsageError(f'"{model}" is not a model name. Write provider:model, for example claude:sonnet.')
    return _provider(name, config, model)


def _provider(name: str, config: Config, model: str = "") -> Provider:
    settings = config.providers.get(name) or ProviderSettings()
    where = f"{config_path()}: providers.{name}" if name in config.providers else name
    if (adapter := adapters().get(settings.adapter or name)) is None:
        advice = "" if settings.adapter else ' For a program of your own, set adapter = "text".'
        raise UsageError(f"{where}: {unknown('adapter', settings.adapter or name, adapters())}{advice}")
    if not (adapter.programs or settings.command):
        raise UsageError(f'{where}: This adapter needs command = ["program", "argument"].')
    return Provider(name, model or settings.model, adapter, settings, config)
