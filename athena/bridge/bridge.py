"""What all of one server's bridge tools share, and the one gate through which each call passes."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

import anyio
from anyio.abc import TaskGroup
from sqlalchemy import Connection

import aegis
from athena.bridge.consent import Consent, Petition
from athena.bridge.jail import Jail, printable
from athena.bridge.jobs import Jobs
from athena.bridge.terms import LiveTerms, Terms
from athena.config import BridgeSettings, Config, load_config
from athena.model.errors import AthenaError
from athena.model.input import Arguments
from athena.registry import audit, switches
from athena.registry.store import Store
from athena.router.audit import entries

_MOST_PATHS_LOGGED = 100


class Bridge:
    def __init__(self, settings: BridgeSettings, store: Store, tasks: TaskGroup) -> None:
        self.store = store
        self.terms = LiveTerms(settings)
        self.jail = Jail(self.terms.at_start.rules.workspace)
        self.jobs = Jobs(store, tasks)
        self.consent = Consent(store)

    async def close(self) -> None:
        with anyio.CancelScope(shield=True):
            await self.jobs.close()
            await self.consent.withdraw()


@dataclass
class Use:
    """One call of one tool."""

    bridge: Bridge
    tool: str
    arguments: Arguments
    ask_person: Callable[[str], Awaitable[bool]]
    left_of: Callable[[float], float]
    """How much of a wait remains, counted from the call's beginning."""
    config: Config = field(default_factory=load_config)
    terms: Terms = field(init=False)

    def __post_init__(self) -> None:
        self.terms = self.bridge.terms.now(self.config)

    @property
    def jail(self) -> Jail:
        return self.bridge.jail

    @property
    def rules(self) -> aegis.BridgeRules:
        return self.terms.rules

    async def permit(
        self,
        action: aegis.BridgeAction,
        preview: Callable[[], Awaitable[str]] | None = None,
        text: dict[str, str] | None = None,
        **facts: object,
    ) -> aegis.Decision:
        """Returns once the action is allowed and that is recorded. Raises AthenaError, or PendingError.

        `text` is what the caller wrote, which the technical level of the audit log omits.
        """
        decision = await self.bridge.store.write(self._decide, action, text, facts)
        if decision.outcome == "needs_approval" and preview:
            petition = Petition.of(self.tool, self.arguments, printable(await preview()))
            ask_person = self.ask_person if self.terms.settings.approval == "local" else None
            by = await self.bridge.consent.obtain(petition, self.config, ask_person)
            if self.bridge.terms.now(load_config()) != self.terms:
                raise AthenaError("The bridge's settings changed while this waited. Nothing was done. Call again.")
            approved = replace(action, approved=True)
            decision = await self.bridge.store.write(self._decide, approved, text, facts | {"approved_by": by})
        if not decision.allowed:
            raise AthenaError(printable(decision.detail))
        return decision

    def _decide(
        self, connection: Connection, action: aegis.BridgeAction, text: dict[str, str] | None, facts: dict[str, object]
    ) -> aegis.Decision:
        paused, max_depth = switches.is_paused(connection), self.config.policy.max_depth
        decision = aegis.evaluate(replace(action, paused=paused, max_depth=max_depth))
        paths = [*dict.fromkeys((*action.writes, *action.reads, *action.visits))][:_MOST_PATHS_LOGGED]
        words = {"paths": "\n".join(paths), "detail": decision.detail, "program": "".join(action.argv[:1])[:200]}
        facts = {"outcome": decision.outcome, "reason": decision.reason, **facts}
        facts |= {name: value for name, value in words.items() if value}
        audit.add(connection, entries(self.config, "bridge", self.tool, text, **facts))
        return decision
