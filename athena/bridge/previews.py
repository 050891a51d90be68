"""Shows what a write would change."""

import difflib
import re

from athena.bridge.text import shared
from athena.redact import Redactor

_MOST_LINES = 500
MOST_CHARACTERS = 15_000
_CONTEXT = 3


def diff(name: str, old: bytes, new: bytes, redactor: Redactor) -> str:
    if old == new:
        return f"{name} would not change."
    before, after = (redactor.whole(side).decode(errors="replace").split("\n") for side in (old, new))
    # difflib takes quadratic time, so it sees only the part that differs, and only so much of that.
    start = max(0, shared(before, after) - _CONTEXT)
    end = max(0, shared(before[start:][::-1], after[start:][::-1]) - _CONTEXT)
    before, after = before[start : len(before) - end], after[start : len(after) - end]
    lines = difflib.unified_diff(before[:_MOST_LINES], after[:_MOST_LINES], name, name, lineterm="", n=_CONTEXT)
    text = "\n".join(_renumbered(line, start) for line in lines)
    if max(len(before), len(after)) > _MOST_LINES:
        text += f"\n[Only {_MOST_LINES} lines were compared. {len(before):,} lines become {len(after):,}.]"
    return text or f"Only secrets or terminal escapes change in {name}."


def bounded(preview: str) -> str:
    extra = len(preview) - MOST_CHARACTERS
    return f"{preview[:MOST_CHARACTERS]}\n[and {extra:,} more characters]" if extra > 0 else preview


def _renumbered(line: str, start: int) -> str:
    return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + start), line) if line.startswith("@@") else line
