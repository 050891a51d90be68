"""Whether two write sets could touch the same file. A wrong guess costs time, never work: merges detect conflicts."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import product
from pathlib import PurePosixPath

_WILDCARD = re.compile(r"\*|\?|\[.*\]")

Parts = tuple[str, ...]


def overlap(folder: str, globs: list[str], other_folder: str, other_globs: list[str]) -> bool:
    mine = [_parts(folder, glob) for glob in globs if not glob.startswith("!")]
    theirs = [_parts(other_folder, glob) for glob in other_globs if not glob.startswith("!")]
    return any(_meet(a, b) for a, b in product(mine, theirs))


def _parts(folder: str, glob: str) -> Parts:
    """Read as its author most likely meant: a bare name is at the top, and a name with an extension is a file."""
    parts = PurePosixPath(glob.strip("/")).parts
    anywhere = ("**",) if "/" not in glob.rstrip("/") and _WILDCARD.search(glob) else ()
    below = () if "." in "".join(parts[-1:])[1:] and not glob.endswith("/") else ("**",)
    return (*PurePosixPath(folder).parts, *anywhere, *parts, *below)


@lru_cache(maxsize=4096)
def _meet(a: Parts, b: Parts) -> bool:
    if a[:1] == ("**",):
        return _meet(a[1:], b) or (bool(b) and _meet(a, b[1:]))
    if b[:1] == ("**",):
        return _meet(b, a)
    if not a or not b:
        return a == b
    return _names_meet(a[0], b[0]) and _meet(a[1:], b[1:])


def _names_meet(a: str, b: str) -> bool:
    first, second = _WILDCARD.split(a), _WILDCARD.split(b)
    if len(first) == 1 or len(second) == 1:
        return fnmatchcase(a, b) if len(first) == 1 else fnmatchcase(b, a)
    starts = first[0].startswith(second[0]) or second[0].startswith(first[0])
    return starts and (first[-1].endswith(second[-1]) or second[-1].endswith(first[-1]))
