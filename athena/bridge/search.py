"""The tools that search. What they return is read through the jail, whatever the program that found it saw."""

import codecs
import fnmatch
import io
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import anyio
from anyio.to_thread import run_sync

from aegis import BridgeAction, Decision, evaluate
from athena.bridge.arguments import SearchContent, SearchFiles
from athena.bridge.bridge import Use
from athena.bridge.jail import printable
from athena.bridge.listing import candidates
from athena.bridge.patterns import compile_pattern
from athena.bridge.text import is_binary, masked
from athena.model.errors import AthenaError
from athena.model.replies import MAX_REPLY_BYTES, Reply, size
from athena.redact import WINDOW

PATIENCE_S = 20
_CHUNK = 1024 * 1024
_AROUND = 100


async def search_files(use: Use, arguments: SearchFiles) -> Reply:
    query = arguments.query.removeprefix("**/").removeprefix("./")
    glob = query if any(character in query for character in "*?[") else f"*{query}*"
    whole_path = "/" in query
    matches = re.compile(fnmatch.translate(f"*/{glob.replace('**/', '*')}" if whole_path else glob), re.I).match

    def find(names: list[str], _: float) -> Iterator[str]:
        for name in names:
            if matches(f"/{name}" if whole_path else name.rpartition("/")[2]) and _ruling(use, name).allowed:
                yield printable(name)

    found, cut = await _search(use, arguments, find)
    return {"matches": sorted(found)} | cut


async def search_content(use: Use, arguments: SearchContent) -> Reply:
    pattern = compile_pattern(
        arguments.query, is_regex=arguments.is_regex, case_sensitive=not arguments.ignore_case, never_nl=True
    )

    def find(names: list[str], deadline: float) -> Iterator[Reply]:
        for name in names:
            if time.monotonic() < deadline and (decision := _ruling(use, name)).allowed:
                with suppress(AthenaError):  # It has gone, or become a link, since it was listed.
                    for number, line, lead in _lines(use, name, pattern, deadline):
                        safe = (
                            line if decision.reason == "opened_by_person" else masked(use.config.redactor, line, lead)
                        )
                        yield {"path": printable(name), "line": number, "text": _excerpt(safe, pattern)}

    found, cut = await _search(use, arguments, find)
    return {"matches": sorted(found, key=lambda match: (match["path"], match["line"]))} | cut


async def _search(
    use: Use, arguments: SearchFiles, find: Callable[[list[str], float], Iterator[Any]]
) -> tuple[list[Any], Reply]:
    """The results, and what to add to the reply if they were cut."""
    path = use.jail.resolve(arguments.path)
    await use.permit(BridgeAction(use.rules, "read", reads=(path,)), text={"query": arguments.query})
    if use.jail.status(path) is None:
        raise AthenaError(f"{use.jail.shown(path)} does not exist. Leave path out to search the whole workspace.")
    found: list[Any] = []
    room, cut, deadline = MAX_REPLY_BYTES - 500, "", time.monotonic() + PATIENCE_S

    def take(names: list[str]) -> bool:
        nonlocal room, cut
        for result in find(names, deadline):
            if len(found) >= arguments.max or (room := room - size({"": result})) < 0:
                cut = "There are more matches."
                return True
            found.append(result)
        return False

    content = arguments if isinstance(arguments, SearchContent) else None
    with anyio.move_on_after(PATIENCE_S):
        await candidates(use.jail, path, content, lambda names: run_sync(take, names))
    if time.monotonic() >= deadline:
        cut = f"The search was ended after {PATIENCE_S} s."
    return found, {"truncated": True, "next": f"{cut} Narrow query or path."} if cut else {}


def _ruling(use: Use, name: str) -> Decision:
    path = os.path.join(use.jail.root, name)
    return evaluate(BridgeAction(use.rules, "read", reads=(path,), max_depth=use.config.policy.max_depth))


def _lines(use: Use, name: str, pattern: Any, deadline: float) -> Iterator[tuple[int, bytes, bytes]]:
    """Each matching line with its number, and what precedes it."""
    with io.BufferedReader(use.jail.open(os.path.join(use.jail.root, name))) as file:  # type: ignore[type-var]
        number = 1
        while time.monotonic() < deadline and (chunk := file.read(_CHUNK) + file.readline(_CHUNK)):
            if is_binary(chunk):
                return
            chunk, position = chunk.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"), 0
            while position < len(chunk) and (match := pattern.search(chunk, position)):
                if (start := chunk.rfind(b"\n", 0, match.start()) + 1) == len(chunk):
                    break
                end = chunk.find(b"\n", match.start()) + 1 or len(chunk)
                number += chunk.count(b"\n", position, start)
                yield number, chunk[start:end].removesuffix(b"\n"), chunk[max(0, start - WINDOW) : start]
                number, position = number + chunk.count(b"\n", start, end), end
            number += chunk.count(b"\n", position)


def _excerpt(line: bytes, pattern: Any) -> str:
    if len(line) <= 3 * _AROUND:
        return line.decode(errors="replace")
    start = max(0, match.start() - _AROUND) if (match := pattern.search(line)) else 0
    return "…" * bool(start) + line[start : start + 3 * _AROUND].decode(errors="replace") + "…"
