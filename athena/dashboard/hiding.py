"""Swaps the secrets in a configuration's text for markers, and back.

It reads tokens and not TOML, since comments hold secrets too, and so does a file that no longer parses.
"""

import os
import re
import tomllib
from collections.abc import Iterator
from typing import NamedTuple

from athena.model.errors import UsageError
from athena.redact import Redactor, is_secret_name, secrets_in

_PUNCTUATION = "=,[]{}"
_TOKEN = re.compile(
    r"""\#[^\r\n]*
    | \"\"\"(?:\\.|[^\\])*?(?:"{3,5}|\\?\Z) | '''.*?(?:'{3,5}|\Z)
    | "(?:\\[^\r\n]|[^"\r\n])*"? | '[^'\r\n]*'?
    | [=,\[\]{}] | [^\s=,\[\]{}\#"']+""",
    re.VERBOSE | re.DOTALL,
)
_MARKER = re.compile(r'("<hidden-\d+>"|# <hidden-\d+>)')
_TRACE_OF_A_MARKER = re.compile(r"<hidden-\d*|hidden-\d+>")
_SETTING = re.compile(r"""(?<![\w-])(?:([\w-]+)["']?\s*(?==|:\s*\S+\s*\Z)|(--[\w-]+)["',]*\s)""")
_RANDOM = re.compile(r"(?<![\w+])(?=[\w+]*\d)(?=[\w+]*[A-Za-z])[A-Za-z0-9+]{24,}")
_ALSO_SECRET = re.compile("HEADER|COOKIE", re.IGNORECASE)

_Token = re.Match[str]


class Hidden(NamedTuple):
    text: str
    """Safe to show."""
    markers: dict[str, str]
    """By the token that each stands for."""

    def restore(self, edited: str) -> str:
        """An edit of the text, with the secrets back. Refuses one that would mangle a secret, or expose it."""
        originals = {marker: token for token, marker in self.markers.items()}
        restored, placed = "", []
        for piece in _MARKER.split(edited):
            if piece in originals:
                placed.append((piece, len(restored), len(restored) + len(originals[piece])))
            elif trace := _TRACE_OF_A_MARKER.search(piece):
                raise UsageError(f"{trace[0]} is no whole marker. Keep it as it was, or replace it with a new value.")
            restored += originals.get(piece, piece)
        covered = [token.span() for token in _secrets(restored)]
        for marker, start, end in placed:
            if not any(first <= start and end <= last for first, last in covered):
                raise UsageError(f"{marker} would be shown in its new place. Put it back, or type the value itself.")
        return restored


def hide(text: str, earlier: Hidden | None = None) -> Hidden:
    """With `earlier`, a secret that was there keeps its marker, so that the two texts can be compared."""
    markers = dict(earlier.markers) if earlier else {}
    pieces, position = [], 0
    for token in _secrets(text):
        name = f"<hidden-{len(markers) + 1}>"
        marker = markers.setdefault(token[0], f"# {name}" if token[0].startswith("#") else f'"{name}"')
        pieces += [text[position : token.start()], marker]
        position = token.end()
    return Hidden("".join((*pieces, text[position:])), markers)


def _secrets(text: str) -> list[_Token]:
    tokens = list(_TOKEN.finditer(text))
    named = {token.start(): token[0] for token in _named([each for each in tokens if each[0][0] != "#"])}
    values = secrets_in({f"KEY{start}": _value(token) for start, token in named.items()})
    redactor = Redactor(secrets_in(os.environ) | values)
    return [token for token in tokens if token.start() in named or _holds_a_secret(token[0], redactor)]


def _named(tokens: list[_Token]) -> Iterator[_Token]:
    """What follows a name like a secret's: the rest of its assignment, or the argument after its flag."""
    for place, name in enumerate(tokens):
        if not _is_secret_name(name[0].strip("\"'").rpartition(".")[2]):
            continue
        following = tokens[place + 1 : place + 20]
        sign = following[0][0] if following else ""
        if sign == "," and name[0][1:].startswith("-") and "=" not in name[0]:
            yield from (token for token in following[1:2] if token[0] not in _PUNCTUATION)
        elif following:
            yield from _run(following[1:] if sign == "=" else following, name)


def _run(tokens: list[_Token], previous: _Token) -> Iterator[_Token]:
    """Valid TOML has one token here. A broken line may have a secret in several."""
    for token in tokens:
        if token[0] in _PUNCTUATION or "\n" in token.string[previous.end() : token.start()]:
            return
        yield (previous := token)


def _holds_a_secret(token: str, redactor: Redactor) -> bool:
    return bool(
        redactor.text(token) != token
        or _TRACE_OF_A_MARKER.search(token)
        or (token[0] in "#\"'" and _RANDOM.search(token))
        or any(_is_secret_name(found[1] or found[2]) for found in _SETTING.finditer(token))
    )


def _is_secret_name(name: str) -> bool:
    # A provider's "auth" only chooses between a login and a key.
    return name != "auth" and bool(is_secret_name(name.replace("-", "_")) or _ALSO_SECRET.search(name))


def _value(token: str) -> str:
    try:
        return str(tomllib.loads(f"value = {token}")["value"])
    except tomllib.TOMLDecodeError:
        return token.strip("\"'")
