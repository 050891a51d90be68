"""Tries the providers in order until one's work stands. Aegis approves every launch, repair and fallback."""

from collections import deque
from functools import partial

import aegis
from athena.model.execution import Attempt, Ending, Failure, State
from athena.providers.catalog import Provider
from athena.router.attempt import attempt
from athena.router.launch import Capsule, Turn, clear_for_launch, first_turn, prepare, repair_turn
from athena.router.observer import Observer
from athena.router.route import cooling, describe, may_launch, obstacle, usable
from athena.router.run import Run


class Combo:
    def __init__(self, run: Run, observer: Observer | None, approved: list[Capsule]) -> None:
        self._approved = approved
        self._run = run
        self._observer = observer
        self._profile = run.request.profile
        self._waiting = deque(run.plan.providers)
        self._last_resort: deque[Provider] = deque()
        """Those passed over while cooling down, to be tried after all if nothing else is left."""

    async def play(self) -> Ending:
        """The attempt that decided the execution."""
        last: Attempt | None = None
        decisive: Attempt | None = None
        while self._waiting or self._last_resort:
            known_down = not self._waiting
            provider = (self._waiting or self._last_resort).popleft()
            if last and not (decision := await self._fall_back(last, provider)).allowed:
                if decision.reason == "not_local":
                    continue
                return self._over_budget() if decision.reason == "over_budget" else decisive or last
            if await self._budget_is_spent():
                return self._over_budget()
            if await self._passed_over(provider) or not (
                capsule := await self._cleared(first_turn(self._run, provider))
            ):
                continue
            last = await self._attempt_and_repair(capsule)
            if last.state == State.COMPLETED:
                return last
            if capsule.turn.continues and last.failure == Failure.CRASHED and not (last.repair or last.changed):
                self._waiting.appendleft(provider)  # The CLI may have lost the conversation. A summary will do.
            # That a provider is still down says less than how the others did.
            decisive = decisive if decisive and known_down and last.resets_at else last
        return decisive or self._nobody_started()

    async def _attempt_and_repair(self, capsule: Capsule) -> Attempt:
        play = partial(attempt, self._run, observer=self._observer, has_successor=await self._has_successor())
        last = await play(capsule, repair=0)
        while last.verification and last.verification.verdict == "fail" and await self._may_repair(last):
            if not (again := await self._cleared(repair_turn(self._run, capsule.turn.provider, last))):
                break
            last = await play(again, repair=last.repair + 1)
        return last

    async def _passed_over(self, provider: Provider) -> bool:
        if problem := obstacle(provider):
            self._run.skip(provider, *problem)
        elif (cooldown := await cooling(self._run.store, provider)) and await self._healthy_ones():
            self._run.skip(provider, Failure(cooldown.failure), f"{provider} is {describe(cooldown)}.", cooldown.until)
            self._last_resort.append(provider)
        elif not aegis.evaluate(question := self._may_launch(provider)).allowed:
            self._run.skip(provider, Failure.DENIED, (await self._run.ask(question)).detail)
        else:
            return False
        return True

    async def _cleared(self, turn: Turn) -> Capsule | None:
        """What a person approved is the first to start, unchanged. Every launch also needs Aegis."""
        approved = next((capsule for capsule in self._approved if capsule.turn.provider is turn.provider), None)
        capsule = approved or await prepare(self._run, turn)
        if not (decision := clear_for_launch(self._run, capsule, self._may_launch(turn.provider))).allowed:
            self._run.skip(turn.provider, Failure.DENIED, decision.detail)
            return None
        self._approved = []
        return capsule

    def _may_launch(self, provider: Provider) -> aegis.Launch:
        plan = self._run.plan
        return may_launch(provider, self._profile, first_choice=plan.routing is None and provider is plan.providers[0])

    async def _fall_back(self, last: Attempt, provider: Provider) -> aegis.Decision:
        cause = "over_budget" if await self._budget_is_spent() else self._cause(last)
        last.fallback = await self._run.ask(aegis.Fallback(self._profile, cause, provider.settings.local))
        return last.fallback

    async def _may_repair(self, last: Attempt) -> bool:
        limit, progressed = self._run.request.verification.max_repairs, last.changed or not last.repair
        question = aegis.Repair(self._profile, last.repair, limit, progressed)
        return not await self._budget_is_spent() and (await self._run.ask(question)).allowed

    async def _has_successor(self) -> bool:
        return any(
            aegis.evaluate(aegis.Fallback(self._profile, Failure.SERVER_ERROR, provider.settings.local)).allowed
            for provider in await self._healthy_ones()
        )

    async def _healthy_ones(self) -> list[Provider]:
        store = self._run.store
        return [each for each in self._waiting if usable(each, self._profile) and not await cooling(store, each)]

    async def _budget_is_spent(self) -> bool:
        return (left := await self._run.budget_left()) is not None and left <= 0

    def _cause(self, last: Attempt) -> str:
        """Only the caller's own checks and guards justify a second provider: a suite may have been red all along."""
        if last.failure == Failure.VERIFICATION_FAILED and last.verification:
            failed = [check for check in last.verification.checks if check.status == "fail"]
            if not any(check.requested for check in failed):
                return "own_claim_failed" if failed else "check_unavailable"
        elif last.failure == Failure.GAVE_UP and last.repair:
            return self._cause(self._run.record.attempts[self._run.record.attempts.index(last) - 1])
        return str(last.failure)

    def _over_budget(self) -> Ending:
        why = "The budget (max_cost_usd, or daily_budget_usd under [policy]) is spent, so no further attempt was made."
        return Ending(state=State.FAILED, failure=Failure.OVER_BUDGET, error=why)

    def _nobody_started(self) -> Ending:
        skipped = self._run.record.attempts
        why = " ".join(each.error or "" for each in skipped)
        return Ending(state=State.FAILED, failure=skipped[-1].failure, error=why[:1000])
