"""What a command checks, and how much of it."""

import posixpath
import re
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Literal

from athena.verifier.shell import Command

Topic = Literal["tests", "lint", "types", "build", "script"]
"""A "script" is any other command of the project, which only a claim that names it is about."""

_LAUNCHER = re.compile(
    r"((uv|poetry|pdm|pipenv|hatch) run |npx |(pnpm|bundle) exec |(pnpm|yarn) (?=jest|vitest|mocha|tsc|eslint))?"
    r"(python[\d.]*( -[BEIsuq]+)* -m (coverage run -m )?)?"
)
_INTERPRETER = re.compile(r"((uv|poetry) run |npx )?((\S*/)?(python[\d.]*|node|tsx|(ba)?sh|ruby|source|\.)( -\S+)* )?")
_TASK = (
    r"(npm|pnpm|yarn|bun|make|just|mvnw?|gradlew?|rake|dotnet|swift|mix|dart|flutter|deno|go|cargo)( run| clean| -\S+)*"
)
_TOPICS: dict[Topic, re.Pattern[str]] = {
    "tests": re.compile(
        rf"(pytest|unittest|jest|vitest|mocha|tox|nox|ctest|phpunit|rspec|node --test|playwright test|cargo nextest run"
        rf"|{_TASK} (tests?|spec)([:_-]\S+)?|(make|just) (check|ci|verify)|python[\d.]* manage\.py test"
        r"|((python[\d.]*|node|sh|bash) )?(\S*[/_.-])?(run_?)?(test|check)s?([/_.-]\S*)?\.(py|[cm]?js|sh))(?!\S)"
    ),
    "lint": re.compile(
        r"(ruff check|flake8|pylint|eslint|rubocop|golangci-lint run|go vet|cargo clippy"
        r"|((python[\d.]*|node|sh|bash) )?(\S*[/_-])?lint\.(py|[cm]?js|sh)"
        rf"|{_TASK} lint(:(?!fix)\S+)?)(?!\S)"
    ),
    "types": re.compile(rf"(mypy|pyright|tsc(?=.* --noEmit)|{_TASK} (type-?check|types))(?!\S)"),
    "build": re.compile(
        rf"(tsc|compileall|py_compile|cargo check|node --check|{_TASK} (build|compile|all)|make$)(?!\S)"
    ),
}
_SCRIPT = re.compile(
    r"(\./\S+|\S+\.sh|(python[\d.]*|node|sh|bash|ruby) \S+\.\w+|python[\d.]* -m \S+|(make|just|go run|cargo run) \S+"
    r"|(npm|pnpm|yarn|bun) run \S+|.* --check)(?!\S)"
)
_CHECKS_NOTHING = re.compile(r"--(version|help|collect-only|co|list|listTests|no-run|dry-run|init)|-h")
_COSMETIC = re.compile(
    r"-[qvsx]+|-r[a-zA-Z]+|--(quiet|verbose|silent|no-header|tb=\w+|color=\w+|nocapture)?|-count=1|run|\."
)
# An agent may run these, but a check must neither rewrite the work nor wait for changes.
_REWRITES = re.compile(
    r"--(fix|unsafe-fixes|write|watch\w*|snapshot-update|update-?[sS]napshots?|allow-dirty|lf|last-failed)"
)
_SELECTOR = re.compile(
    r"(-k|-m|-t|-g|-run|-skip|--(skip|deselect|ignore|ignore-glob|grep|test-(name|skip)-pattern|testNamePattern"
    r"|testPathIgnorePatterns|exclude))(=.*)?"
)
_ONE_PART = re.compile(r"[^-*][^*]*(\.(py|[cm]?[jt]sx?|rb|go|php)|::.*)|(\w+\.)*test_\w+(\.\w+)*|-short|--lib")


def topic_of(command: Command) -> Topic | None:
    return found[0] if (found := _parts(command)) else None


def subject_of(command: Command) -> Topic | None:
    """What a claim that names this command is about."""
    return topic_of(command) or ("script" if _SCRIPT.match(" ".join(command.argv)[:1000]) else None)


def program_of(command: Command) -> str:
    """The file that a command would run if it is a script, relative to the working directory."""
    words = _INTERPRETER.sub("", " ".join(command.argv)[:1000], count=1).split()
    return posixpath.normpath(posixpath.join(command.cwd, *words[:1]))


def repeatable(command: Command) -> Command:
    """The same check, without the flags that would make it change files."""
    snapshots = bool({"jest", "vitest", "--"} & set(command.argv))
    kept = (word for word in command.argv if not _REWRITES.fullmatch(word) and not (snapshots and word == "-u"))
    return replace(command, argv=tuple(kept))


def widened(command: Command) -> Command:
    """The same runner, without what picks single files or tests. Folders stay, since they often are the suite."""
    rest = arguments(command)
    runner = list(command.argv[: len(command.argv) - len(rest)])
    words = iter(rest)
    for word in words:
        if _SELECTOR.fullmatch(word) and not (word == "-t" and "discover" in rest):
            if "=" not in word:
                next(words, None)
        elif word in ("-p", "--test", "-c", "--config"):
            runner += [word, next(words, "")]
        elif not _ONE_PART.fullmatch(word) and not (runner[0] == "cargo" and word[:1].isalpha() and len(runner) == 2):
            runner.append(word)
    return replace(command, argv=tuple(runner))


def is_narrow(command: Command) -> bool:
    return widened(command) != command


def arguments(command: Command) -> tuple[str, ...]:
    """What follows the runner's name."""
    found = _parts(command)
    return command.argv[len(command.argv) - len(found[2]) :] if found else ()


def runner_of(command: Command) -> tuple[str, ...]:
    found = _parts(command)
    return tuple(word for word in found[1] if not _COSMETIC.fullmatch(word)) if found else ()


def essence(command: Command) -> tuple[str, ...]:
    """Equal for commands that run the same checks, such as `pytest -q` and `python -m pytest -v`."""
    _, runner, rest = _parts(command) or (None, command.argv, ())
    words = (word.removeprefix("./").rstrip("/") for word in (*runner, *rest) if not _COSMETIC.fullmatch(word))
    return (command.cwd, *words)


def _parts(command: Command) -> tuple[Topic, list[str], list[str]] | None:
    """The topic, the words that name the runner, and the words after them."""
    if any(map(_CHECKS_NOTHING.fullmatch, command.argv)):
        return None
    words = (PurePosixPath(command.argv[0]).name, *command.argv[1:])
    line = " ".join(re.sub(r"\s", "_", word[:200]) or "_" for word in words)
    line = _LAUNCHER.sub("", line, count=1)
    for topic, pattern in _TOPICS.items():
        if runner := pattern.match(line):
            return topic, runner[0].split(), line[runner.end() :].split()
    return None
