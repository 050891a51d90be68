"""Shows what a write would change, and says first what it does not show."""

import io

from athena.bridge.hunks import hunks
from athena.redact import Redactor


def diff(name: str, old: bytes, new: bytes, redactor: Redactor) -> str:
    if old == new:
        return f"{name} would not change."
    before, after = redactor.whole(old), redactor.whole(new)
    text = f"--- {name}\n+++ {name}\n{''.join(hunks(_lines(before), _lines(after)))}".removesuffix("\n")
    if _masked_lines(old, before) != _masked_lines(new, after):
        return f"[NOT SHOWN: secrets or terminal escapes that change in {name}.]\n{text}"
    return text


def bounded(preview: str, room: int) -> str:
    if len(preview) <= room:
        return preview
    end = preview.rfind("\n", room // 2, room) + 1 or room
    lines = preview.count("\n", end) + 1
    return (
        f"[NOT SHOWN: the last {lines:,} of this preview's {len(_lines(preview.encode())):,} lines "
        f"({len(preview) - end:,} characters). Going ahead accepts them unseen.]\n{preview[:end]}"
    )


def _lines(data: bytes) -> list[str]:
    return [line.decode(errors="replace") for line in io.BytesIO(data)]


def _masked_lines(real: bytes, shown: bytes) -> list[bytes]:
    if real == shown:
        return []
    visible = set(io.BytesIO(shown))
    return [line for line in io.BytesIO(real) if line not in visible]
