"""Asks ripgrep, or else git, which files are worth a look. Both honour ignore files and follow no link."""

import os
import secrets
import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio

from athena.bridge.arguments import SearchContent
from athena.bridge.jail import Jail
from athena.model.errors import AthenaError
from athena.process.child import Launch, start
from athena.process.custody import Custody
from athena.process.environment import minimal_environment

_BATCH_S = 0.005
_RIPGREP = ("--no-config", "--null", "--hidden", "--no-require-git", "--no-messages", "--glob=!.git")
_GIT_GREP = ("-c", "core.fsmonitor=false", "--literal-pathspecs", "grep", "--no-index", "--exclude-standard", "-z")


async def candidates(
    jail: Jail, path: str, content: SearchContent | None, take: Callable[[list[str]], Awaitable[bool]]
) -> None:
    """Hand over batches of paths, relative to the workspace, until `take` has had enough."""
    arrived, errors = bytearray(), bytearray()
    argv = [*_command(content), "--", os.path.join(".", jail.relative(path))]
    launch = Launch(argv, Path(jail.root), minimal_environment())

    async def hand_over() -> bool:
        whole = arrived[: arrived.rfind(b"\0") + 1]
        del arrived[: len(whole)]
        names = os.fsdecode(bytes(whole)).split("\0")[:-1]
        return bool(names) and await take([name.removeprefix("./").removeprefix("./") for name in names])

    async with start(launch, Custody(), arrived.extend, lambda data: errors.extend(data[: 600 - len(errors)])) as child:
        child.grace_s = 0
        child.stdin.close()
        while not child.exited.is_set():
            with anyio.move_on_after(_BATCH_S):
                await child.exited.wait()
            if await hand_over():
                return
    await hand_over()
    if child.exit_code not in (0, 1) and errors:
        raise AthenaError(f"The search failed: {errors.decode(errors='replace').strip()}")


def _command(content: SearchContent | None) -> list[str]:
    folding = ["--ignore-case"] if content and content.ignore_case else []
    if ripgrep := shutil.which("rg"):
        if content is None:
            return [ripgrep, *_RIPGREP, "--files"]
        syntax = "--crlf" if content.is_regex else "--fixed-strings"
        return [ripgrep, *_RIPGREP, "--files-with-matches", syntax, *folding, "-e", content.query]
    git = ["git", *_GIT_GREP, "--no-color", "--no-full-name", "--fixed-strings"]
    if content is None:
        return [*git, "--files-without-match", "-e", secrets.token_hex(16)]
    # git's own expressions backtrack, and its case folding depends on the locale. Then it only lists text files.
    plain = not content.is_regex and (content.query.isascii() or not folding)
    return [*git, "--files-with-matches", "-I", *folding, "-e", content.query if plain else ""]
