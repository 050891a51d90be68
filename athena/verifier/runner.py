"""Runs checks: each after Aegis allows it, in the project's own environment, and once."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import anyio

from aegis import Origin
from athena.process.child import CannotStartError, Child, Launch, start
from athena.process.environment import minimal_environment, prepended
from athena.process.output import Capped
from athena.verifier import results
from athena.verifier.bench import Bench
from athena.verifier.results import Result
from athena.verifier.shell import Command

_TOOL_FOLDERS = (".venv/bin", "venv/bin", "node_modules/.bin")
_KEPT_BYTES = 64 * 1024
# CI keeps runners out of watch mode, and stops them from writing the snapshots that they should compare with.
_DEFAULTS = {"CI": "true", "NO_COLOR": "1", "PYTHONDONTWRITEBYTECODE": "1", "npm_config_yes": "false"}


class _Ends:
    def __init__(self) -> None:
        self._head = bytearray()
        self._tail = bytearray()

    def write(self, data: bytes) -> None:
        room = _KEPT_BYTES - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-_KEPT_BYTES]

    def __str__(self) -> str:
        return (self._head + self._tail).decode(errors="replace")


class Transcript:
    """Both ends of each of a command's streams, redacted. They are kept apart so that neither buries the other."""

    def __init__(self) -> None:
        self.streams = (_Ends(), _Ends())

    def __str__(self) -> str:
        return "\n".join(map(str, self.streams)).strip()


class Runner:
    def __init__(self, bench: Bench, changed: Sequence[str]) -> None:
        self.bench = bench
        self.results: dict[Command, Result] = {}
        self._stale_bytecode = any(_has_stale_bytecode(bench.folder / path) for path in changed if path.endswith(".py"))

    async def run(self, command: Command, origin: Origin) -> Result:
        if command not in self.results:
            self.results[command] = await self.refusal(command, origin) or await self.finish(command)
        return self.results[command]

    async def refusal(self, command: Command, origin: Origin) -> Result | None:
        decision = await self.bench.permit(command.argv, origin)
        return None if decision.allowed else Result("inconclusive", f"Not run: {decision.detail}")

    async def finish(self, command: Command) -> Result:
        """Run an allowed command to its end."""
        transcript, limit = Transcript(), self.bench.config.checks.timeout_s
        try:
            async with self.launch(command, transcript) as child:
                with anyio.move_on_after(limit) as deadline:
                    await child.exited.wait()
        except CannotStartError as error:
            return Result("inconclusive", str(error))
        if deadline.cancelled_caught:
            # A failure, since the usual cause is a loop or a deadlock in the work.
            last = "\n".join(str(transcript).splitlines()[-3:])
            return Result("fail", f"Still running after {limit:g} s (timeout_s under [checks]).\n{last}".strip())
        return results.read(command.argv, child.exit_code, str(transcript))

    @asynccontextmanager
    async def launch(self, command: Command, transcript: Transcript) -> AsyncIterator[Child]:
        """The one place where the verifier starts a process."""
        bench, redactor = self.bench, self.bench.config.redactor

        def keep(stream: _Ends, data: bytes) -> None:
            bench.log(data)
            stream.write(data)

        bench.log(redactor.text(f"\n$ {command}\n").encode())
        stdout, stderr = (Capped(partial(keep, stream), redactor) for stream in transcript.streams)
        launch = await bench.confine(Launch(command.argv, bench.folder / command.cwd, self.environment(command)))
        try:
            async with start(launch, bench.custody, stdout.write, stderr.write) as child:
                child.stdin.send(b"", last=True)
                yield child
        finally:
            stdout.close()
            stderr.close()
        if launch.sandbox and (child.exit_code or 0) > 0:
            bench.explain(launch.sandbox.mechanism, str(transcript))

    def environment(self, command: Command) -> dict[str, str]:
        bench, checks = self.bench, self.bench.config.checks
        environment = _DEFAULTS | minimal_environment(checks.pass_env) | {"PATH": bench.path} | checks.env
        environment = prepended(environment | dict(command.env), bench.env)
        roots = dict.fromkeys((bench.folder / command.cwd, bench.folder))
        own = [str(root / tools) for root in roots for tools in _TOOL_FOLDERS if os.path.isdir(root / tools)]
        environment["PATH"] = os.pathsep.join([*own, environment["PATH"]])
        if self._stale_bytecode:
            # Only when needed: without its caches, Python compiles every library again.
            environment["PYTHONPYCACHEPREFIX"] = str(bench.files / "no-bytecode")
        return environment


def _has_stale_bytecode(source: Path) -> bool:
    """Python trusts a cache that records its source's size and whole second, so it misses a quick, same-size edit."""
    with suppress(OSError):
        edited = source.stat()
        for cache in (source.parent / "__pycache__").iterdir():
            if cache.name.startswith(f"{source.stem}.") and cache.is_file():
                with cache.open("rb") as file:
                    recorded = int.from_bytes(file.read(12)[8:], "little")
                if recorded == int(edited.st_mtime) and cache.stat().st_mtime_ns <= edited.st_mtime_ns:
                    return True
    return False
