"""Turns a submission into a task, or refuses it with the cause while the caller is still there to read it."""

import time
from pathlib import Path

import aegis
from athena.config import Config
from athena.model.errors import AthenaError, UsageError
from athena.model.ids import new_id
from athena.model.task import HANDLE_PREFIX, Submission, Task, TaskState
from athena.registry import audit, tasks
from athena.registry.store import Store
from athena.router.audit import entries
from athena.router.plan import Plan
from athena.router.site import no_repository, repository_root


async def draft(store: Store, submission: Submission, plan: Plan, queue: str) -> Task:
    handle = new_id(HANDLE_PREFIX)
    await admit(store, plan, handle)
    needed = [await store.read(tasks.get, each.lower()) for each in dict.fromkeys(submission.depends_on)]
    repository = await _repository(store, submission, plan, needed)
    return new_task(handle, submission, plan, queue, repository)


async def admit(store: Store, plan: Plan, handle: str) -> None:
    for question in plan.questions():
        if (decision := aegis.evaluate(question)).outcome == "deny":
            await record_decision(store, plan.config, handle, question, decision)
            raise AthenaError(decision.detail)


async def record_decision(
    store: Store, config: Config, handle: str, question: aegis.Question, decision: aegis.Decision
) -> None:
    facts = {"question": type(question).__name__, **vars(decision)}
    await store.write(audit.add, entries(config, "decision", handle, None, **facts))


def new_task(handle: str, submission: Submission, plan: Plan, queue: str, repository: Path | None) -> Task:
    return Task(
        handle=handle,
        state=TaskState.QUEUED,
        queue=queue,
        origin=plan.origin,
        depth=plan.depth,
        started_in=str(plan.places.started_in),
        created_at=time.time(),
        title=" ".join(plan.config.redactor.text(submission.prompt[:10_000]).split())[:100],
        folder=plan.folder and str(plan.folder),
        writes=submission.access.writes,
        repository=repository and str(repository),
        priority=submission.priority,
        depends_on=list(dict.fromkeys(each.lower() for each in submission.depends_on)),
        write_set=list(submission.write_set),
    )


async def _repository(store: Store, submission: Submission, plan: Plan, needed: list[Task]) -> Path | None:
    """The repository to make the task's worktree from, if it gets one."""
    writes = submission.access.writes
    required = "merge" if submission.merge else "race" if submission.race and writes else None
    if required and (submission.isolation == "in_place" or not writes):
        raise UsageError(f"{required} needs a profile that writes, and a worktree. Leave out isolation.")
    # A reader needs one only to see what its dependencies did on their branches.
    wanted = writes or any(each.repository for each in needed)
    if plan.folder is None or submission.isolation == "in_place" or not wanted:
        return None
    root = await repository_root(store, plan.folder)
    if required or submission.isolation == "worktree":
        if root is None:
            raise no_repository(required or "isolation", plan.folder)
        return root
    # A folder may lie in a repository that is no place for an agent, such as a home folder kept in git.
    acceptable = root and aegis.evaluate(aegis.Start("code_agent", root, plan.places, plan.origin)).allowed
    return root if acceptable else None
