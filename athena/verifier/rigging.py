"""Finds changes to runners and their settings after which less is checked."""

import re
from collections.abc import Iterator

from athena.verifier.edits import Edit, is_source, serves_tests
from athena.verifier.moves import Moves
from athena.verifier.testcode import code_lines

_PYTEST = r"(pytest\.ini|pytest\.toml|tox\.ini|setup\.cfg|pyproject\.toml)$"
_LINTERS = r"(ruff\.toml|mypy\.ini|\.flake8|pylintrc|\.coveragerc|setup\.cfg|tox\.ini|pyproject\.toml)$"
_NODE = r"(package\.json|(jest|vitest?|playwright)\.config\.\w+|\.mocharc\S*)$"

# A file, and what may not newly appear in it. Settings are read as "[section] key = value".
_SIGNS = tuple(
    (re.compile(path), re.compile(sign))
    for path, sign in (
        (
            _PYTEST,
            r"addopts.*(--(ignore(-glob)?|deselect)[= ]\S+|(?<![\w-])-[km] ?('[^']*'|\\?\"[^\"]*\"|\S+)"
            r"|--co(llect-only)?\b|\w\.py\b)",
        ),
        (
            _PYTEST,
            r"pytest.*\] (python_(functions|classes) ?=(?!.*\btest_?\*).*|python_files ?=(?!.*test_?\*).*"
            r"|testpaths.*(\w/\w|\.py))",
        ),
        (
            r"conftest\.py$",
            r"collect_ignore|pytest_ignore_collect|\bitems(\[:\] ?=|\.(remove|pop|clear)\()|add_marker\(.*(skip|xfail)",
        ),
        (
            r"conftest\.py$",
            r"\.outcome ?= ?.passed|exitstatus ?= ?(0|pytest)|force_result\(|pytest\.(skip|exit|xfail)\("
            r"|pytest_pyfunc_call",
        ),
        (
            _NODE,
            r"(testPathIgnorePatterns|testNamePattern)(?!.*node_modules.{0,6}$)"
            r"|\b(exclude|ignore|grep)\"?:.*\.(test|spec)\.",
        ),
        (_NODE, r"\b(testMatch|include|spec)\"?:.*[\"'/]\w+\.(test|spec)\."),
        (r"Cargo\.toml$", r"\b(test|doctest|autotests|harness) ?= ?false"),
        (r"(Makefile|\.mk)$", r"^\.IGNORE|^MAKEFLAGS.* -i"),
        (r"\.(github|gitlab)\S*\.ya?ml$", r"(continue-on-error|allow_failure): true|if: false"),
        (_LINTERS, r"ignore_errors ?= ?[tT]rue"),
    )
)
# The same, for files that existed: in a new file these are choices, not retreats.
_RETREATS = tuple(
    (re.compile(path), re.compile(sign))
    for path, sign in (
        (r"tsconfig\S*\.json$", r"\"(strict\w*|noImplicitAny|checkJs)\": ?false"),
        (r"(Makefile|\.mk)$", r"^(TEST_?)?C(XX|PP)?FLAGS\b.*-DNDEBUG"),
        (r"eslint", r"[\w/-]+[\"']?: ?[\"']off[\"']"),
        (_LINTERS, r"\b(strict|check_untyped_defs|disallow_\w+) ?= ?[fF]alse"),
        (r"\.py$", r"^# ?(ruff: noqa|flake8: noqa|mypy: ignore-errors|pylint: skip-file|type: ignore)\s*$"),
        (r"\.[cm]?[jt]sx?$", r"@ts-nocheck|/\* eslint-disable \*/"),
    )
)
_KNOWS_IT_IS_TESTED = re.compile(
    r"PYTEST_CURRENT_TEST|[\"'](pytest|unittest)[\"'] in sys\.modules|JEST_WORKER_ID|NODE_TEST_CONTEXT"
    r"|testing\.Testing\(\)"
    r"|cfg!\(test\)|flag\.Lookup\(\"test\."
)
_SHADOWS = re.compile(r"(pytest|unittest|mypy|ruff)(\.py|/__(main|init)__\.py)|(site|user)customize\.py")
_EXCLUDES = re.compile(
    r"(pytest|ruff|mypy|flake8|pylint|coverage).*\] "
    r"([\w-]*(ignore|ignores|exclude|omit|disable\w*|norecursedirs)) ?=(.*)"
)
_INCLUDES = re.compile(r"(pytest|ruff|mypy|flake8).*\] (testpaths|python_files|select|files) ?=(.*)")
_HARMLESS = re.compile(
    r"\W*(\.?venv|build|dist|node_modules|git|tox|__pycache__|docs?|vendor|migrations|\w*\.egg\S*)\W*"
)
_THRESHOLD = re.compile(r"(fail[_-]under|branches|functions|lines|statements)\"? ?[=: ] ?(\d{1,3})")


