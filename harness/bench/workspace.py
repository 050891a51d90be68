"""Checkpoints and verification in a repository of 20,000 files."""

import asyncio
import random
import subprocess
import sys
from collections.abc import Iterator

from athena.process.custody import Custody
from athena.workspace.checkpoint import Checkpoints
from harness.bench.measure import Figure, completed, interleaved, milliseconds
from harness.bench.peers import stand_in
from harness.world import World, scratch_world

_SUITE = "import time, unittest\n\nclass Test(unittest.TestCase):\n    def test_slowly(self):\n        time.sleep(3)\n"


def many_files(world: World, count: int = 20_000) -> None:
    chance = random.Random(1)
    lines = [f"value_{chance.getrandbits(40):x} = {chance.random()}\n" for _ in range(5000)]
    files = {f"src/part_{n // 100}/file_{n}.py": "".join(chance.choices(lines, k=80)) for n in range(count)}
    world.write(files | {"test_suite.py": _SUITE}, commit=True)


def workspace() -> Iterator[Figure]:
    with scratch_world() as world, asyncio.Runner() as runner:
        many_files(world)
        world.state.mkdir()

        async def checkpoint() -> None:
            await (await Checkpoints.open(world.project, world.state, Custody())).take()

        first = milliseconds(lambda: runner.run(checkpoint()))
        ours, status = interleaved(31, lambda: runner.run(checkpoint()), lambda: world.git("status"))
        yield Figure("A repeat checkpoint of 20,000 files", ours, status, "`git status`", "ms", 1.5)
        yield Figure("The first checkpoint of them", first, status, "`git status`", "ms")

        stand_in(world, "agent", "echo 'x = 1' >> src/part_0/file_0.py; echo 'I changed file_0.py. All tests pass.'")
        server, work = world.server(), world.work("agent", verification={"commands": ["python -m unittest"]})
        suite = [sys.executable, "-m", "unittest"]
        ours, alone = interleaved(
            5,
            lambda: completed(server.call("run_combo", **work)),
            lambda: subprocess.run(suite, cwd=world.project, env=world.env, check=True, capture_output=True),
        )
        yield Figure("A whole verified run there, with a 3 s suite", ours, alone, "the suite alone", "ms", 1.1)
