"""The [bridge] settings in force: the environment first, then the .env beside the configuration, then that file."""

import os
from typing import Any

from pydantic_settings import BaseSettings, DotEnvSettingsSource

from athena.config import BridgeSettings, config_path, load_config
from athena.model.errors import UsageError

ACKNOWLEDGEMENT = "I_UNDERSTAND_FULL_PC_ACCESS"
_PREFIX = "bridge_"


def load_bridge_settings() -> BridgeSettings:
    """Read once, when a server starts."""
    path = config_path().with_name(".env")
    try:
        in_file = DotEnvSettingsSource(BaseSettings, env_file=path, env_file_encoding="utf-8-sig").env_vars
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    in_environment = {name.lower(): value for name, value in os.environ.items() if name.lower().startswith(_PREFIX)}
    values: dict[str, Any] = load_config().bridge.model_dump(exclude_unset=True)
    for source, variables in ((f"{path}: ", in_file), ("A BRIDGE_ variable: ", in_environment)):
        given = {name.removeprefix(_PREFIX): value for name, value in variables.items() if value}
        values |= BridgeSettings.parse(given, source).model_dump(exclude_unset=True)
    settings = BridgeSettings.parse(values)
    if settings.mode == "admin" and settings.admin_ack != ACKNOWLEDGEMENT:
        raise UsageError(
            f'Admin mode lets a model act as you on this computer. To accept that, set admin_ack = "{ACKNOWLEDGEMENT}" '
            'under [bridge], or BRIDGE_ADMIN_ACK. Otherwise set mode = "safe".'
        )
    return settings
