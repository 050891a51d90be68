"""Starts executions, and finds, awaits and cancels them, whichever process owns them."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup
from sqlalchemy import Connection

import aegis
from athena.config import Config, load_config, load_config_or_defaults, state_dir
from athena.model.errors import AthenaError, UsageError
from athena.model.execution import Execution, State
from athena.model.request import Request, resolve_folder
from athena.model.task import is_handle
from athena.registry import executions, tasks
from athena.registry.store import Store
from athena.router.audit import note_configuration
from athena.router.recovery import recover, recover_all

# Running work needs the providers and the verifier. They are imported then, so that reading stays quick to start.
if TYPE_CHECKING:
    from athena.router.plan import Plan
    from athena.router.run import Run

_TICK_S = 0.25
_CANCEL_WAIT_S = 20
_BURST = 4
_TURNS_GIVEN = 16
_ABANDONED = "The caller cancelled its request."

OnProgress = Callable[[Execution], Awaitable[None]]


class Router:
    def __init__(self, group: TaskGroup) -> None:
        self.store = Store(state_dir())
        self._group = group
        self._runs: dict[str, Run] = {}
        self._listening = False
        self._turn = anyio.Lock(fast_acquire=True)
        self._audited: Config | None = None

    async def start(
        self, request: Request, origin: aegis.Origin = "caller", *, may_ask: bool = True
    ) -> tuple[Execution, bool]:
        """The execution, and whether it is new. Bad input raises, and then nothing is recorded or started."""
        from athena.router.plan import make_plan

        await self._give_way()
        key = request.idempotency_key
        if key and (earlier := await self.store.read(executions.with_key, key, request.sha256)):
            return await self.get(earlier), False
        resumed = await self.get(request.resume) if request.resume else None
        plan = replace(await make_plan(request, origin, load_config(), self.store, resumed), may_ask=may_ask)
        recorded = await self.launch(plan, key)
        return await self.get(recorded), recorded == plan.execution_id

    async def launch(
        self, plan: "Plan", key: str | None = None, along: Callable[[Connection], None] | None = None
    ) -> str:
        """Record an execution and set it going. `along` shares that transaction, and can prevent it by raising."""
        from athena.router.run import Run

        run = Run(plan, self.store)
        run.audit("request", {"prompt": plan.request.prompt}, profile=plan.request.profile, origin=plan.origin)
        denied = [decision for decision in map(run.rule, plan.questions()) if decision.outcome == "deny"]

        def add(connection: Connection) -> str:
            if plan.config is not self._audited:
                note_configuration(connection, plan.config)
            if along:
                along(connection)
            # A refusal does not use up the key: the same call should work once the cause is gone.
            return executions.add(connection, run.record, None if denied else key, key and plan.request.sha256)

        recorded = None
        try:
            recorded = await self.store.write(add)
            self._audited = plan.config
        finally:
            if recorded != run.id:
                run.close()
        if recorded == run.id:
            self._runs[run.id] = run
            self._group.start_soon(self._own, run)
            if denied:
                await run.ended.wait()
        return recorded

    async def get(self, execution_id: str) -> Execution:
        """A task's handle stands for its latest execution."""
        execution_id = execution_id.strip().lower()
        if is_handle(execution_id):
            task = await self.store.read(tasks.get, execution_id)
            if not (execution_id := next(iter(task.executions), task.previous or "")):
                raise UsageError(f"{task.handle} has not run yet, so it has no execution.")
        if execution_id.startswith("ch_"):
            change = execution_id[:80]
            raise UsageError(f'{change} is a file change by the bridge. "athena undo {change} --dry-run" shows it.')
        if run := self._runs.get(execution_id):
            return run.record
        execution = await self.store.read(executions.find, execution_id)
        if execution is None:
            raise UsageError(f'There is no execution "{execution_id[:80]}". List the executions to see their ids.')
        if execution.state.ended:
            return execution
        await recover(self.store, [execution_id])
        return await self.store.read(executions.find, execution_id) or execution

    async def wait(
        self, execution_id: str, timeout_s: float, on_progress: OnProgress | None = None, *, or_approval: bool = False
    ) -> Execution:
        """The execution when it has ended, or as it is after the timeout, or as soon as it awaits approval."""
        deadline, run = anyio.current_time() + timeout_s, self._runs.get(execution_id)
        execution = await self.get(execution_id)
        while (
            not (execution.state.ended or (or_approval and execution.approval_id)) and anyio.current_time() < deadline
        ):
            with anyio.move_on_after(min(_TICK_S, deadline - anyio.current_time())):
                await (run.ended.wait() if run else self.store.changed(_TICK_S))
            # An owner's own record is right even if the registry could not be written.
            execution = run.record if run else await self.get(execution_id)
            if on_progress and not execution.state.ended:
                await on_progress(execution)
        if run and execution.state.ended:
            await run.ended.wait()
        return execution

    async def cancel(self, execution_id: str, reason: str | None = None) -> Execution:
        """Returns once its processes are dead. Cancelling what has ended changes nothing."""
        execution = await self.get(execution_id)
        if execution.state.ended:
            return execution
        why = self.cancellation(reason)
        if run := self._runs.get(execution.execution_id):
            run.stop(State.CANCELLED, why)
        else:
            await self.store.write(executions.ask_to_cancel, execution.execution_id, why)
        return await self.wait(execution.execution_id, _CANCEL_WAIT_S)

    def cancellation(self, reason: str | None) -> str:
        redactor = load_config_or_defaults().redactor
        return f"Cancelled: {redactor.text(reason)[:300]}" if reason else "Cancelled on request."

    def abandon(self, execution_id: str) -> bool:
        """Cancel without waiting, for a caller that has stopped listening. False if this process does not own it."""
        if run := self._runs.get(execution_id):
            run.stop(State.CANCELLED, _ABANDONED)
        return run is not None

    async def newest(
        self, limit: int, state: State | None = None, folder: str | None = None, cursor: int | None = None
    ) -> list[tuple[int, Execution]]:
        """Each with the cursor that continues after it."""
        await recover_all(self.store)
        return await self.store.read(executions.newest, limit, state, folder and str(resolve_folder(folder)), cursor)

    async def close(self) -> None:
        """Interrupt what this process still owns, and wait until that is dead and recorded."""
        with anyio.CancelScope(shield=True):
            while self._runs:
                for run in self._runs.values():
                    if run.stopped and run.stopped.error == _ABANDONED:
                        run.stopped = None  # The request ended only because the connection did.
                    run.stop(State.INTERRUPTED, "The Athena process that ran it was stopped. Its processes were ended.")
                await next(iter(self._runs.values())).ended.wait()
        self.store.close()

    async def _give_way(self) -> None:
        """In a burst of starts, let the requests behind them, such as a cancel or a ping, be read between two."""
        async with self._turn:
            for _ in range(_TURNS_GIVEN if len(self._runs) >= _BURST else 0):
                await anyio.lowlevel.checkpoint()

    async def _own(self, run: "Run") -> None:
        from athena.router.execute import execute

        if not self._listening:
            self._listening = True
            self._group.start_soon(self._listen_for_cancels)
        with anyio.CancelScope(shield=True):  # A run ends through `stop`, so that it is always recorded.
            try:
                await execute(run)
            finally:
                del self._runs[run.id]

    async def _listen_for_cancels(self) -> None:
        while self._runs:
            await anyio.sleep(_TICK_S / 5)
            with suppress(AthenaError):  # The runs meet a broken registry themselves.
                for execution_id, why in (await self.store.read(executions.unfinished)).items() if self._runs else ():
                    if why and (run := self._runs.get(execution_id)):
                        run.stop(State.CANCELLED, why)
        self._listening = False


@asynccontextmanager
async def open_router() -> AsyncIterator[Router]:
    error = None
    async with anyio.create_task_group() as group:
        router = Router(group)
        try:
            yield router
        except Exception as caught:  # Raised again below, so that callers do not get it inside a group.
            error = caught
        finally:
            await router.close()
            group.cancel_scope.cancel()
    if error:
        raise error
