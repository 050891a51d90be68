"""Takes an execution from a worker's registry to a submitter's, where the usual tools can then read it."""

import re
from contextlib import suppress
from pathlib import Path

import anyio
from sqlalchemy import Connection

from athena.cluster.branches import plant
from athena.cluster.records import RemoteTask, Report
from athena.cluster.remote import Remote, listed
from athena.cluster.source import remotes_of
from athena.config import ClusterSettings, load_config_or_defaults
from athena.model.errors import AthenaError
from athena.model.execution import Execution, WorktreeSite
from athena.process.custody import Custody
from athena.registry import executions
from athena.registry.files import open_private
from athena.registry.store import Store
from athena.router.site import new_site
from athena.workspace.repository import Repository

_FETCH_S = 15
_PAGE_BYTES = {"output": 1_000_000, "diff": 300_000, "log": 100_000}


def packed(execution: Execution, task: RemoteTask) -> Execution:
    """In the submitter's terms, and without what means something only on this machine."""
    site = execution.worktree if task.writes else None
    attempts = [each.model_copy(update={"ran": [], "session": None}) for each in execution.attempts]
    changes = {
        "working_directory": task.folder or execution.working_directory,
        "worktree": site and site.model_copy(update={"branch": task.own_branch}),
        "attempts": attempts,
    }
    return execution.model_copy(update=changes)


def pages(store: Store, execution: Execution, task: RemoteTask) -> dict[str, str]:
    """They were redacted when they were written."""
    found = {}
    for name, limit in _PAGE_BYTES.items():
        with suppress(FileNotFoundError), (store.files_of(execution.execution_id) / name).open("rb") as file:
            found[name] = file.read(limit).decode(errors="replace")
            if file.read(1):
                found[name] += f"\n[The rest is on {task.worker}, with {execution.execution_id}.]\n"
    return found


def is_adopted(store: Store, execution_id: str) -> bool:
    """The record alone would not tell, since a worker may share this state folder."""
    return (store.files_of(execution_id) / "adopted").exists()


async def adopt(store: Store, settings: ClusterSettings, report: Report, task: RemoteTask) -> None:
    execution = report.execution
    if not (execution and execution.state.ended and re.fullmatch(r"ex_\w+", execution.execution_id)):
        raise AthenaError(f"The report of {task.handle} is not one of Athena's.")
    execution.worktree, execution.merge = execution.worktree and _site(store, task), None
    execution.notes.append(f"It ran on {task.worker}.")
    try:
        await fetch_branch(store, settings, task)
    except AthenaError as error:
        execution.notes.append(load_config_or_defaults().redactor.text(f"Its branch was not fetched. {error}"))
    folder = store.private("executions", execution.execution_id)
    for name in _PAGE_BYTES.keys() & report.pages.keys():
        if not (folder / name).exists():
            with open_private(folder / name) as file:
                file.write(report.pages[name].encode())
    await store.write(_put, execution)
    (folder / "adopted").touch(0o600)


async def fetch_branch(store: Store, settings: ClusterSettings, task: RemoteTask) -> None:
    """Put the task's branch in the submitter's repository, where a task on one machine would have left it."""
    if not (task.branch and task.source and task.works and (site := _site(store, task))):
        return
    repository = await Repository.find(site.root, store.folder, Custody()) if site.root.is_dir() else None
    remotes = await remotes_of(repository, settings) if repository and repository.root == site.root else {}
    url = listed(settings, task.source.url)
    if not (repository and url and url in remotes.values()):
        raise AthenaError(f"{site.root} is no checkout of {task.source.url} here. Fetch {task.own_branch} with git.")
    *needed, own = task.works
    having = filter(None, [await repository.resolve("HEAD")])
    with anyio.move_on_after(_FETCH_S) as fetching:
        await Remote(url, store, repository.shared).fetch([work.end for work in task.works], list(having))
    if fetching.cancelled_caught:
        raise AthenaError(f"{url} took over {_FETCH_S} s. Fetch {task.own_branch} with git, then try again.")
    await plant(repository, site, own.start, own.end, needed)


def _site(store: Store, task: RemoteTask) -> WorktreeSite | None:
    if not (task.repository and task.source):
        return None
    return new_site(store, task.handle, Path(task.repository), Path(task.repository, task.source.inside))


def _put(connection: Connection, execution: Execution) -> None:
    known = executions.find(connection, execution.execution_id)
    (executions.save if known else executions.add)(connection, execution)
