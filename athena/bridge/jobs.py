"""Commands that run on while the client does other things. Each dies with its whole tree."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup

from athena.bridge.stream import Stream
from athena.model.errors import AthenaError, UsageError, one_line
from athena.process.child import Child, Launch, start
from athena.process.custody import Custody, SurvivorsError
from athena.registry import switches
from athena.registry.store import Store
from athena.workspace.lease import lease

MOST_RUNNING = 16
_MOST_KEPT = 48
_WATCH_S = 0.2


class Job:
    def __init__(self, job_id: str, launch: Launch, clear_up: Callable[[], Awaitable[str]] | None = None) -> None:
        self.id = job_id
        self.launch = launch
        self.stdout, self.stderr = Stream(), Stream()
        self.state = "running"
        self.child: Child | None = None
        self.takes_input = True
        self.note: str | None = None
        self.started, self.ended = asyncio.Event(), asyncio.Event()
        self._began = self._until = anyio.current_time()
        self._clear_up = clear_up
        self._life = anyio.CancelScope()

    @property
    def duration_s(self) -> float:
        return round((self._until if self.ended.is_set() else anyio.current_time()) - self._began, 2)

    def stop(self, note: str | None = None) -> None:
        if self.state == "running" and not self._life.cancel_called:
            self.note = note
            self._life.cancel()

    async def cancel(self) -> None:
        """Returns once its processes are dead."""
        self.stop()
        await self.ended.wait()
        await self._remove_leftovers()

    def write(self, data: bytes, *, last: bool) -> None:
        if self.ended.is_set() or not (self.child and self.takes_input):
            raise AthenaError(f"{self.id} has ended, or its input is closed. Start one that takes input with run_job.")
        self.child.stdin.send(data, last=last)
        self.takes_input = not last

    async def run(self, store: Store) -> None:
        try:
            with Custody(self.id, lock := store.lock_of(self.id)) as custody:
                # Nothing else wants this path. The row lets "athena stop" see the job, and recovery sweep it.
                async with lease(store, custody, lock, _never_waits, exclusive=False):
                    await self._supervise(store, custody)
        except Exception as error:
            self.state = "termination_unconfirmed" if isinstance(error, SurvivorsError) else "failed"
            self.note = one_line(error)
        finally:
            self.stdout.ended = self.stderr.ended = True
            self._until = anyio.current_time()
            self.started.set()
            self.ended.set()

    async def _supervise(self, store: Store, custody: Custody) -> None:
        with self._life:
            async with start(self.launch, custody, self.stdout.write, self.stderr.write) as self.child:
                self.started.set()
                while not self.child.exited.is_set():
                    if await store.read(switches.is_paused):
                        self.stop('It was ended by "athena stop".')
                    with anyio.move_on_after(_WATCH_S):
                        await self.child.exited.wait()
        if self._life.cancelled_caught:
            await self._remove_leftovers()
        self.state = "cancelled" if self._life.cancelled_caught else "exited"

    async def _remove_leftovers(self) -> None:
        if clear_up := self._clear_up:
            self._clear_up = None
            self.note = f"{self.note or ''} {await clear_up()}".strip()


class Jobs:
    def __init__(self, store: Store, tasks: TaskGroup) -> None:
        self._store = store
        self._tasks = tasks
        self._jobs: dict[str, Job] = {}

    @property
    def running(self) -> list[Job]:
        return [job for job in self._jobs.values() if not job.ended.is_set()]

    async def start(self, job: Job) -> None:
        if len(self.running) >= MOST_RUNNING:
            raise AthenaError(
                f"{MOST_RUNNING} jobs are running. End one with job_cancel; get_workspace_info lists them."
            )
        if len(self._jobs) >= _MOST_KEPT:
            del self._jobs[next(old.id for old in self._jobs.values() if old.ended.is_set())]
        self._jobs[job.id] = job
        self._tasks.start_soon(self._own, job)
        await job.started.wait()
        if job.child is None:
            raise AthenaError(job.note or "It was cancelled before it started.")

    def get(self, job_id: str) -> Job:
        with suppress(KeyError):
            return self._jobs[job_id.lower()]
        raise UsageError(f'This server has no job "{job_id}". get_workspace_info lists those that run.')

    async def close(self) -> None:
        while running := self.running:
            for job in running:
                job.stop("The server stopped.")
            await running[0].ended.wait()

    async def _own(self, job: Job) -> None:
        with anyio.CancelScope(shield=True):  # A job ends through `stop`, so that its end is always confirmed.
            await job.run(self._store)


async def _never_waits(holders: list[str]) -> None:
    if holders:
        raise AthenaError(f"{holders[0]} holds Athena's state folder. Try again when it has ended.")
