"""Which providers are worth trying, and in what order."""

import time
from datetime import datetime

import aegis
from athena.config import Config
from athena.model.errors import UsageError
from athena.model.execution import Attempt, Failure
from athena.providers.catalog import Provider, all_providers
from athena.registry import cooldowns
from athena.registry.cooldowns import Cooldown
from athena.registry.store import Store
from athena.router.scorecards import Scorecard, scorecards

# How long a provider is passed over when its CLI gives no reset time.
_COOLDOWN_S = {Failure.QUOTA: 15 * 60, Failure.AUTH: 60 * 60}
_LONGEST_COOLDOWN_S = 8 * 24 * 3600


def may_launch(provider: Provider, profile: str, *, first_choice: bool = False) -> aegis.Launch:
    return aegis.Launch(profile, provider.name, provider.adapter.honours, provider.settings.local, first_choice)


def obstacle(provider: Provider) -> tuple[Failure, str] | None:
    """Why a provider cannot be started at all."""
    if not provider.settings.enabled:
        return Failure.DENIED, f"{provider.name} is disabled in the configuration."
    if provider.command is None:
        program = (provider.settings.command or provider.adapter.programs)[0]
        return Failure.NOT_INSTALLED, f"{provider.name} is not installed: {program} was not found. {_fix(provider)}."
    return None


def usable(provider: Provider, profile: str) -> bool:
    return obstacle(provider) is None and aegis.evaluate(may_launch(provider, profile)).allowed


async def cooling(store: Store, provider: Provider) -> Cooldown | None:
    matching = (
        cooldown
        for cooldown in await store.read(cooldowns.current)
        if cooldown.provider == provider.name
        and cooldown.model in ("*", provider.model or "")
        and cooldown.identity == provider.identity()
    )
    return max(matching, key=lambda cooldown: cooldown.until, default=None)


async def remember_health(store: Store, provider: Provider, attempt: Attempt) -> None:
    """Begin a cooldown after a quota or auth failure, and end one that an answer has disproved."""
    if attempt.failure in _COOLDOWN_S:
        now = time.time()
        given = attempt.resets_at if attempt.resets_at and attempt.resets_at > now else None
        attempt.resets_at = min(given or now + _COOLDOWN_S[attempt.failure], now + _LONGEST_COOLDOWN_S)
        # A bad login is bad for every model. A 403 may be about this one alone.
        model = "*" if attempt.failure == Failure.AUTH and "403" not in (attempt.error or "") else provider.model or ""
        cooldown = Cooldown(provider.name, model, provider.identity(), attempt.failure, attempt.resets_at)
        await store.write(cooldowns.begin, cooldown)
    elif attempt.failure is None and (disproved := await cooling(store, provider)):
        await store.write(cooldowns.clear, disproved.provider, disproved.model)


def describe(cooldown: Cooldown) -> str:
    return f"cooling down after a failure of kind {cooldown.failure}, until {local_time(cooldown.until)}"


def local_time(moment: float) -> str:
    return datetime.fromtimestamp(moment).astimezone().strftime("%Y-%m-%d %H:%M %Z")


async def rank(config: Config, store: Store, profile: str, prefer: str | None = None) -> tuple[list[Provider], str]:
    """The usable providers, best first, and a sentence on why."""
    installed = [provider for provider in all_providers(config) if obstacle(provider) is None]
    if not (able := [provider for provider in installed if usable(provider, profile)]):
        found = ", ".join(provider.name for provider in installed) or "none"
        raise UsageError(f'No installed provider can take {profile} work (found: {found}). Run "athena doctor".')
    cards = {(card.provider, card.model): card for card in await scorecards(store) if card.decisive}
    weighed = [
        _weigh(provider, prefer, await cooling(store, provider), cards.get((provider.name, provider.model)))
        for provider in able
    ]
    weighed.sort(key=lambda entry: entry[0])
    unable = [f"{provider.name} (cannot take {profile} work)" for provider in installed if provider not in able]
    why = ", then ".join(reason for *_, reason in weighed) + (f"; not {', '.join(unable)}" if unable else "")
    return [provider for _, provider, _ in weighed], f"Ranked {why}."


def _weigh(
    provider: Provider, prefer: str | None, cooldown: Cooldown | None, card: Scorecard | None
) -> tuple[tuple[bool, bool, bool, float], Provider, str]:
    reasons = (
        describe(cooldown) if cooldown else "",
        "it has the conversation" if provider.name == prefer else "",
        "no login or key found" if provider.lacks_credentials else "",
        f"{card.verified} of {card.judged} verified" if card else "",
    )
    # A provider with too little history counts as even odds, so a proven one passes it and a poor one does not.
    key = (
        bool(cooldown),
        provider.name != prefer,
        provider.lacks_credentials,
        -(card.rate if card and card.rate is not None else 0.5),
    )
    return key, provider, f"{provider.name} ({'; '.join(filter(None, reasons)) or 'ready'})"


def _fix(provider: Provider) -> str:
    return "Check its command in the configuration" if provider.settings.command else provider.adapter.install_hint
