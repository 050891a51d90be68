"""Brings an ended execution's work from its worktree into the user's files."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

import anyio
from tenacity import AsyncRetrying, RetryError, retry_if_exception_type, stop_after_delay, wait_exponential

import aegis
from athena.config import load_config
from athena.model.errors import AthenaError
from athena.model.execution import Execution
from athena.model.request import Request
from athena.registry.store import Store
from athena.router.attempt import bench, unmet
from athena.router.plan import bare_plan
from athena.router.recovery import clear_up
from athena.router.run import Run
from athena.router.site import find_worktree, open_worktree
from athena.router.workplace import leased
from athena.verifier.verify import Case, verify
from athena.workspace.checkpoint import Checkpoints
from athena.workspace.merge import Combination, apply, combine
from athena.workspace.worktree import Worktree


@asynccontextmanager
async def reopened(
    store: Store, execution: Execution, request: Request | None = None, origin: aegis.Origin = "caller"
) -> AsyncIterator[Run]:
    """An ended execution in this process's custody, so that more can be done and recorded in its name."""
    request = request or Request.model_construct(prompt=execution.prompt, profile=execution.profile)
    plan = bare_plan(request.model_copy(update={"overall_timeout_s": None}), origin, load_config(), store)
    retrying = AsyncRetrying(
        retry=retry_if_exception_type(BlockingIOError), wait=wait_exponential(0.005, max=0.2), stop=stop_after_delay(20)
    )
    try:
        async for trying in retrying:
            with trying:
                run = Run(plan, store, execution)
    except RetryError:
        raise AthenaError(f"Another process is still busy with {execution.execution_id}. Try again later.") from None
    try:
        await clear_up(store, run.custody)
        yield run
    finally:
        run.close()


async def merge(run: Run, origin: aegis.Origin, on_merged: Callable[[], Awaitable[None]] | None = None) -> None:
    """Unless a person asks, the checks must pass again first. If this raises, the user's files are as they were."""
    record, site = run.record, run.record.worktree
    assert site
    verdict = record.verification.verdict if record.verification else None
    if not (decision := await run.ask(aegis.Merge(record.profile, verdict, origin))).allowed:
        raise AthenaError(decision.detail)
    async with leased(run, site.root, exclusive=True):
        if not await find_worktree(run.store, site, run.custody):
            raise AthenaError(f"The branch {site.branch} is gone. Restore it, or discard the task.")
        worktree = await open_worktree(run.store, site, run.custody)
        merged = False
        try:
            async with combine(worktree) as combination:
                if origin != "person":
                    await _check_again(run)
                with anyio.CancelScope(shield=True):
                    await _apply(run, worktree, combination)
                    merged = True
                    if on_merged:
                        await on_merged()
        finally:
            if not (merged or run.custody.survivors):
                with anyio.CancelScope(shield=True):
                    await worktree.save("Save unfinished work\n", park=True)
    with suppress(AthenaError):  # Housekeeping gets another chance.
        await worktree.remove()


async def _check_again(run: Run) -> None:
    record = run.record
    assert record.before
    checkpoints = await Checkpoints.open(run.folder, run.store.folder, run.custody)
    output = run.files / "output"
    case = Case(
        asked=run.request.verification,
        write_set=run.request.write_set,
        answer=output.read_text("utf-8") if output.exists() else "",
        ran=record.attempts[-1].ran,
        changes=await checkpoints.changes(record.before, record.after or record.before),
        read_before=partial(checkpoints.read, record.before),
    )
    try:
        findings = await verify(case, bench(run))
    finally:
        record.activity = None
        with anyio.CancelScope(shield=True):
            await run.save()
    if findings.verdict != "pass":
        evidence = next((check.evidence for check in findings.checks if check.status != "pass"), "")
        problem = unmet(findings) or f"The verdict is {findings.verdict}"
        raise AthenaError(f"It does not pass together with the user's files as they are now. {problem}. {evidence}")


async def _apply(run: Run, worktree: Worktree, combination: Combination) -> None:
    checkpoints = await Checkpoints.open(worktree.place.root, run.store.folder, run.custody)
    before = await checkpoints.take()
    if paths := await apply(worktree, combination):
        run.record.merge = before, await checkpoints.take(since=before)
        await checkpoints.keep(run.id, *run.record.merge)
    run.audit("merge", files=len(paths), folder=str(worktree.place.root))
    await run.save()
    run.narrate(f"Merged {len(paths)} files into {worktree.place.root}.")
