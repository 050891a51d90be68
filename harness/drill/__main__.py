"""Runs the drill, and prints a PASS or FAIL line for each invariant."""

import argparse
import os
import random
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from statistics import median
from threading import Event

from harness.drill.faults import DISK, FAULTS, Faults
from harness.drill.load import AGENT, FOLDERS, Client
from harness.world import World, scratch_world, until

_SERVERS = 3
_OPEN = ("queued", "running", "verifying")
_OWN_MOUNTS = "ATHENA_DRILL_HAS_OWN_MOUNTS"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m harness.drill", description=__doc__)
    parser.add_argument("--executions", type=int, default=300)
    parser.add_argument("--tasks", type=int, default=30)
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=list(FAULTS), help="disk needs Linux")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if "disk" in options.faults and _OWN_MOUNTS not in os.environ:
        # A disk that can be filled, and that nothing outside the drill sees.
        command = ["unshare", "--map-root-user", "--mount", sys.executable, "-m", "harness.drill", *sys.argv[1:]]
        return subprocess.run(command, env=os.environ | {_OWN_MOUNTS: "1"}).returncode
    # The agents keep their evidence outside their folders, which a sandbox would forbid.
    with scratch_world(sandbox="off") as world:
        _set_up(world, own_disk="disk" in options.faults)
        results = _check(world, _storm(world, options))
    for passed, line in results:
        print("PASS" if passed else "FAIL", line)
    return 0 if all(passed for passed, _ in results) else 1


def _set_up(world: World, *, own_disk: bool) -> None:
    for folder in (world.state, world.root / "evidence", *(world.project / f"folder-{n}" for n in range(FOLDERS))):
        folder.mkdir()
    if own_disk:
        subprocess.run(["mount", "-t", "tmpfs", "-o", DISK, "tmpfs", world.state], check=True)
    world.agent("agent", AGENT, env={"EVIDENCE": str(world.root / "evidence")})
    world.write({"repository/README": "Tasks work here."})
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Begin"]):
        world.git("-C", "repository", *command)
    world.cli("list")


def _storm(world: World, options: argparse.Namespace) -> list[Client]:
    clients = [Client(world, number, random.Random(f"{options.seed}/{number}")) for number in range(_SERVERS)]
    faults, over, began = Faults(world, clients, random.Random(options.seed)), Event(), time.monotonic()

    def play(client: Client) -> None:
        client.play(*(len(range(client.number, total, _SERVERS)) for total in (options.executions, options.tasks)))
        for handle in client.tasks.values():
            until(lambda: client.call("get_task", task_handle=handle).get("state") not in _OPEN, 600)  # noqa: B023

    with ThreadPoolExecutor(_SERVERS + 1) as threads:
        raging = threads.submit(faults.rage, options.faults, over)
        try:
            list(threads.map(play, clients))
        finally:
            over.set()
        raging.result()
    print(f"{time.monotonic() - began:.0f} s, with these faults: {dict(faults.count)}")
    return clients


def _check(world: World, clients: list[Client]) -> list[tuple[bool, str]]:
    judge = Client(world, _SERVERS, random.Random())
    names = [name for client in clients for name in client.executions]
    handles = [handle for client in clients for handle in client.tasks.values()]
    states = Counter(judge.call("get_execution", execution_id=name).get("state", "lost") for name in names)
    fates = Counter(judge.call("get_task", task_handle=handle).get("state", "lost") for handle in handles)
    with suppress(TimeoutError):
        until(lambda: judge.call("list_executions") and not (world.survivors() or _leases(world)), 10)
    overlaps = world.root / "evidence" / "overlaps"
    overlapping = overlaps.read_text().split() if overlaps.exists() else []
    return [
        (states.keys().isdisjoint(("lost", *_OPEN)), f"{len(names)} executions are recorded and ended: {dict(states)}"),
        (fates.keys().isdisjoint(("lost", *_OPEN)), f"{len(handles)} tasks are recorded and at rest: {dict(fates)}"),
        (not overlapping, f"{len(overlapping)} overlapping writers or tasks {overlapping[:5] or ''}"),
        (not world.survivors(), f"{len(world.survivors())} orphans"),
        (not _leases(world), f"{_leases(world)} leases left"),
        *_flat(clients[0].samples),
    ]


def _leases(world: World) -> int:
    with closing(sqlite3.connect(world.state / "athena.db")) as database:
        return int(database.execute("SELECT count(*) FROM leases").fetchone()[0])


def _flat(samples: list[tuple[int, int]]) -> list[tuple[bool, str]]:
    quarter = max(1, len(samples) // 4)
    (memory, files), (memory_later, files_later) = (
        [median(column) for column in zip(*part, strict=True)]
        for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    return [
        (
            memory_later <= 1.15 * memory,
            f"one server's memory: {memory / 1e6:.0f} MB, later {memory_later / 1e6:.0f} MB",
        ),
        (files_later <= files + 12, f"its descriptors: {files:.0f}, later {files_later:.0f}"),
    ]


sys.exit(main())
