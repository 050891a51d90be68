"""Tells the lines of a unified diff apart, for colouring and numbering."""

import re
from typing import NamedTuple

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_FILE = re.compile(r'diff --git "?a/(.*?)"? "?b/\1"?')
_KINDS = {"+": "added", "-": "removed", " ": "same"}


class Line(NamedTuple):
    kind: str
    text: str
    old: int | None = None
    new: int | None = None


def coloured(diff: str) -> list[Line]:
    """A page that begins inside a hunk has no numbers until the next one."""
    lines: list[Line] = []
    old = new = None
    in_header = False
    for text in diff.removesuffix("\n").split("\n") if diff else ():
        if text.startswith("diff --git "):
            in_header = True
            lines.append(Line("file", named[1] if (named := _FILE.fullmatch(text)) else text))
        elif hunk := _HUNK.match(text):
            in_header, old, new = False, int(hunk[1]), int(hunk[2])
            lines.append(Line("hunk", text))
        elif not in_header and (kind := _KINDS.get(text[:1])):
            lines.append(Line(kind, text, None if kind == "added" else old, None if kind == "removed" else new))
            old, new = old and old + (kind != "added"), new and new + (kind != "removed")
        elif not text.startswith(("index ", "--- ", "+++ ")):
            lines.append(Line("hunk", text))
    return lines
