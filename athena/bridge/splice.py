"""Replaces text in a file's bytes, and changes no byte outside the matches."""

import codecs
import difflib
import re
import time
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice

import re2

from athena.bridge.arguments import EditFile
from athena.bridge.patterns import compile_pattern
from athena.bridge.text import is_utf8, masked
from athena.model.errors import AthenaError, UsageError
from athena.redact import MASK, Redactor

MOST_EDITED_BYTES = 8_000_000
_MATCH_COST = 150
_PATIENCE_S = 2.0
_NEAREST_LINES = 30
_COMPARED_CHARACTERS = 200

Match = tuple[int, int, bytes]
"""A start, an end, and what goes there."""


class _View:
    """The file as a model types it: no byte order mark and, unless it asks for a carriage return, LF for CRLF."""

    def __init__(self, data: bytes, *, exact: bool) -> None:
        body = data.removeprefix(codecs.BOM_UTF8)
        self._mark = len(data) - len(body)
        self.text = body if exact else body.replace(b"\r\n", b"\n")
        found = () if len(self.text) == len(body) else re.finditer(b"\r\n", body)
        self._returns = array("q", (match.start() - earlier for earlier, match in enumerate(found)))
        self._last_newline = self.text.rfind(b"\n")

    def in_file(self, position: int) -> int:
        return self._mark + position + bisect_left(self._returns, position)

    def with_local_newlines(self, new: bytes, position: int) -> bytes:
        if not self._returns or b"\n" not in new:
            return new
        newline = self.text.find(b"\n", position) if position < self._last_newline else self._last_newline
        is_crlf = self.in_file(newline + 1) - self.in_file(newline) == 2
        return new.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") if is_crlf else new


def splice(data: bytes, edit: EditFile, redactor: Redactor) -> tuple[bytes, int]:
    """The new content, and the number of replacements."""
    utf8 = is_utf8(data)
    if not (utf8 or edit.new_text.isascii()):
        raise AthenaError("The file is not UTF-8, so only ASCII can be put in. A person can convert it to UTF-8.")
    view = _View(data, exact="\r" in edit.old_text or (edit.is_regex and r"\r" in edit.old_text))
    found = _by_regex(view.text, edit, utf8=utf8) if edit.is_regex else _by_text(view.text, edit)
    matches = list(_bounded(found) if edit.replace_all else islice(found, 10))
    if not matches:
        raise AthenaError(_miss(masked(redactor, view.text), edit, utf8=utf8))
    if len(matches) > 1 and not edit.replace_all:
        lines = ", ".join(str(view.text.count(b"\n", 0, start) + 1) for start, _, _ in matches)
        raise AthenaError(f"old_text matches more than once (lines {lines}). Add text around it, or set replace_all.")
    result, position = bytearray(), 0
    for start, end, new in matches:
        result += data[position : view.in_file(start)] + view.with_local_newlines(new, start)
        position = view.in_file(end)
    return bytes(result + data[position:]), len(matches)


def _bounded(matches: Iterator[Match]) -> Iterator[Match]:
    room = 2 * MOST_EDITED_BYTES
    for match in matches:
        if (room := room - len(match[2]) - _MATCH_COST) < 0:
            raise AthenaError("That is too much to replace at once. Make old_text narrower, or use a command.")
        yield match


def _by_text(text: bytes, edit: EditFile) -> Iterator[Match]:
    old, new, position = edit.old_text.encode(), edit.new_text.encode(), 0
    while (start := text.find(old, position)) >= 0:
        yield start, start + len(old), new
        position = start + (len(old) if edit.replace_all else 1)  # "aa" is ambiguous in "aaa".


def _by_regex(text: bytes, edit: EditFile, *, utf8: bool) -> Iterator[Match]:
    encoding = re2.Options.Encoding.UTF8 if utf8 else re2.Options.Encoding.LATIN1
    deadline, last = time.monotonic() + _PATIENCE_S, None
    for match in compile_pattern(edit.old_text, is_regex=True, encoding=encoding).finditer(text):
        if time.monotonic() > deadline:
            raise AthenaError("old_text matches too often or too slowly. Make it narrower.")
        start, end = match.span()
        # The binding repeats an empty match, and steps past one by a byte, even into a character.
        if start == end and (last == (start, end) or (utf8 and b"\x80" <= text[start : start + 1] < b"\xc0")):
            continue
        last = start, end
        try:
            yield start, end, match.expand(edit.new_text.encode())
        except (IndexError, ValueError) as error:
            raise UsageError(f"new_text: {error}. Write a group as \\1, and a backslash as \\\\.") from None


def _miss(text: bytes, edit: EditFile, *, utf8: bool) -> str:
    if MASK.decode() in edit.old_text or not (utf8 or edit.old_text.isascii()):
        return (
            "old_text was not found. [redacted] and \ufffd stand for other bytes, as does anything but ASCII in a file "
            "that is not UTF-8. Match the text around them, or use is_regex."
        )
    lines, wanted = text.decode(errors="replace").split("\n"), edit.old_text.split("\n")
    if (start := _nearest(lines, wanted)) is None:
        return "old_text was not found, nor anything like it. Read the file again."
    nearest = "\n".join(lines[start : start + min(len(wanted), _NEAREST_LINES)])
    return f"old_text was not found. The nearest text, from line {start + 1}:\n{nearest}"


def _nearest(lines: list[str], wanted: list[str]) -> int | None:
    """Where the wanted lines would begin, judged by the longest of them."""
    anchor = max(range(len(wanted)), key=lambda number: len(wanted[number].strip()))
    matcher = difflib.SequenceMatcher(b=wanted[anchor].strip()[:_COMPARED_CHARACTERS], autojunk=False)
    best, found, deadline = 0.4, None, time.monotonic() + _PATIENCE_S / 2
    for number, line in enumerate(lines):
        matcher.set_seq1(line.strip()[:_COMPARED_CHARACTERS])
        if matcher.real_quick_ratio() > best and matcher.quick_ratio() > best and (ratio := matcher.ratio()) > best:
            best, found = ratio, max(0, number - anchor)
        if time.monotonic() > deadline:
            break
    return found
