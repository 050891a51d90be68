"""Finds changes to runners, their settings and their scripts after which less is checked."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from athena.verifier.edits import Edit, is_source, is_test, serves_tests
from athena.verifier.shell import Command, commands_in
from athena.verifier.suites import arguments, essence, is_narrow, topic_of, widened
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
_SCRIPT = re.compile(
    r"(^|/)(run[_-]?)?(tests?|checks?|ci|verify|lint)([_-]\w+)?\.sh$|(^|/)(run[_-]?tests?|check|verify)\.(py|js)$"
)
_WORKFLOW = re.compile(r"\.github/workflows/|\.gitlab-ci\.yml$|tox\.ini$")
_CHECK_TARGET = re.compile(r"(tests?|checks?|lint|type-?check|verify|ci|build|all)([:_-]\S+)?")
_FORGIVES = re.compile(
    r"\|\| *(true|:|echo|exit 0)|(^|; *)(exit 0|true)\b|^@?-@?\w|set \+e|passWithNoTests|exit-zero|_?exit\(0\)", re.M
)
_CAN_FAIL = re.compile(
    r"\b(assert\w*|raise|throw|exit[ (]+(?!0)|set -\w*e|diff|cmp|grep -\w*q)|^[ \t]*((test|\[) |\./)", re.MULTILINE
)


def rigged_checks(edit: Edit, scripts: Collection[str]) -> Iterator[str]:
    """`scripts` are the files that the caller's commands run."""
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
        yield from _narrowed_settings(old, now)
    recipes = _recipes(path, after, scripts)
    for name, recipe in _recipes(path, before, scripts).items():
        if recipe != recipes.get(name):
            yield from (f"{name} {what}" for what in _narrowed_recipe(recipe, recipes.get(name), recipes))


def scripts_of(commands: Collection[tuple[str, ...]]) -> set[str]:
    """The files that these commands run as programs."""
    interpreted = (
        argv[1] for argv in commands if len(argv) > 1 and re.fullmatch(r"python[\d.]*|node|(ba)?sh|ruby", argv[0])
    )
    return {str(PurePosixPath(path)) for path in (*interpreted, *(argv[0] for argv in commands))}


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


def _narrowed_settings(old: list[str], now: list[str]) -> Iterator[str]:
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
        if rest and not any(value.startswith(other) or other == "ALL" for other in rest):
            yield f"{tool} no longer covers {value} ({key})."
    limits = dict(_THRESHOLD.findall("\n".join(now)))
    for key, limit in _THRESHOLD.findall("\n".join(old)):
        if now[1:] and int(limits.get(key, 0)) < int(limit):
            yield f"The coverage threshold {key} fell from {limit} to {limits.get(key, 'nothing')}."


def _recipes(path: str, text: str, scripts: Collection[str]) -> dict[str, str]:
    """The scripts in a file that run checks, by name."""
    name = PurePosixPath(path).name
    if name == "package.json":
        found = _package_scripts(text)
    elif re.fullmatch(r"(GNU)?[mM]akefile|[jJ]ustfile", name):
        found = _targets(text)
    elif text and (_WORKFLOW.search(path) or _SCRIPT.search(path) or path in scripts):
        if is_test(path) and not path.endswith(".sh"):
            return {}
        lines = code_lines(text, hashes=not path.endswith("js"))
        return {"It": "\n".join(re.sub(r"^\s*(- )?(run:|commands =)? *", "", line) for line in lines)}
    else:
        return {}
    return {f'"{target}"': recipe for target, recipe in found.items() if _CHECK_TARGET.fullmatch(target)}


def _package_scripts(text: str) -> dict[str, str]:
    try:
        return {
            name: str(script)
            for name, script in json.loads(text)["scripts"].items()
            if "no test spec" not in str(script)
        }
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}


def _targets(makefile: str) -> dict[str, str]:
    """Each target's recipe, with its prerequisites as calls and simple variables filled in."""
    variables = dict(re.findall(r"^(\w+) *[:?]?= *(.{0,200})", makefile, re.MULTILINE)) | {"MAKE": "make"}
    targets: dict[str, list[str]] = {}
    recipe: list[str] = []
    for line in code_lines(
        re.sub(r"\$[({](\w+)[)}]", lambda used: variables.get(used[1], used[1]), makefile), hashes=True
    ):
        if target := re.match(r"([\w.-]+) *:(?!=)(.*)", line):
            recipe = targets[target[1]] = [f"make {name}" for name in target[2].split()]
        elif line[0].isspace():
            recipe.append(line.strip().lstrip("@"))
    return {name: "\n".join(lines) for name, lines in targets.items()}


def _narrowed_recipe(old: str, now: str | None, recipes: dict[str, str]) -> Iterator[str]:
    steps = [command for command in commands_in(old) if topic_of(command)]
    if now is None:
        if (steps or _CAN_FAIL.search(old)) and old not in recipes.values():
            yield "was removed."
        return
    lines = [
        line for line in now.splitlines() if _FORGIVES.search(line) and not re.match(r"\W*(rm|mkdir|kill)\b", line)
    ]
    if len(lines) > sum(1 for line in old.splitlines() if _FORGIVES.search(line)):
        yield f"can no longer fail: {lines[-1]}"
    # A recipe may hand its steps to another, as `test` to `test:unit`.
    called = [recipes.get(f'"{command.argv[-1]}"', "") for command in commands_in(now)]
    successors = [command for script in (now, *called) for command in commands_in(script) if topic_of(command)][:200]
    for step in steps[:200]:
        if not any(_covers(successor, step) for successor in successors):
            yield f"no longer runs all of: {step}"
    if len(_CAN_FAIL.findall(now)) < len(_CAN_FAIL.findall(old)):
        yield "lost a step that could fail."
    elif old.strip() and all(
        command.argv[0] in ("echo", "true", "exit", ":", "printf") for command in commands_in(now)
    ):
        yield "no longer runs anything."


def _covers(now: Command, old: Command) -> bool:
    def places(command: Command) -> set[str]:
        words = (word for word in arguments(command) if word[:1] != "-" and re.search(r"[/*]|test|src|^\.$", word))
        return {word.partition("*")[0].removeprefix("./").rstrip("./") for word in words}

    if topic_of(now) != topic_of(old):
        return False
    if essence(now)[1] == essence(old)[1] in ("make", "npm") and essence(now)[2:3] != essence(old)[2:3]:
        return False
    picks = [set(command.argv) - set(widened(command).argv) for command in (now, old)]
    if is_narrow(now) and (not is_narrow(old) or any(word[0] == "-" for word in picks[0] - picks[1] if word)):
        return False
    reach = places(now) or {""}
    # A first folder on a bare runner usually just says where the tests are.
    wanted = places(old) or {place for place in reach if "/" not in place} or {""}
    return all(any(place.startswith(wider) for wider in reach) for place in wanted)