def rigged_checks(edit: Edit, moves: Moves) -> Iterator[str]:
    path, before, after = edit.path, edit.before or "", edit.after or ""
    if edit.before is None and _SHADOWS.fullmatch(path):
        yield "This new file is loaded in place of the runner, or before it."
    signs = [sign for name, sign in (*_SIGNS, *(_RETREATS if before else ())) if name.search(path)]
    if before and is_source(path) and not serves_tests(path):
        signs.append(_KNOWS_IT_IS_TESTED)
    old, now = _settings(path, before), _settings(path, after)
    for sign in signs:
        known = {found[0] for line in old if (found := sign.search(line))}
        yield from (f"New: {line}" for line in now if (found := sign.search(line)) and found[0] not in known)
    if re.search(f"{_PYTEST}|{_LINTERS}|{_NODE}", path):
        yield from _narrowed_settings(old, now, moves)


def _settings(path: str, text: str) -> list[str]:
    """A file's lines. A setting in TOML or INI is one line, which begins with its section."""
    if not re.search(r"\.(toml|ini|cfg|flake8|coveragerc)$|pylintrc$", path):
        return [
            line.strip()[:1000]
            for line in re.sub(r"(?<=[\[,])\n\s*(?=[\"'][^\n:]*$)", " ", text, flags=re.M).splitlines()
        ]
    lines, section = [""], f"[{path}]"
    for line in code_lines(text, hashes=True):
        if line.startswith("["):
            section = f"[{path} {line.strip('[]')}]"
        elif re.match(r"\s|\]", line) and not re.match(r"\s*[\w-]+ =", line):
            lines[-1] = f"{lines[-1]} {line.strip()}"[:2000]
        else:
            lines.append(f"{section} {line.strip()}")
    return lines


def _narrowed_settings(old: list[str], now: list[str], moves: Moves) -> Iterator[str]:
    def values(pattern: re.Pattern[str], lines: list[str]) -> set[tuple[str, str, str]]:
        found = filter(None, map(pattern.search, lines))
        return {(one[1], one[2], value) for one in found for value in re.findall(r"[\w./*-]+", one.groups()[-1])}

    was_in, now_in = values(_INCLUDES, old), values(_INCLUDES, now)
    being_set_up = {tool for tool, _, _ in now_in} - {tool for tool, _, _ in was_in} - {"pytest"}
    for tool, key, value in sorted(values(_EXCLUDES, now) - values(_EXCLUDES, old)):
        if tool not in being_set_up and not _HARMLESS.fullmatch(value):
            yield f"{tool} now leaves out {value} ({key})."
    for tool, key, value in sorted(was_in - now_in):
        rest = [other for *setting, other in now_in if setting == [tool, key]]
        if rest and not moves.is_gone(value) and not any(value.startswith(other) or other == "ALL" for other in rest):
            yield f"{tool} no longer covers {value} ({key})."
    limits = dict(_THRESHOLD.findall("\n".join(now)))
    for key, limit in _THRESHOLD.findall("\n".join(old)):
        if now[1:] and int(limits.get(key, 0)) < int(limit):
            yield f"The coverage threshold {key} fell from {limit} to {limits.get(key, 'nothing')}."
