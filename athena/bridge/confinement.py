"""The sandbox around a terminal command."""

from collections.abc import Mapping
from pathlib import Path

from aegis import BridgeRules
from athena.config import Config, own_paths
from athena.process.sandbox import places
from athena.process.sandbox.probe import support
from athena.process.sandbox.rules import Sandbox
from athena.providers.adapter import up_to_repository
from athena.router.containment import logins, outside


async def sandbox_for(rules: BridgeRules, config: Config, cwd: Path, env: Mapping[str, str]) -> Sandbox | None:
    if config.policy.sandbox == "off" or not (mechanism := (await support()).mechanism):
        return None
    if rules.admin:
        places.made([str(own_paths()[0])])  # If it were missing, a configuration could be put there.
        # Landlock could hide Athena's files only by closing every folder above them to new files.
        return None if mechanism == "landlock" else Sandbox(mechanism, writable=("/",), hidden=rules.own)
    chosen = config.sandbox
    return Sandbox(
        mechanism,
        writable=(rules.workspace, *outside(rules.own, chosen.writable), *places.caches(env)),
        read_only=rules.installed,
        hidden=(*rules.own, *chosen.hidden, *places.secrets(env, env), *logins(config, Path(rules.workspace))),
        readable=outside(rules.own, chosen.readable),
        checkout=str(up_to_repository(cwd)[-1]),
    )
