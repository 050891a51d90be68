"""The changed files that the guards read, before and after."""

import os
import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from athena.model.execution import Changes

ReadBefore = Callable[[Sequence[str]], Awaitable[dict[str, bytes]]]

_MAX_FILES = 3000
_MAX_BYTES = 1024 * 1024
_LITTER = re.compile(
    r"(^|/)(__pycache__|\.(pytest|mypy|ruff)_cache|\.hypothesis|\.[tn]ox|\.nyc_output|[^/]+\.egg-info"
    r"|node_modules/\.(cache|vite)|target/(debug|tmp))/"
    r"|(^|/)(\.coverage|\.eslintcache|\.DS_Store|target/(CACHEDIR\.TAG|\.rustc_info\.json))$|\.(pyc|tsbuildinfo)$"
)
_TEST_FILE = re.compile(
    r"(^|/)(test[^/]*\.py|(tests?|__tests__)/.*\.([cm]?[jt]sx?|rs|c|cc|cpp|sh)"
    r"|(test[_-][^/]*|tests?)\.([cm]?js|c|cc|cpp|sh|rs))$"
    r"|[._-](test|spec)\.([cm]?[jt]sx?|py|go|rb|exs|dart|c|cc|cpp|sh)$|Tests?\.(java|kt|cs|php|swift)$"
)
_TEST_FOLDER = re.compile(
    r"(^|/)(tests?|specs?|__tests__|__snapshots__|testdata|fixtures|golden)/|conftest\.py$|\.snap$"
)
_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|swift|c|cc|cpp|h|sh)$")
_SETTINGS = re.compile(r"\.(toml|ini|cfg|json|ya?ml|mk)$|(^|/)(\.[^/]+|(GNU)?[mM]akefile|[jJ]ustfile)$")


@dataclass(frozen=True)
class Edit:
    path: str
    before: str | None
    """None for a file that was added."""
    after: str | None
    """None for a file that was deleted."""


def is_test(path: str) -> bool:
    """A runner would look for tests in this file."""
    return bool(_TEST_FILE.search(path))


def serves_tests(path: str) -> bool:
    return is_test(path) or bool(_TEST_FOLDER.search(path))


def is_source(path: str) -> bool:
    return bool(_SOURCE.search(path))


def without_litter(changes: Changes) -> Changes:
    """Leaves out the caches that running tests leaves behind."""
    return Changes(**{kind: [path for path in paths if not _LITTER.search(path)] for kind, paths in changes})


async def read_edits(folder: Path, changes: Changes, read_before: ReadBefore, scripts: Collection[str]) -> list[Edit]:
    def rank(path: str) -> int:
        kinds = (path in scripts, is_test(path), _SETTINGS.search(path), serves_tests(path), is_source(path), True)
        return [*map(bool, kinds)].index(True)

    existed = [*changes.modified, *changes.deleted]
    wanted = [path for path in (*existed, *changes.added) if rank(path) < 5 and "node_modules/" not in path]
    paths = sorted(wanted, key=rank)[:_MAX_FILES]
    added, deleted = set(changes.added), set(changes.deleted)
    old = [path for path in paths if path not in added]
    before = await read_before(old) if old else {}

    def edit(path: str) -> Edit:
        was = None if path in added else _text(before.get(path, b""))
        return Edit(path, was, None if path in deleted else read_text(folder / path))

    return await anyio.to_thread.run_sync(lambda: [*map(edit, paths)])


def read_text(path: Path) -> str:
    """A file's beginning. Empty for what cannot be read, and for a pipe, which would never answer."""
    with suppress(OSError):
        if os.path.isfile(path):
            with path.open("rb") as file:
                return _text(file.read(_MAX_BYTES))
    return ""


def _text(content: bytes) -> str:
    return content[:_MAX_BYTES].decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
