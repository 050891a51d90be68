"""What each dashboard page costs with a long history, against a short one."""

import http.client
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import anyio
from sqlalchemy import Connection

from athena.model.execution import Attempt, Execution, State
from athena.model.task import Task, TaskState
from athena.registry import executions, outcomes, tasks
from athena.registry.store import Store
from harness.bench.measure import Figure

_PAGES = {
    "now": "",
    "executions": "executions",
    "executions, filtered and paged": "executions?state=completed&before=90",
    "execution": "executions/ex_50",
    "log": "executions/ex_50/log",
    "tasks": "tasks",
    "task": "tasks/task_50",
    "providers": "providers",
    "configuration": "configuration",
}
_AFTER_AN_ATTEMPT = "providers, as an attempt ends"
_MONTH_S = 30 * 86400


def pages() -> Iterator[Figure]:
    for page, (short, long) in _timings(100_000, 100, 100).items():
        yield Figure(f"Dashboard, {page}, with 100,000 executions", long * 1000, short * 1000, "with 100", "ms", 1.5)


def _timings(many: int, few: int, rounds: int) -> dict[str, tuple[float, float]]:
    """Median seconds with `few` and with `many`. The two dashboards take turns, so that noise hits both."""
    samples: dict[tuple[str, int], list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        homes = {count: Path(scratch, str(count)) for count in (few, many)}
        for count, home in homes.items():
            anyio.run(_seed, home, range(count))
        timers = {count: stack.enter_context(_dashboard(home)) for count, home in homes.items()}
        for turn in range(rounds):
            for count, timed in timers.items():
                anyio.run(_seed, homes[count], range(many + turn, many + turn + 1))
                for page, path in {_AFTER_AN_ATTEMPT: "providers", **_PAGES}.items():
                    samples[page, count].append(timed(path))
    return {page: (median(samples[page, few]), median(samples[page, many])) for page, _ in samples}


async def _seed(home: Path, numbers: range) -> None:
    """Each execution has an outcome within the last month, and every second one a task."""

    def add(connection: Connection) -> None:
        for number in numbers:
            at, name = time.time() - _MONTH_S * (numbers.stop - number) / len(numbers), f"ex_{number}"
            provider, state = ("claude", "codex")[number % 2], State.COMPLETED if number % 5 else State.FAILED
            execution = Execution(
                execution_id=name,
                state=state,
                profile="code_agent",
                prompt=f"Do job {number}.",
                working_directory="/project",
                created_at=at,
                provider=provider,
                attempts=[Attempt(provider=provider, state=state)],
            )
            executions.add(connection, execution)
            outcomes.keep(connection, outcomes.Outcome(at, provider, "", None, "pass", False, False, 60, 0.1))
            if number % 2 == 0:
                tasks.add(connection, _task(f"task_{number}", execution), name, "")

    with closing(Store(home / "state")) as store:
        await store.write(add)


def _task(handle: str, execution: Execution) -> Task:
    return Task(
        handle=handle,
        state=TaskState(execution.state),
        queue="bench",
        origin="caller",
        started_in="/",
        created_at=execution.created_at,
        title=execution.prompt,
        folder=execution.working_directory,
        writes=True,
        executions=[execution.execution_id],
    )


@contextmanager
def _dashboard(home: Path) -> Iterator[Callable[[str], float]]:
    """A function that times one page of a running dashboard."""
    (config := home / "config.toml").write_text("[discovery]\nsearch_paths = []\n")
    env = {"HOME": str(home), "PATH": str(home), "ATHENA_CONFIG": str(config), "ATHENA_STATE_DIR": str(home / "state")}
    command = [str(Path(sys.executable).with_name("athena")), "dashboard"]
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True))
        stack.callback(process.terminate)
        assert process.stdout
        link = urlsplit(process.stdout.readline().split()[-1])
        connection = stack.enter_context(closing(http.client.HTTPConnection(link.netloc)))
        connection.request("GET", f"{link.path}?{link.query}")
        (login := connection.getresponse()).read()

        def timed(path: str) -> float:
            began = time.perf_counter()
            cookie = {"Cookie": login.headers["Set-Cookie"].partition(";")[0]}
            connection.request("GET", login.headers["Location"] + path, headers=cookie)
            (response := connection.getresponse()).read()
            assert response.status == 200, f"{path} answered {response.status}"
            return time.perf_counter() - began

        yield timed
