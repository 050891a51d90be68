"""A unified diff of files of any length, in linear time. difflib's own search is quadratic."""

from collections.abc import Iterator
from difflib import Match, SequenceMatcher

_ANCHOR_LINES = 3
_MOST_PAIRS = 2500


def hunks(before: list[str], after: list[str]) -> Iterator[str]:
    """The lines, given and returned, keep their endings."""
    for group in _Matcher(before, after).get_grouped_opcodes():
        yield f"@@ -{_span(group[0][1], group[-1][2])} +{_span(group[0][3], group[-1][4])} @@\n"
        for kind, old_start, old_end, new_start, new_end in group:
            yield from _marked(" " if kind == "equal" else "-", before[old_start:old_end])
            if kind != "equal":
                yield from _marked("+", after[new_start:new_end])


class _Matcher(SequenceMatcher[str]):
    def __init__(self, before: list[str], after: list[str]) -> None:
        super().__init__()
        self._blocks = [*_common_runs(before, after), Match(len(before), len(after), 0)]

    def get_matching_blocks(self) -> list[Match]:
        return self._blocks


def _common_runs(before: list[str], after: list[str]) -> Iterator[Match]:
    old = new = 0
    while old < len(before) and new < len(after):
        size = 0
        while old + size < len(before) and new + size < len(after) and before[old + size] == after[new + size]:
            size += 1
        if size:
            yield Match(old, new, size)
        old, new = old + size, new + size
        old_end, new_end = _rejoin(before, after, old, new)
        if 1 < (old_end - old) * (new_end - new) <= _MOST_PAIRS:
            between = SequenceMatcher(None, before[old:old_end], after[new:new_end]).get_matching_blocks()[:-1]
            yield from (Match(old + run.a, new + run.b, run.size) for run in between)
        old, new = old_end, new_end


def _rejoin(before: list[str], after: list[str], old: int, new: int) -> tuple[int, int]:
    """The nearest places from which both sides agree for a few lines, or else their ends."""
    old_places: dict[tuple[str, ...], int] = {}
    new_places: dict[tuple[str, ...], int] = {}
    for ahead in range(max(len(before) - old, len(after) - new)):
        old_lines = tuple(before[old + ahead : old + ahead + _ANCHOR_LINES])
        new_lines = tuple(after[new + ahead : new + ahead + _ANCHOR_LINES])
        old_places.setdefault(old_lines, old + ahead)
        new_places.setdefault(new_lines, new + ahead)
        for lines in (old_lines, new_lines):
            if lines and lines in old_places and lines in new_places:
                return old_places[lines], new_places[lines]
    return len(before), len(after)


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield f"{mark}{line}" if line.endswith("\n") else f"{mark}{line}\n\\ No newline at end of file\n"
