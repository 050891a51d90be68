"""Runs git without hooks, monitors, prompts or the network."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from athena.model.errors import AthenaError
from athena.process.channels import Sink
from athena.process.child import CannotStartError, Launch, start
from athena.process.custody import Custody
from athena.process.environment import minimal_environment

_SETTINGS = {"core.hooksPath": os.devnull, "core.fsmonitor": "false", "gc.auto": "0", "maintenance.auto": "false"}
# With no protocol allowed, a partial clone cannot run the transport that its configuration names.
_ENV = {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": "none", "GIT_TERMINAL_PROMPT": "0"}


class GitError(AthenaError):
    """git ran, and failed."""


@dataclass(frozen=True)
class Git:
    cwd: Path
    custody: Custody
    env: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, str] = field(default_factory=dict)

    def with_env(self, **env: str | Path) -> Self:
        return replace(self, env={**self.env, **{name: str(value) for name, value in env.items()}})

    async def run(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        output = bytearray()
        await self.stream(output.extend, *args, stdin=stdin, ok=ok)
        return bytes(output)

    async def line(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> str:
        return os.fsdecode(await self.run(*args, stdin=stdin, ok=ok)).removesuffix("\n")

    async def fields(self, *args: str, ok: tuple[int, ...] = (0,)) -> list[str]:
        """The output of a command that was given -z."""
        return os.fsdecode(await self.run(*args, ok=ok)).split("\0")[:-1]

    async def stream(self, sink: Sink, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> None:
        errors = bytearray()
        launch = Launch(["git", *args], self.cwd, self._environment())
        try:
            async with start(launch, self.custody, sink, errors.extend) as child:
                child.stdin.send(stdin, last=True)
                await child.exited.wait()
        except CannotStartError as error:
            if error.missing:
                raise AthenaError("git is not on PATH. Install git 2.38 or later, then try again.") from error
            raise
        if child.exit_code not in ok:
            cause = " ".join(errors[-600:].decode(errors="replace").split()) or f"exit code {child.exit_code}"
            raise GitError(f"git {args[0]} failed in {self.cwd} ({cause}). Put that right, then try again.")

    def _environment(self) -> dict[str, str]:
        settings = {**_SETTINGS, **self.settings}
        env = {**minimal_environment(), **_ENV, **self.env, "GIT_CONFIG_COUNT": str(len(settings))}
        for number, (key, value) in enumerate(settings.items()):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return env


def nul_separated(records: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{record}\0" for record in records))
