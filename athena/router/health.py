"""Whether each provider could take work now. Finding out starts none of them."""

from dataclasses import replace
from typing import Literal, NamedTuple

from athena.config import Config
from athena.providers.catalog import Provider, all_providers
from athena.registry import cooldowns
from athena.registry.cooldowns import Cooldown
from athena.registry.store import Store


class Health(NamedTuple):
    provider: Provider
    cooldowns: list[Cooldown]

    @property
    def state(self) -> Literal["disabled", "not_installed", "cooling_down", "no_credentials", "ready"]:
        provider = self.provider
        if not provider.settings.enabled:
            return "disabled"
        if provider.command is None:
            return "not_installed"
        if any(each.model in ("*", provider.model or "") for each in self.cooldowns):
            return "cooling_down"
        return "no_credentials" if provider.lacks_credentials else "ready"


async def health(store: Store, config: Config) -> list[Health]:
    current = await store.read(cooldowns.current)
    return [
        Health(provider, [each for each in current if _holds(each, provider)]) for provider in all_providers(config)
    ]


def _holds(cooldown: Cooldown, provider: Provider) -> bool:
    """One from before a new login or key no longer does."""
    as_run = replace(provider, model=cooldown.named_model or provider.model)
    return cooldown.provider == provider.name and cooldown.identity == as_run.identity()
