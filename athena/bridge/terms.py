"""The settings that govern a call. They follow the files on disk, so that tightening them needs no restart."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

import aegis
import athena
from athena.bridge.settings import dotenv_path, load_bridge_settings
from athena.config import BridgeSettings, Config, own_paths
from athena.model.errors import UsageError, one_line
from athena.process.nesting import depth


class Terms(NamedTuple):
    settings: BridgeSettings
    rules: aegis.BridgeRules


class LiveTerms:
    def __init__(self, settings: BridgeSettings) -> None:
        self.at_start = self._terms = _terms(settings, os.path.realpath(settings.workspace))
        self._dotenv = str(dotenv_path())
        self._config: Config | None = None
        self._dotenv_seen: bytes | None = None

    def now(self, config: Config) -> Terms:
        """Raises UsageError for as long as the settings are broken."""
        dotenv = _content(self._dotenv)
        if config is not self._config or dotenv != self._dotenv_seen:
            self._terms = _terms(load_bridge_settings(config), self.at_start.rules.workspace)
            self._config, self._dotenv_seen = config, dotenv
        return self._terms


def prepare_workspace(settings: BridgeSettings) -> None:
    """Raises UsageError if no call could work there."""
    rules = _terms(settings, os.path.realpath(settings.workspace)).rules
    decision = aegis.evaluate(aegis.BridgeAction(rules, "read", visits=(rules.workspace,), max_depth=rules.depth))
    if not decision.allowed:
        raise UsageError(f"{decision.detail} Set workspace under [bridge], or BRIDGE_WORKSPACE.")
    try:
        os.makedirs(settings.workspace, exist_ok=True)
    except OSError as error:
        raise UsageError(f"The workspace cannot be made. {one_line(error)}. Set workspace under [bridge].") from None


def _content(path: str) -> bytes | None:
    """None if it cannot be read, which loading the settings then explains."""
    try:
        return Path(path).read_bytes() if os.access(path, os.F_OK) else b""
    except OSError:
        return None


def _terms(settings: BridgeSettings, workspace: str) -> Terms:
    def real(*paths: Path | str) -> tuple[str, ...]:
        return tuple(map(os.path.realpath, paths))

    rules = aegis.BridgeRules(
        workspace=workspace,
        moved=os.path.realpath(settings.workspace) != workspace,
        home=os.path.realpath(Path.home()),
        own=real(*own_paths()),
        installed=real(*athena.__path__, *aegis.__path__, sys.prefix),
        admin=settings.mode == "admin",
        allow_shell=settings.allow_shell,
        allow_docker=settings.allow_docker,
        allow_commands=settings.allow_commands,
        allow_secret_files=settings.allow_secret_files,
        asks=settings.approval != "auto",
        depth=depth(),
    )
    return Terms(settings, rules)
