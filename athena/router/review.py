"""Another provider's opinion of finished work. Whatever it says, and however it fails, the verdict stands."""

from contextlib import suppress

import anyio

from aegis import PROFILES, Access
from athena.model.errors import UsageError
from athena.model.execution import Attempt, Review, State
from athena.providers.catalog import Provider
from athena.registry import outcomes
from athena.router import prompts
from athena.router.agent import Agent
from athena.router.launch import Turn, clear_for_launch, prepare
from athena.router.route import cooling, may_launch, rank, remember_health, usable
from athena.router.run import Run

_TIMEOUT_S = 600.0
_TIME_TO_STOP_S = 3.0
_MOST_DIFF_BYTES = 200_000


async def review(run: Run, work: Attempt) -> Review:
    profile = "local_model" if PROFILES[run.request.profile].local_only else "text_generation"
    time_left_s = min(_TIMEOUT_S, run.scope.deadline - anyio.current_time() - _TIME_TO_STOP_S)
    budget = await run.budget_left()
    if time_left_s <= 0 or (budget is not None and budget <= 0):
        return Review(error="No time or budget was left for a review.")
    reviewer = await _reviewer(run, work.provider, profile)
    if reviewer is None:
        return Review(error="No other provider is available to review.")
    diff = b""
    with suppress(FileNotFoundError), (run.files / "diff").open("rb") as file:
        diff = file.read(_MOST_DIFF_BYTES) + b"\n[The rest is left out.]" * len(file.read(1))
    prompt = prompts.review(run.plan, work.answer[:20_000], diff.decode(errors="replace"))
    capsule = await prepare(run, Turn(reviewer, prompt, Access.READ, timeout_s=time_left_s))
    run.record.state, run.record.activity = State.VERIFYING, f"{reviewer} is reviewing"
    if not (decision := clear_for_launch(run, capsule, may_launch(reviewer, profile))).allowed:
        return Review(provider=reviewer.name, error=decision.detail)
    await run.save()
    await (agent := Agent(run, capsule)).work()
    this = agent.attempt
    this.state = this.state if this.state.ended else State.COMPLETED
    await remember_health(run.store, reviewer, this)
    await run.store.write(outcomes.add, this)
    if this.error or not this.answer:
        return Review(provider=reviewer.name, error=this.error or "It gave an empty answer.")
    return Review(provider=reviewer.name, opinion=this.answer[:4000])


async def _reviewer(run: Run, author: str, profile: str) -> Provider | None:
    """One that the caller named if there is one, since naming it shows that it may see this work."""
    candidates = list(run.plan.providers)
    with suppress(UsageError):
        candidates += (await rank(run.config, run.store, profile))[0]
    for provider in candidates:
        if provider.name != author and usable(provider, profile) and not await cooling(run.store, provider):
            return provider
    return None
