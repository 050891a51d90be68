"""athena task, worker, stop and clean."""

import math
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import anyio
import click

from athena.cli.options import as_arguments, work_options
from athena.cli.render import print_task
from athena.cli.session import with_router
from athena.cli.terminal import json_option, print_json, print_table
from athena.config import load_config, load_config_or_defaults
from athena.model.errors import AthenaError, one_line
from athena.model.replies import compact, task_entry
from athena.model.task import Submission, TaskState, TaskView
from athena.registry.files import open_private
from athena.router.approval import require_a_person
from athena.router.router import Router
from athena.tasks import stop as stopping
from athena.tasks.context import Context
from athena.tasks.desk import Desk
from athena.tasks.housekeeping import keep_house, tidy
from athena.tasks.worker import Worker
from athena.tasks.workers import lock_path, try_lock

_COLUMNS = ("task_handle", "state", "priority", "branch", "created_at", "prompt")
_BLOCKED = 'Tasks and the bridge stay blocked until "athena stop --resume".'


def desk(router: Router) -> Desk:
    if settings := load_config_or_defaults().cluster:
        from athena.cluster.desk import ClusterDesk

        return ClusterDesk(router, settings)
    return Desk(router)


@click.group("task")
def task() -> None:
    """Submit and manage durable tasks."""


@task.command("submit")
@work_options
@click.option("--priority", type=int, help="0-9, 9 first.  [default: 5]")
@click.option("--depends-on", multiple=True, metavar="HANDLE", help="Start from that task's result. Repeatable.")
@click.option("--merge", is_flag=True, help="Apply the work to your files if it is verified.")
@click.option("--race", is_flag=True, help="Run the providers at once; the first to be verified wins.")
@json_option
@with_router
async def submit(router: Router, /, as_json: bool, **options: Any) -> None:
    """Queue PROMPT, and return at once. "-" reads the prompt from stdin."""
    options["idempotency_key"] = options["idempotency_key"] or secrets.token_hex(16)
    view, created = await desk(router).submit(Submission.parse(as_arguments(options)), "person")
    print_task(view, as_json=as_json, created=created)


@task.command("list")
@click.option("-n", "--limit", type=click.IntRange(1, 100_000), default=20, show_default=True)
@click.option("--open", "only_open", is_flag=True, help="Only those that have not ended.")
@json_option
@with_router
async def list_(router: Router, /, limit: int, only_open: bool, as_json: bool) -> None:
    """List tasks, newest first."""
    entries = [task_entry(each) for each in await desk(router).newest(limit, only_open=only_open)]
    if as_json:
        print_json({"tasks": entries})
    elif entries:
        print_table(_COLUMNS, ([entry.get(column) for column in _COLUMNS] for entry in entries))
    else:
        click.echo("No tasks.")


@task.command("wait")
@click.argument("handle")
@click.option("--timeout", type=click.FloatRange(0), default=math.inf, metavar="SECONDS")
@json_option
@with_router
async def wait(router: Router, /, handle: str, timeout: float, as_json: bool) -> int:
    """Wait for a task. Exits 0 if it is completed, 3 if it awaits a person, and 1 otherwise."""
    view = await desk(router).wait(handle, timeout)
    print_task(view, as_json=as_json)
    return {TaskState.COMPLETED: 0, TaskState.AWAITING_HUMAN_REVIEW: 3}.get(view.state, 1)


def _on_one_task(name: str, action: Callable[[Desk, str], Awaitable[TaskView]], description: str) -> None:
    @task.command(name, help=description)
    @click.argument("handle")
    @json_option
    @with_router
    async def command(router: Router, /, handle: str, as_json: bool) -> None:
        print_task(await action(desk(router), handle), as_json=as_json)


_on_one_task("show", lambda at, handle: at.get(handle), "Show a task and its latest execution.")
_on_one_task(
    "accept", lambda at, handle: at.accept(handle), "Merge a task's work into your files, whatever its verdict."
)
_on_one_task(
    "retry", lambda at, handle: at.retry(handle), "Queue a task again, from where it left off, with your environment."
)
_on_one_task("discard", lambda at, handle: at.discard(handle), "Remove a task's worktree and branch. Its diff stays.")


@click.command("worker")
@with_router
async def worker(router: Router, /) -> None:
    """Carry out the cluster's tasks, or those submitted with this configuration and environment, until stopped."""
    config = load_config()
    if config.cluster:
        from athena.cluster.worker import QUEUE, ClusterWorker

        async with _serving(router, QUEUE) as lock:
            await ClusterWorker(router, config.cluster).serve(lock, _say_ready)
    else:
        async with _serving(router, queue := Context.here(config, router.store).queue) as lock:
            _say_ready()
            await Worker(router, queue, lock).serve(math.inf)


def _say_ready() -> None:
    click.echo("Ready for tasks. Ctrl-C stops.", err=True)


@asynccontextmanager
async def _serving(router: Router, queue: str) -> AsyncIterator[int]:
    """The queue's lock, held."""
    with open_private(lock_path(router.store, queue), "ab") as lock:
        if not try_lock(lock.fileno()):
            click.echo("Another worker has this queue. Waiting to take over.", err=True)
        while not try_lock(lock.fileno()):
            await anyio.sleep(0.1)
        try:
            async with anyio.create_task_group() as chores:
                chores.start_soon(keep_house, router.store)
                yield lock.fileno()
                chores.cancel_scope.cancel()
        except* AthenaError as errors:
            raise AthenaError(one_line(errors)) from None
        await router.close()


@click.command("stop")
@click.option("--resume", is_flag=True, help="Let tasks and the bridge go on.")
@json_option
@with_router
async def stop(router: Router, /, resume: bool, as_json: bool) -> None:
    """End every execution, job and worker now, and block tasks and the bridge."""
    if resume:
        require_a_person()
        await stopping.resume(router.store)
        print_json({"paused": False}) if as_json else click.echo("Tasks and the bridge go on.")
        return
    ended, alive = await stopping.stop_everything(router.store)
    if alive:
        raise AthenaError(f"Ended {len(ended)}, but these could not be confirmed dead: {', '.join(alive)}. {_BLOCKED}")
    if as_json:
        print_json(compact({"paused": True, "ended": ended}))
    else:
        click.echo(f"Ended {len(ended)}: {', '.join(ended)}." if ended else "Nothing was running.")
        click.echo(_BLOCKED)
    if load_config_or_defaults().cluster:
        click.echo('Tasks on other machines go on. "athena cancel" ends one.', err=True)


@click.command("clean")
@with_router
async def clean(router: Router, /) -> None:
    """Let go now of the logs, checkpoints and merged worktrees that are past [retention]."""
    click.echo(f"The files of {await tidy(router.store)} executions expired.")
