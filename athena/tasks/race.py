"""Runs a task's attempts at once. The first to be verified wins."""

import math
from contextlib import suppress
from dataclasses import replace

import anyio

from athena.model.errors import AthenaError
from athena.model.execution import Execution, State
from athena.model.ids import new_id
from athena.model.task import Task
from athena.registry.store import Store
from athena.router.merge import reopened
from athena.router.plan import Plan
from athena.router.route import usable
from athena.router.router import Router
from athena.router.site import find_worktree, new_site


def heats(plan: Plan, store: Store) -> list[Plan]:
    """One plan for each provider, each in a new worktree if the task has one."""
    plans = []
    for provider in [each for each in plan.providers if usable(each, plan.request.profile)] or plan.providers[:1]:
        name, site = new_id("ex"), plan.worktree
        site = site and new_site(store, name, site.root, site.source, site.dependencies)
        plans.append(replace(plan, providers=(provider,), execution_id=name, worktree=site, earlier=None))
    return plans


async def winner(router: Router, task: Task) -> Execution:
    """Cancels the others, gives the winner the task's branch, and puts it first among the task's executions."""
    ended: list[Execution] = []

    async def finish(execution_id: str) -> None:
        ended.append(execution := await router.wait(execution_id, math.inf))
        if _rank(execution, task) == 0:
            runners.cancel_scope.cancel()

    async with anyio.create_task_group() as runners:
        for execution_id in task.executions:
            runners.start_soon(finish, execution_id)
    best = min(ended, key=lambda execution: _rank(execution, task))
    losers = [execution_id for execution_id in task.executions if execution_id != best.execution_id]
    async with anyio.create_task_group() as clearing:
        for execution_id in losers:
            clearing.start_soon(_retire, router, execution_id, best)
    task.executions = [best.execution_id, *losers]
    if best.state == State.COMPLETED and best.worktree and best.branch != (branch := f"athena/{task.handle}"):
        async with reopened(router.store, best) as run:
            if worktree := await find_worktree(router.store, best.worktree, run.custody):
                await worktree.rename(branch)
                best.worktree.branch = branch
                await run.save()
    return best


def _rank(execution: Execution, task: Task) -> int:
    verdict = execution.verification and execution.verification.verdict
    if execution.state == State.COMPLETED:
        # A reader that was given nothing to check can do no better than answer.
        return 0 if verdict == "pass" or not task.writes else 2 if verdict == "escalate" else 1
    return 3 if execution.state == State.INTERRUPTED else 4 if verdict else 5


async def _retire(router: Router, execution_id: str, best: Execution) -> None:
    """A loser's folder goes. Whatever it did stays on its own branch."""
    loser = await router.cancel(execution_id, f"{best.provider} won the race.")
    if loser.worktree and loser.worktree.path.exists() and loser.state != State.TERMINATION_UNCONFIRMED:
        with suppress(AthenaError):  # Housekeeping gets another chance.
            async with reopened(router.store, loser) as run:
                if worktree := await find_worktree(router.store, loser.worktree, run.custody):
                    await worktree.remove(delete_branch=not loser.changed_files)
