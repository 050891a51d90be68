"""The sandbox around a terminal command."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from aegis import BridgeRules
from athena.config import Config, own_paths
from athena.process.sandbox import places
from athena.process.sandbox.probe import support
from athena.process.sandbox.rules import Sandbox, within
from athena.providers.adapter import up_to_repository
from athena.providers.catalog import all_providers


async def sandbox_for(rules: BridgeRules, config: Config, cwd: Path, env: Mapping[str, str]) -> Sandbox | None:
    if config.policy.sandbox == "off" or not (mechanism := (await support()).mechanism):
        return None
    if rules.admin:
        places.made([str(own_paths()[0])])  # If it were missing, a configuration could be put there.
        # Landlock could hide Athena's files only by closing every folder above them to new files.
        return None if mechanism == "landlock" else Sandbox(mechanism, writable=("/",), hidden=rules.own)

    def not_own(paths: Iterable[str]) -> list[str]:
        return [path for path in map(os.path.realpath, paths) if not any(within(path, own) for own in rules.own)]

    providers, chosen = all_providers(config), config.sandbox
    footprints = [(each.adapter.footprint, {**os.environ, **each.settings.env}) for each in providers]
    logins = (path for own, where in footprints for path in places.expand((*own.state, *own.reads), where))
    return Sandbox(
        mechanism,
        writable=(rules.workspace, *not_own(chosen.writable), *places.caches(env)),
        read_only=rules.installed,
        hidden=(*rules.own, *chosen.hidden, *places.secrets(env, env), *logins),
        readable=(*not_own(chosen.readable),),
        checkout=str(up_to_repository(cwd)[-1]),
    )
