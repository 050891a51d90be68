"""Takes a running task as far as it can go without a person. Every step is on disk, so any worker can go on."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

import aegis
from athena.config import load_config, load_config_or_defaults
from athena.model.errors import AthenaError, one_line
from athena.model.execution import Execution, Failure, State
from athena.model.task import Submission, Task, TaskState
from athena.registry import tasks
from athena.router.merge import merge, reopened
from athena.router.plan import Plan, make_plan
from athena.router.route import cooling, usable
from athena.router.router import Router
from athena.router.site import new_site
from athena.tasks import race, submissions
from athena.workspace.replay import ConflictError

BRIEFED_CHARACTERS = 4000

_MOST_QUOTA_WAITS = 100
_logger = logging.getLogger(__name__)


async def see_through(router: Router, task: Task) -> None:
    """Leaves the task queued again, ended, or awaiting a person."""
    with failing(task):
        await Course(router, task, submissions.load(router.store, task.handle)).run()
    await router.store.write(_settle, task)
    if task.state == TaskState.COMPLETED:
        submissions.drop(router.store, task.handle)


@contextmanager
def failing(task: Task) -> Iterator[None]:
    """An error in the block becomes the task's state and reason."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, AthenaError | OSError):
            _logger.exception("%s failed", task.handle)
        task.state = TaskState.AWAITING_HUMAN_REVIEW if task.branch else TaskState.FAILED
        task.conflicted = isinstance(error, ConflictError) and task.branch is not None
        task.reason = load_config_or_defaults().redactor.text(one_line(error))[:1000]


def briefing(needed: Task, answer: str) -> str:
    """What an agent is told about a task that its own depends on."""
    where = f" Its changes are on the branch {needed.branch}." if needed.branch and not needed.merged else ""
    quoted = f"<its_answer>\n{answer[:BRIEFED_CHARACTERS]}\n</its_answer>"
    return f"This work builds on a finished task: {needed.title}{where}\n{quoted}"


def _settle(connection: Connection, task: Task) -> None:
    # A cancel stands, unless the merge that it came too late for is already in the user's files.
    if tasks.get(connection, task.handle).state == TaskState.RUNNING or task.merged:
        tasks.save(connection, task)


class Course:
    """A cluster's worker has its own `_plan` and `_launch`, and shares the rest."""

    def __init__(self, router: Router, task: Task, submission: Submission) -> None:
        self._router = router
        self._store = router.store
        self._task = task
        self._submission = submission

    async def run(self) -> None:
        task = self._task
        if not task.executions:
            plan = await self._plan()
            if await self._awaits_quota(plan):
                return
            for each in race.heats(plan, self._store) if self._submission.race else [plan]:
                await self._launch(each)
                task.executions.append(each.execution_id)
        if self._submission.race:
            execution = await race.winner(self._router, task)
        else:
            execution = await self._router.wait(task.executions[0], math.inf)
        task.branch = execution.branch if task.writes else None
        await self._follow_up(execution)

    async def _launch(self, plan: Plan) -> None:
        await self._router.launch(plan, along=partial(self._attach, execution_id=plan.execution_id))

    def _attach(self, connection: Connection, execution_id: str) -> None:
        """With the execution's own insert, so that a cancel or a crash never misses it."""
        if not tasks.change(
            connection, self._task.handle, [TaskState.RUNNING], lambda t: t.executions.append(execution_id)
        ):
            raise AthenaError("The task was cancelled.")

    async def _plan(self) -> Plan:
        task, store = self._task, self._store
        earlier = await self._router.get(task.previous) if task.previous else None
        request = submissions.as_request(self._submission)
        plan = await make_plan(request, task.origin, load_config(), store, earlier, Path(task.started_in))
        needed = [await store.read(tasks.get, handle) for handle in task.depends_on]
        site = plan.worktree
        if task.repository and plan.folder and not site:
            here = (each for each in needed if each.repository == task.repository and not each.merged)
            branches = tuple(each.branch for each in here if each.branch)
            site = new_site(store, task.handle, Path(task.repository), plan.folder, branches)
        results = "\n\n".join([await self._result_of(each) for each in needed])
        return replace(plan, task_handle=task.handle, worktree=site, background=results, depth=task.depth)

    async def _result_of(self, task: Task) -> str:
        return briefing(task, (await self._router.get(task.executions[0])).output if task.executions else "")

    async def _follow_up(self, execution: Execution) -> None:
        task, verdict = self._task, execution.verification and execution.verification.verdict
        if execution.state == State.INTERRUPTED:
            task.interruptions += bool(execution.attempts)
            await self._again(execution, "It was interrupted.")
        elif execution.failure == Failure.QUOTA and await self._awaits_quota(await self._plan()):
            await self._again(execution, "It ran out of quota.")
        elif execution.state == State.TERMINATION_UNCONFIRMED:
            self._hold("Its processes could not be confirmed dead.")
        elif execution.state == State.COMPLETED and self._submission.merge and task.branch and not task.merged:
            await self._merge(execution)
        elif verdict == "escalate" or (verdict and self._submission.merge and task.branch and not task.merged):
            self._hold(f"The verdict is {verdict}.")
        else:
            ends = {State.COMPLETED: TaskState.COMPLETED, State.CANCELLED: TaskState.CANCELLED}
            task.state = ends.get(execution.state, TaskState.FAILED)

    async def _again(self, execution: Execution, why: str) -> None:
        """Queue it again. If an agent may have done something, that needs Aegis."""
        task = self._task
        if execution.changed_files or (execution.attempts and execution.failure != Failure.QUOTA):
            async with reopened(self._store, execution) as run:
                decision = await run.ask(aegis.Rerun(execution.profile, task.interruptions))
            if not decision.allowed:
                return self._hold(f"{why} {decision.detail}")
        task.state, task.previous, task.executions = TaskState.QUEUED, execution.execution_id, []
        return None

    async def _awaits_quota(self, plan: Plan) -> bool:
        able = [provider for provider in plan.providers if usable(provider, plan.request.profile)]
        cooldowns = [await cooling(self._store, provider) for provider in able]
        spent = [f"{each.provider}:{each.model}" for each in cooldowns if each and each.failure == Failure.QUOTA]
        if not (all(cooldowns) and spent) or self._task.quota_waits >= _MOST_QUOTA_WAITS:
            return False
        self._task.state, self._task.awaiting_quota = TaskState.QUEUED, spent
        self._task.quota_waits += 1
        return True

    async def _merge(self, execution: Execution) -> None:
        request = submissions.as_request(self._submission)
        async with reopened(self._store, execution, request, self._task.origin) as run:
            await merge(run, "caller", on_merged=self._merged)
        self._task.state = TaskState.COMPLETED

    async def _merged(self) -> None:
        self._task.merged = True
        await self._store.write(_settle, self._task)

    def _hold(self, reason: str) -> None:
        self._task.state, self._task.reason = TaskState.AWAITING_HUMAN_REVIEW, reason
