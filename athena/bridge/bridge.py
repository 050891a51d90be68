"""What all of one server's bridge tools share, and the one gate through which each call passes."""

import os
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import anyio
from anyio.abc import TaskGroup
from sqlalchemy import Connection

import aegis
import athena
from athena.bridge.consent import Consent, Petition
from athena.bridge.jail import Jail, printable
from athena.bridge.jobs import Jobs
from athena.config import BridgeSettings, Config, load_config, own_paths
from athena.model.errors import AthenaError
from athena.model.input import Arguments
from athena.process.nesting import depth
from athena.registry import audit, switches
from athena.registry.store import Store
from athena.router.audit import entries

_MOST_PATHS_LOGGED = 100


class Bridge:
    def __init__(self, settings: BridgeSettings, store: Store, tasks: TaskGroup) -> None:
        self.settings = settings
        self.store = store
        self.rules = _rules(settings, store)
        self.jail = Jail(self.rules.workspace)
        self.jobs = Jobs(store, tasks)
        self.consent = Consent(store, by_person=settings.approval == "local")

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

    @property
    def jail(self) -> Jail:
        return self.bridge.jail

    @property
    def rules(self) -> aegis.BridgeRules:
        return self.bridge.rules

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
            by = await self.bridge.consent.obtain(petition, self.config, self.ask_person)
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


def _rules(settings: BridgeSettings, store: Store) -> aegis.BridgeRules:
    def real(*paths: Path | str) -> tuple[str, ...]:
        return tuple(map(os.path.realpath, paths))

    return aegis.BridgeRules(
        workspace=os.path.realpath(settings.workspace),
        home=os.path.realpath(Path.home()),
        own=real(store.folder, *own_paths()),
        installed=real(*athena.__path__, *aegis.__path__, sys.prefix),
        admin=settings.mode == "admin",
        allow_shell=settings.allow_shell,
        allow_docker=settings.allow_docker,
        allow_commands=settings.allow_commands,
        allow_secret_files=settings.allow_secret_files,
        asks=settings.approval != "auto",
        depth=depth(),
    )
