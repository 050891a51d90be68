"""Cuts and masks bytes on their way to a model."""

import codecs
import string
from collections.abc import Sequence

from athena.redact import MASK, WINDOW, Redactor

_WORD_BYTES = (string.ascii_letters + string.digits + "_-+/=.").encode()


def masked(redactor: Redactor, data: bytes, lead: bytes = b"") -> bytes:
    """Without secrets, and otherwise unchanged. `lead` is what came before, where a secret may have begun."""
    lead = lead[-WINDOW:]
    if b"PRIVATE KEY" not in lead:
        lead = lead[lead.rfind(b"\n") + 1 :]
    safe = redactor.whole(whole := lead + data)
    if safe.count(MASK) <= whole.count(MASK):
        return data
    before = redactor.whole(lead)
    rest = safe[shared(before, safe) :]
    return MASK + rest if before.endswith(MASK) and rest[:1] != data[:1] else rest


def shared(one: Sequence[object], other: Sequence[object]) -> int:
    """The length of their common beginning."""
    differences = (at for at, (mine, theirs) in enumerate(zip(one, other, strict=False)) if mine != theirs)
    return next(differences, min(len(one), len(other)))


def whole_words(data: bytes) -> bytes:
    """Without a last word or character that may be unfinished: half of a secret would not be recognised."""
    return data.rstrip(_WORD_BYTES) if ends_in_word(data) else whole_characters(data)


def ends_in_word(data: bytes, shortest: int = 1) -> bool:
    end = data[-WINDOW:]
    return shortest <= len(end) - len(end.rstrip(_WORD_BYTES)) < WINDOW


def whole_characters(data: bytes) -> bytes:
    end = data[-3:]
    return data[: len(data) - len(end) + codecs.utf_8_decode(end, "replace", False)[1]]


def is_binary(beginning: bytes) -> bool:
    """By git's rule."""
    return b"\0" in beginning[:8000]


def is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data
