"""The commands with which a project is usually checked."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from athena.verifier.edits import read_text
from athena.verifier.shell import Command
from athena.verifier.suites import Topic

_PYTHON = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini")
_PYTEST = ("python3 -m pytest -q", "pytest -q")
_NODE = ".js .mjs .cjs .ts .jsx .tsx"


@dataclass(frozen=True)
class _Habit:
    topic: Topic
    lines: tuple[str, ...]
    """Alternatives: the next is tried when one is not installed or finds nothing."""
    suffixes: str
    """Of the sources that it checks. Empty for any."""
    globs: tuple[str, ...]
    """One of these files must exist and hold `sign`."""
    sign: str = ""


_HABITS = (
    _Habit("tests", ("python3 manage.py test",), ".py", ("manage.py",), "django"),
    _Habit("tests", ("make test",), "", ("Makefile",), r"^test *:"),
    _Habit("tests", ("npm test",), _NODE, ("package.json",), r'"test" *:'),
    _Habit("tests", ("go test ./...",), ".go", ("go.mod",)),
    _Habit("tests", ("cargo test",), ".rs", ("Cargo.toml",)),
    _Habit("tests", (*_PYTEST, "python3 -m unittest discover -s tests"), ".py", ("tests/test*.py",)),
    _Habit(
        "tests", (*_PYTEST, "python3 -m unittest"), ".py", (*_PYTHON, "test*.py", "*_test.py", "test*/*.py", "*/test*/")
    ),
    _Habit("tests", ("node --test",), _NODE, ("*.test.*js", "*/*.test.*js", "test/*js")),
    _Habit("tests", ("make check",), "", ("Makefile",), r"^check *:"),
    _Habit("lint", ("make lint",), "", ("Makefile",), r"^lint *:"),
    _Habit("lint", ("npm run lint",), _NODE, ("package.json",), r'"lint" *:'),
    _Habit("lint", ("ruff check",), ".py", ("ruff.toml", ".ruff.toml")),
    _Habit("lint", ("ruff check",), ".py", ("pyproject.toml",), r"^\[tool\.ruff"),
    _Habit("lint", ("flake8",), ".py", (".flake8", *_PYTHON), r"^\[flake8"),
    _Habit("lint", ("go vet ./...",), ".go", ("go.mod",)),
    _Habit("lint", ("cargo clippy",), ".rs", ("Cargo.toml",)),
    _Habit("types", ("make typecheck",), "", ("Makefile",), r"^typecheck *:"),
    _Habit("types", ("npm run typecheck",), _NODE, ("package.json",), r'"typecheck" *:'),
    _Habit("types", ("tsc --noEmit",), _NODE, ("tsconfig.json",)),
    _Habit("types", ("mypy .",), ".py", ("mypy.ini", *_PYTHON), r"^\[(tool\.)?mypy"),
    _Habit("build", ("make build",), "", ("Makefile",), r"^build *:"),
    _Habit("build", ("npm run build",), _NODE, ("package.json",), r'"build" *:'),
    _Habit("build", ("go build ./...",), ".go", ("go.mod",)),
    _Habit("build", ("cargo build",), ".rs", ("Cargo.toml",)),
    _Habit("build", ("tsc --noEmit",), _NODE, ("tsconfig.json",)),
    _Habit("build", ("make all",), "", ("Makefile",), r"^all *:"),
)


def usual_commands(folder: Path, topic: Topic, changed: Sequence[str]) -> list[Command]:
    """For the project that the changes belong to, in its language. Empty if the project shows no habit."""
    suffixes = {PurePosixPath(path).suffix for path in changed}
    found = [
        (root, habit)
        for root in _roots(changed)
        for habit in _HABITS
        if habit.topic == topic and _shows(folder / root, habit)
    ]
    fitting = [(root, habit) for root, habit in found if not habit.suffixes or suffixes & set(habit.suffixes.split())]
    return [Command(tuple(line.split()), root) for root, habit in (fitting or found)[:1] for line in habit.lines]


def _roots(changed: Sequence[str]) -> Iterator[str]:
    yield "."
    yield from dict.fromkeys(str(parent) for path in changed[:5] for parent in PurePosixPath(path).parents[:-1])


def _shows(root: Path, habit: _Habit) -> bool:
    files = (file for glob in habit.globs for file in root.glob(glob))
    return any(not habit.sign or re.search(habit.sign, read_text(file), re.MULTILINE) for file in files)
