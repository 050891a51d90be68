"""What the agents changed, as Athena saw it, without the litter that its own checks left."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

import anyio
from pathspec import GitIgnoreSpec

from athena.model.errors import AthenaError
from athena.model.execution import MAX_LISTED, Changes, Execution, State
from athena.process.output import Capped
from athena.redact import Redactor
from athena.registry.files import open_private
from athena.registry.store import Store
from athena.router.run import Run
from athena.workspace.checkpoint import Checkpoints

_MAX_DIFF_BYTES = 32 * 1024 * 1024


class Observer:
    def __init__(self, run: Run, checkpoints: Checkpoints, before: str) -> None:
        self.changes = Changes()
        """Since before the first attempt."""
        self._run = run
        self._checkpoints = checkpoints
        self._before = before
        self._after = before
        """The folder as the agents alone would have left it."""
        self._on_disk: str | None = before
        """The folder as it is, or None once a check has run in it."""
        self._names: set[str] = set()

    @classmethod
    async def begin(cls, run: Run) -> Self:
        checkpoints = await Checkpoints.open(run.folder, run.store.folder, run.custody)
        now, earlier = await checkpoints.take(watch=run.request.verification.protect), run.plan.earlier
        observer = cls(run, checkpoints, now)
        # Work that goes on from an unfinished try is judged whole, so what that try changed still counts as changed.
        unfinished = earlier and (run.plan.task_handle or earlier.state not in (State.COMPLETED, State.CANCELLED))
        if earlier and unfinished and earlier.folder == run.folder and earlier.before and earlier.after:
            with suppress(AthenaError):  # Its checkpoints have expired.
                observer._before = await checkpoints.carry(earlier.after, earlier.before, onto=now)
        run.record.before = observer._before
        await observer._note_idle_globs()
        if observer._before != now:
            await observer._record()
        return observer

    def checks_ran(self) -> None:
        self._on_disk = None

    async def before_attempt(self) -> None:
        self._on_disk = self._on_disk or await self._take()
        self._names = set(os.listdir(self._run.folder))
        self._run.record.after = self._run.record.after if self.changes.paths else None

    async def after_attempt(self) -> bool:
        """True if the attempt changed anything."""
        assert self._on_disk
        began, self._on_disk = self._on_disk, await self._take()
        self._run.record.after = self._after
        if began == self._on_disk:
            self._note_losses()
            return False
        unlittered = began == self._after
        self._after = (
            self._on_disk if unlittered else await self._checkpoints.carry(began, self._on_disk, onto=self._after)
        )
        await self._record()
        self._note_losses()
        return True

    async def litter(self) -> list[str]:
        """What is different on disk, and is none of the agents' work."""
        left = await self._checkpoints.changes(self._after, self._on_disk or await self._take())
        return sorted({*left.paths} - {*self.changes.paths})

    async def read_before(self, paths: Sequence[str]) -> dict[str, bytes]:
        return await self._checkpoints.read(self._before, paths)

    def _note_losses(self) -> None:
        """Checkpoints are blind to ignored files, but the loss of one at the top, such as .env, is easy to see."""
        seen = {path.partition("/")[0] for path in self.changes.deleted}
        lost = sorted(name for name in self._names - seen - {*os.listdir(self._run.folder)} if "cache" not in name)
        if lost:
            self._run.note(f"These were deleted, and are in no checkpoint because they are ignored: {', '.join(lost)}.")

    async def _note_idle_globs(self) -> None:
        if protect := [glob for glob in self._run.request.verification.protect[:50] if not glob.startswith("!")]:
            paths = await self._checkpoints.paths(self._before)
            if idle := await anyio.to_thread.run_sync(_unmatched, protect, paths):
                self._run.note(f"No file matched these protect globs when the work began: {', '.join(idle)}.")

    async def _record(self) -> None:
        run = self._run
        self.changes = await record_changes(run.record, self._checkpoints, self._after, run.store, run.redactor)

    async def _take(self) -> str:
        return await self._checkpoints.take(since=self._before, watch=self._run.request.verification.protect)


def _unmatched(globs: list[str], paths: list[str]) -> list[str]:
    return [glob for glob in globs if not any(map(GitIgnoreSpec.from_lines([glob]).match_file, paths))]


async def record_changes(
    record: Execution, checkpoints: Checkpoints, after: str, store: Store, redactor: Redactor
) -> Changes:
    """Put the changes since the record's first checkpoint in the record, and their diff in its folder."""
    assert record.before
    changes = await checkpoints.changes(record.before, after)
    listed = {kind: [redactor.text(path) for path in paths[:MAX_LISTED]] for kind, paths in changes}
    record.changes, record.changed_files, record.after = Changes(**listed), len(changes.paths), after
    with open_private(store.private("executions", record.execution_id) / "diff") as file:
        diff = Capped(lambda data: file.writelines([data]), redactor, head=_MAX_DIFF_BYTES)
        await checkpoints.diff(record.before, after, diff.write)
        diff.close()
    await checkpoints.keep(record.execution_id, record.before, after)
    return changes
