"""One execution while this process owns it: its record, its files, and its questions to Aegis."""

import asyncio
import hashlib
import math
import tempfile
import time
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import BinaryIO

import anyio
from sqlalchemy import Connection

import aegis
from athena.model.execution import Attempt, Ending, Execution, Failure, Ruling, State
from athena.process.custody import Custody
from athena.providers.catalog import Provider
from athena.registry import audit, executions, outcomes
from athena.registry.files import open_private
from athena.registry.store import Store
from athena.router.audit import entries
from athena.router.plan import Plan

_KEPT_BYTES = 8000


class Run:
    def __init__(self, plan: Plan, store: Store, record: Execution | None = None) -> None:
        """With `record`, an ended execution is taken up again, to merge its work."""
        self.plan = plan
        self.request = plan.request
        self.config = plan.config
        self.store = store
        self.redactor = plan.config.redactor
        self.record = record or _new_record(plan)
        self.id = self.record.execution_id
        self.folder = self.record.folder
        self.custody = Custody(self.id, store.lock_of(self.id))
        self.files = store.files_of(self.id)
        self.started = anyio.current_time()
        self.scope = anyio.CancelScope(deadline=self.started + (self.request.overall_timeout_s or math.inf))
        self.stopped: Ending | None = None
        self.ended = asyncio.Event()
        self._log: BinaryIO | None = None
        self._unsaved: list[audit.Entry] = []

    def stop(self, state: State, why: str) -> None:
        self.stopped = self.stopped or Ending(state=state, error=why)
        self.scope.cancel()

    async def save(self, state: State | None = None) -> None:
        self.record.state = state or self.record.state
        await self.store.write(self._write)
        self._unsaved.clear()

    def audit(self, kind: str, text: dict[str, str] | None = None, **facts: object) -> None:
        """Written with the next `save`."""
        self._unsaved += entries(self.config, kind, self.id, text, **facts)

    def rule(self, question: aegis.Question) -> aegis.Decision:
        """Put a decision in the record. It may be acted on once the record is saved."""
        by_agent = isinstance(question, aegis.RunCommand) and question.origin == "agent"
        return self.record_ruling(type(question).__name__, aegis.evaluate(question), quotes_agent=by_agent)

    def record_ruling(self, question: str, decision: aegis.Decision, *, quotes_agent: bool = False) -> aegis.Decision:
        decision = aegis.Decision(decision.outcome, decision.reason, self.brief(decision.detail))
        self.record.rulings.append(Ruling(question=question, decision=decision))
        facts = {"question": question, **vars(decision)}
        self.audit("decision", {"detail": facts.pop("detail")} if quotes_agent else None, **facts)
        return decision

    async def ask(self, question: aegis.Question) -> aegis.Decision:
        """A recorded decision. If it cannot be recorded this raises, so that nothing acts on it."""
        decision = self.rule(question)
        await self.save()
        self.narrate(f"Aegis: {decision.outcome} ({decision.reason}). {decision.detail}")
        return decision

    async def budget_left(self) -> float | None:
        limits = []
        if self.request.max_cost_usd:
            limits.append(self.request.max_cost_usd - (self.record.usage.cost_usd or 0))
        if daily := self.config.policy.daily_budget_usd:
            midnight = datetime.combine(date.today(), datetime.min.time()).timestamp()
            limits.append(daily - await self.store.read(outcomes.cost_since, midnight))
        return round(min(limits), 6) if limits else None

    def log(self, redacted: bytes) -> None:
        if self._log is None:
            self._log = open_private(self.store.private("executions", self.id) / "log", "ab")
        self._log.write(redacted)
        self._log.flush()

    def narrate(self, line: str) -> None:
        self.log(f"[athena] {self.redactor.text(line)}\n".encode())

    def note(self, sentence: str) -> None:
        """Something that the caller should know, whatever the outcome."""
        if (sentence := self.brief(sentence)) not in self.record.notes:
            self.record.notes.append(sentence)

    def brief(self, text: str, limit: int = 600) -> str:
        return self.redactor.text(text[: limit + _KEPT_BYTES])[:limit]

    def keep_answer(self, redacted: str) -> None:
        answer = redacted.encode()
        with open_private(self.store.private("executions", self.id) / "output") as file:
            file.write(answer)
        self.record.output = answer[:_KEPT_BYTES].decode(errors="ignore")
        self.record.output_bytes = len(answer)

    def skip(self, provider: Provider, failure: Failure, why: str, until: float | None = None) -> None:
        skipped = Attempt(provider=provider.name, model=provider.model, state=State.SKIPPED, resets_at=until)
        skipped.failure, skipped.error = failure, why
        self.record.attempts.append(skipped)
        self.narrate(f"Skipped: {why}")

    def _write(self, connection: Connection) -> None:
        executions.save(connection, self.record)
        audit.add(connection, self._unsaved)

    def close(self) -> None:
        with suppress(OSError):  # A full disk has already failed the execution.
            if self._log:
                self._log.close()
        self.custody.close()
        self.ended.set()


def _new_record(plan: Plan) -> Execution:
    execution_id, earlier = plan.execution_id, plan.earlier
    # Some CLIs find a conversation by its folder, so a resumed one gets the same scratch folder back.
    scratch = Path(tempfile.gettempdir()).resolve() / f"athena-{execution_id}" if plan.folder is None else None
    folder = plan.folder or (earlier.working_directory if earlier else scratch)
    return Execution(
        execution_id=execution_id,
        state=State.QUEUED,
        profile=plan.request.profile,
        prompt=plan.config.redactor.text(plan.request.prompt[: 2 * _KEPT_BYTES])[: _KEPT_BYTES // 2],
        working_directory=str(folder),
        scratch=plan.folder is None,
        created_at=time.time(),
        routing=plan.routing,
        instructions_sha256=hashlib.sha256(plan.instructions.encode()).hexdigest() if plan.instructions else None,
        resumed_from=earlier.execution_id if earlier else None,
        task_handle=plan.task_handle,
        worktree=plan.worktree,
    )
