"""Tasks on several machines, each of which is a folder here."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from harness.agents import executable
from harness.bench.measure import Figure, completed, milliseconds
from harness.bench.peers import stand_in
from harness.wire import Wire
from harness.world import BIN, World, scratch_world, until

_TASKS, _SLOTS, _SLEEP_S = 24, 2, 5


class Temporal:
    """A development server on loopback, which keeps its state and its port over a restart."""

    def __init__(self, folder: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self._folder = folder
        self.start()

    def start(self) -> None:
        options = ["--headless", "--ip", "127.0.0.1", "--port", str(self.port), "--db-filename", "temporal.db"]
        for side in ("Read", "Write"):  # Priorities hold only within a partition.
            options += ["--dynamic-config-value", f"matching.numTaskqueue{side}Partitions=1"]
        argv, quiet = [str(executable("temporal")), "server", "start-dev", *options], subprocess.DEVNULL
        self._process = subprocess.Popen(argv, cwd=self._folder, env=self._env, stdout=quiet, stderr=quiet)
        until(lambda: self.cli("workflow", "count").returncode == 0, 60)

    def cli(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        argv = [str(executable("temporal")), *arguments, "--address", f"127.0.0.1:{self.port}"]
        return subprocess.run(argv, env=self._env, capture_output=True, text=True)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    @property
    def _env(self) -> dict[str, str]:
        return {"HOME": str(self._folder)}


class Cluster:
    """A submitter, whose project is pushed to a bare repository, and the machines that work for it."""

    def __init__(self, submitter: World, port: int, **settings: Any) -> None:
        self.submitter = submitter
        self.remote = submitter.root / "remote.git"
        self.settings = {"address": f"127.0.0.1:{port}", "repositories": [str(self.remote)], **settings}
        self._stack = ExitStack()
        submitter.configure(cluster=self.settings)
        submitter.write({"README": "Hello\n"}, commit=True)
        submitter.git("init", "-q", "--bare", str(self.remote))
        submitter.git("remote", "add", "origin", str(self.remote))
        submitter.git("push", "-q", "origin", "main")

    def machine(self, **policy: Any) -> World:
        machine = self._stack.enter_context(scratch_world(**policy))
        machine.configure(cluster=self.settings)
        return machine

    def start_worker(self, machine: World) -> subprocess.Popen[bytes]:
        """Returns once it is ready."""
        with (log := machine.root / "worker.log").open("wb") as output:
            worker = subprocess.Popen([BIN / "athena", "worker"], env=machine.env, cwd=machine.home, stderr=output)
        self._stack.callback(_stop, worker)
        until(lambda: "Ready" in log.read_text() or worker.poll() is not None, 60)
        if worker.poll() is not None:
            raise RuntimeError(log.read_text())
        return worker

    def close(self) -> None:
        self._stack.close()


def throughput() -> Iterator[Figure]:
    with scratch_world() as world, closing(Temporal(world.root)) as temporal:
        one, three = (_time(temporal, workers) for workers in (1, 3))
    work = f"{_TASKS} tasks of {_SLEEP_S} s on three workers with {_SLOTS} slots each"
    yield Figure(work, three / 1000, one / 1000, "on one", "s", 0.4)


def _time(temporal: Temporal, workers: int) -> float:
    with _cluster(temporal, workers) as cluster:
        server = cluster.submitter.server()
        return milliseconds(lambda: _finish(server, [_submit(cluster, server, number) for number in range(_TASKS)]))


@contextmanager
def _cluster(temporal: Temporal, workers: int) -> Iterator[Cluster]:
    with scratch_world() as world, closing(Cluster(world, temporal.port, queue=f"of-{workers}")) as cluster:
        for _ in range(workers):
            stand_in(
                machine := cluster.machine(max_concurrent=_SLOTS), "agent", f"sleep {_SLEEP_S}; date >done; echo ok"
            )
            cluster.start_worker(machine)
        yield cluster


def _submit(cluster: Cluster, server: Wire, number: int) -> str:
    work = cluster.submitter.work("agent", idempotency_key=str(number))
    return str(server.call("submit_task", **work)["task_handle"])


def _finish(server: Wire, handles: list[str]) -> None:
    for handle in handles:
        completed(server.call("get_task", task_handle=handle))


def _stop(worker: subprocess.Popen[bytes]) -> None:
    worker.terminate()
    with suppress(subprocess.TimeoutExpired):
        worker.wait(10)
    worker.kill()
    worker.wait()
