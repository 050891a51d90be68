"""The task queue."""

import itertools
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from statistics import median

import psutil

from harness.bench.measure import Figure, completed, interleaved, milliseconds
from harness.bench.peers import stand_in, succeed
from harness.wire import Wire
from harness.world import World, scratch_world

_keys = map(str, itertools.count())


def parallel() -> Iterator[Figure]:
    for place in ("folders of their own", "worktrees"):
        with scratch_world(max_concurrent=8) as world:
            stand_in(world, "agent", "sleep 2; date > done; echo ok")
            stand_in(world, "quick", "echo ok")
            world.write({f"{number}/README": "Hello" for number in range(16)}, commit=place == "worktrees")
            server = world.server()
            _finish(server, [_submit(world, server, "quick")])
            (took,) = interleaved(3, partial(_sixteen, world, server))
            yield Figure(f"16 tasks of 2 s, 8 at once, in {place}", took, 4000, "the ideal", "ms", 1.25)


def latency() -> Iterator[Figure]:
    with scratch_world(sandbox="off") as world:
        stand_in(world, "agent", f"touch {world.root}/began; echo ok")
        start_up = median(milliseconds(lambda: world.server().ask("tools/list")) for _ in range(3))
        server, delays = world.server(), []
        for _ in range(31):
            submitted = time.time()
            _finish(server, [_submit(world, server, "agent", profile="research")])
            delays.append(((world.root / "began").stat().st_mtime - submitted) * 1000)
        yield Figure("From `submit_task` to a running agent", median(delays), start_up, "a server's start", "ms", 0.05)
        (worker,) = world.workers()
        time.sleep(0.5)
        yield Figure("An idle worker", psutil.Process(worker.pid).cpu_percent(6), 100, "one core", "%", 0.01)


def history() -> Iterator[Figure]:
    with scratch_world() as few, scratch_world() as many:
        servers = [_with_history(few, 100), _with_history(many, 100_000)]
        submits = (partial(_submit, world, server, "agent") for world, server in zip((few, many), servers, strict=True))
        calls: dict[str, list[Callable[[], object]]] = {
            "`list_executions`": [partial(succeed, server, "list_executions") for server in servers],
            "`submit_task`": list(submits),
            "`get_task` as a list": [partial(succeed, server, "get_task") for server in servers],
        }
        for name, actions in calls.items():
            small, large = interleaved(51, *actions)
            yield Figure(f"{name} with 100,000 rows", large, small, "with 100", "ms", 1.5)


def _submit(world: World, server: Wire, agent: str, **more: object) -> str:
    return str(server.call("submit_task", **world.work(agent, idempotency_key=next(_keys), **more))["task_handle"])


def _finish(server: Wire, handles: list[str]) -> None:
    for handle in handles:
        completed(server.call("get_task", task_handle=handle))


def _sixteen(world: World, server: Wire) -> None:
    _finish(server, [_submit(world, server, "agent", working_directory=str(world.project / str(n))) for n in range(16)])


def _with_history(world: World, rows: int) -> Wire:
    """A paused queue, whose one real task and execution are copied under new names."""
    stand_in(world, "agent", "echo ok")
    _finish(server := world.server(), [_submit(world, server, "agent")])
    world.cli("stop").check_returncode()
    numbers = f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {rows})"
    with closing(sqlite3.connect(world.state / "athena.db")) as database, database:
        database.execute(
            f"{numbers} INSERT INTO executions (id, state, folder, record) "
            "SELECT 'ex_' || n, state, folder, record FROM numbers, executions WHERE seq = 1"
        )
        database.execute(
            f"{numbers} INSERT INTO tasks (handle, state, priority, queue, idempotency_key, request_hash, record) "
            "SELECT 'task_' || n, state, priority, queue, 'old' || n, '', record FROM numbers, tasks WHERE seq = 1"
        )
    return server
