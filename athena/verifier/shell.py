"""Reads the plain commands out of a shell script, without running a shell."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

_LONGEST_LINE = 2000
_REDIRECTION = re.compile(r"(?<!\S)\d?>>?&?\s?[^\s;|&]+|&>\s?[^\s;|&]+")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)")
_WRAPPER = re.compile(r"env|export|time|timeout|exec|command|nice|then|do|if|\d+[sm]?")


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    cwd: str = "."
    """Relative to the working directory."""
    env: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        words = [*(f"{name}={value}" for name, value in self.env), *self.argv]
        return shlex.join(words) + ("" if self.cwd == "." else f" (in {self.cwd})")


def commands_in(script: str) -> Iterator[Command]:
    """Each command, with the folder and the variables that the script gives it."""
    cwd = "."
    exported: dict[str, str] = {}
    for words in _simple_commands(script):
        own: dict[str, str] = {}
        while words and (_WRAPPER.fullmatch(words[0]) or _ASSIGNMENT.fullmatch(words[0])):
            name, equals, value = words.pop(0).partition("=")
            own |= {name: value} if equals else {}
        if not words:
            exported = dict(list((exported | own).items())[-20:])
        elif words[0] == "cd":
            cwd = posixpath.normpath(posixpath.join(cwd, words[-1]))[:_LONGEST_LINE]
        elif words[0] in ("bash", "sh", "zsh") and len(words) == 3 and words[1] in ("-c", "-lc"):
            yield from commands_in(words[2])
        else:
            yield Command(tuple(words), cwd, tuple((exported | own).items()))


def _simple_commands(script: str) -> Iterator[list[str]]:
    for line in script.replace("\\\n", " ").splitlines():
        if len(line) > _LONGEST_LINE or "\0" in line:
            continue
        lexer = shlex.shlex(_REDIRECTION.sub(" ", line), posix=True, punctuation_chars=";&|()")
        lexer.whitespace_split = True
        try:
            tokens = list(lexer)
        except ValueError:
            continue
        words: list[str] = []
        for token in (*tokens, ";"):
            if token and not token.strip(";&|()"):
                yield words
                words = []
            else:
                words.append(token)
        if "<<" in line:
            return  # What follows is a here-document: text, not commands.
