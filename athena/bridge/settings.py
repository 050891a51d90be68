"""The [bridge] settings in force: the environment first, then the .env beside the configuration, then that file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dotenv.parser import parse_stream
from pydantic_settings import BaseSettings, DotEnvSettingsSource

from athena.config import BridgeSettings, Config, config_path, load_config
from athena.model.errors import UsageError

ACKNOWLEDGEMENT = "I_UNDERSTAND_FULL_PC_ACCESS"
_PREFIX = "bridge_"


def dotenv_path() -> Path:
    return config_path().with_name(".env")


def load_bridge_settings(config: Config | None = None) -> BridgeSettings:
    path = dotenv_path()
    in_environment = {name.lower(): value for name, value in os.environ.items() if name.lower().startswith(_PREFIX)}
    values: dict[str, Any] = (config or load_config()).bridge.model_dump(exclude_unset=True)
    for source, variables in ((f"{path}: ", _dotenv(path)), ("A BRIDGE_ variable: ", in_environment)):
        given = {name.removeprefix(_PREFIX): value for name, value in variables.items() if value}
        values |= BridgeSettings.parse(given, source).model_dump(exclude_unset=True)
    settings = BridgeSettings.parse(values)
    if settings.mode == "admin" and settings.admin_ack != ACKNOWLEDGEMENT:
        raise UsageError(
            f'Admin mode lets a model act as you on this computer. To accept that, set admin_ack = "{ACKNOWLEDGEMENT}" '
            'under [bridge], or BRIDGE_ADMIN_ACK. Otherwise set mode = "safe".'
        )
    return settings


def _dotenv(path: Path) -> Mapping[str, str | None]:
    if not path.is_file():
        return {}
    # pydantic-settings passes over a line that it cannot read, which may be the one that asks for approvals.
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = [line for line in parse_stream(file) if line.error or line.key]
    except (OSError, UnicodeDecodeError):
        raise UsageError(f"{path} cannot be read as UTF-8 text. Save it as UTF-8, readable to you.") from None
    for line in lines:
        if line.value is None or not (line.key or "").lower().startswith(_PREFIX):
            text = line.original.string
            number = line.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise UsageError(f"{path}: line {number} is not of the form BRIDGE_NAME=value. Mend or remove it.")
    return DotEnvSettingsSource(BaseSettings, env_file=path, env_file_encoding="utf-8-sig").env_vars
