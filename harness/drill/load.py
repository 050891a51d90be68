"""The clients of the drill, and the agent that they call."""

import random
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from harness.wire import Wire
from harness.world import World

FOLDERS = 6

# The agent and all its children hold a lock that is named in the prompt. If it is taken, Athena let two overlap.
AGENT = """
    import fcntl
    kind, name = prompt.partition("JOB ")[2].split()[:2]
    lock = open(Path(os.environ["EVIDENCE"], name), "a")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        open(Path(os.environ["EVIDENCE"], "overlaps"), "a").write(name + "\\n")
    if kind in ("hostile", "stuck"):
        os.set_inheritable(lock.fileno(), True)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if os.fork() == 0:
            os.setsid()
            if os.fork() == 0:
                os.execve("/bin/sh", ["sh", "-c", "sleep 600; :", sys.argv[1]], {})
            os._exit(0)
    Path("work").write_text(str(time.time()))
    for _ in range(20 if kind == "flood" else 0):
        os.write(1, b"0123456789" * 99_999 + b"\\n")
    time.sleep({"stuck": 600, "slow": 0.3}.get(kind, 0))
    sys.exit("It broke.") if kind == "crash" else print("Done.")
"""
_KINDS = {"quick": 70, "slow": 10, "hostile": 8, "crash": 7, "stuck": 3, "flood": 2}
_IN_FLIGHT = 4


@dataclass
class Client:
    """Starts its server again whenever that is killed, and remembers what a server has acknowledged."""

    world: World
    number: int
    chance: random.Random
    server: Wire | None = None
    executions: list[str] = field(default_factory=list)
    tasks: dict[str, str] = field(default_factory=dict)
    samples: list[tuple[int, int]] = field(default_factory=list)
    """Its server's resident bytes and open descriptors, after each job."""

    def play(self, executions: int, tasks: int) -> None:
        jobs = [self._run] * executions + [self._submit] * tasks
        self.chance.shuffle(jobs)
        waiting: deque[str] = deque()
        for job in jobs:
            waiting += job()
            if len(waiting) > _IN_FLIGHT:
                tool = "cancel_execution" if self.chance.random() < 0.15 else "get_execution"
                self.call(tool, execution_id=waiting.popleft())
            with suppress(psutil.Error):
                process = psutil.Process(self.server.process.pid if self.server else None)
                self.samples.append((process.memory_info().rss, process.num_fds()))

    def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        while True:
            try:
                self.server = self.server or self.world.server()
                return self.server.call(tool, **arguments)
            except (ConnectionError, ValueError):  # Killed before, or in the middle of, its reply.
                self.server = None

    def _run(self) -> list[str]:
        (kind,) = self.chance.choices(list(_KINDS), list(_KINDS.values()))
        folder = f"folder-{self.chance.randrange(FOLDERS)}"
        work = self._work(f"{kind} {folder}", self.world.project / folder, f"run-{len(self.executions)}")
        self.executions.append(self._insist("run_combo", "execution_id", work | {"wait_s": 0, "attempt_timeout_s": 1}))
        return self.executions[-1:]

    def _submit(self) -> list[str]:
        key = f"task-{self.number}-{len(self.tasks)}"
        work = self._work(f"{self.chance.choice(['slow', 'hostile'])} {key}", self.world.project / "repository", key)
        self.tasks[key] = self._insist("submit_task", "task_handle", work | {"priority": self.chance.randrange(10)})
        return []

    def _work(self, prompt: str, folder: Path, key: str) -> dict[str, Any]:
        key = f"{self.number}-{key}"
        return self.world.work(
            "agent", "agent", prompt=f"JOB {prompt}", working_directory=str(folder), idempotency_key=key
        )

    def _insist(self, tool: str, name: str, arguments: dict[str, Any]) -> str:
        """A full disk or a missing folder is refused, and passes. The key makes asking again safe."""
        for _ in range(300):
            if name in (reply := self.call(tool, **arguments)):
                return str(reply[name])
            time.sleep(0.1)
        raise RuntimeError(reply)
