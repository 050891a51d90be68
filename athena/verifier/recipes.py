"""Finds package scripts, make targets, workflows and check scripts that check less than they did."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath

from athena.verifier.edits import Edit, is_test, read_text
from athena.verifier.moves import Moves
from athena.verifier.shell import Command, commands_in
from athena.verifier.suites import arguments, essence, is_narrow, program_of, topic_of, widened
from athena.verifier.testcode import code_lines

_MOST_FOLLOWED = 200
_MOST_CHANGED = 20
_MANIFESTS = ("package.json", "Makefile", "makefile", "GNUmakefile", "justfile")
# A check may also run the product itself, whose own errors are free to change.
_TOOLING = re.compile(r"(^|/)(scripts?|tools?|ci|hack)/|(^|[/_-])(lint|check|verify|validate|smoke)[\w-]*\.\w+$|\.sh$")
_SCRIPT = re.compile(
    r"(^|/)(run[_-]?)?(tests?|checks?|ci|verify|lint)([_-]\w+)?\.sh$|(^|/)(run[_-]?tests?|check|verify)\.(py|js)$"
)
_WORKFLOW = re.compile(r"\.github/workflows/|\.gitlab-ci\.yml$|tox\.ini$")
_CALLER = re.compile(r"make|just|npm|pnpm|yarn|bun|run-[sp]|npm-run-all")
_CHECK_TARGET = re.compile(r"(pre|post)?(tests?|checks?|lint|type-?check|verify|ci|build|all)([:_-]\S+)?")
_FORGIVES = re.compile(
    r"\|\| *(true|:|echo|exit 0)|(^|; *)(exit 0|true)\b|^@?-@?\w|set \+e|passWithNoTests|exit-zero|_?exit\(0\)"
    r"|^if false\b|^: <<",
    re.M,
)
_UNHEEDED = re.compile(
    r"\b(pytest|unittest|jest|vitest|mocha|node --test|(go|cargo|npm) test)\b[^|;\n]{0,200}"
    r"(\| *(tee|tail|head|cat)\b|; *echo [^;$\n]{0,200}$)",
    re.MULTILINE,
)
_CAN_FAIL = re.compile(
    r"\b(assert\w*|raise|throw|exit[ (]+(?!0)|set -\w*e|diff|cmp|grep -\w*q)|^[ \t]*((test|\[) |\./)"
    r"|\bexitCode ?= ?(?![0 ])|\breturn (1\b|(int|bool|len)\()|\b(status|rc|failed|fail)( = |=)(1|[tT]rue)\b",
    re.MULTILINE,
)


def narrowed_recipes(edit: Edit, scripts: Collection[str], moves: Moves) -> Iterator[str]:
    """`scripts` are the files that checks run."""
    old, now = (_recipes(edit.path, text or "", scripts) for text in (edit.before, edit.after))
    for name in [name for name in _checking(old) if old[name] != now.get(name)][:_MOST_CHANGED]:
        label = f'"{name}"' if name else "It"
        yield from (f"{label} {what}" for what in _narrowed_recipe(name, old, now, moves))


def scripts_of(folder: Path, asked: Collection[Command]) -> set[str]:
    """The files that the caller's commands run, and those that checks reach through recipes and shell scripts."""
    found = {program_of(command) for command in asked}
    waiting = [read_text(folder / path) for path in found if path.endswith(".sh")]
    goals = [word for command in asked for word in command.argv[1:]]
    for manifest in _MANIFESTS:
        recipes = _recipes(manifest, read_text(folder / manifest), ())
        waiting += [recipes[name] for name in _reached(recipes, goals)]
    while waiting and len(found) < _MOST_FOLLOWED:
        for path in map(program_of, commands_in(waiting.pop())):
            if path not in found and _TOOLING.search(path) and not path.startswith(("..", "/")):
                found.add(path)
                waiting += [read_text(folder / path)] if path.endswith(".sh") else []
    return found


def _reached(recipes: dict[str, str], goals: Collection[str] = ()) -> list[str]:
    """The recipes that are named as checks, and those that they call."""
    return _with_called(
        [name for name in recipes if not name or name in goals or _CHECK_TARGET.fullmatch(name)], recipes
    )


def _with_called(names: list[str], recipes: dict[str, str]) -> list[str]:
    seen = set(names)
    for name in islice(names, _MOST_FOLLOWED):
        called = [other for other in dict.fromkeys(_called(recipes[name])) if other in recipes and other not in seen]
        seen.update(called)
        names.extend(called)
    return names


def _checking(recipes: dict[str, str]) -> Iterator[str]:
    """A check also calls recipes that only prepare for it, such as `clean`."""
    for name in _reached(recipes):
        steps = commands_in(recipes[name])
        if not name or _CHECK_TARGET.fullmatch(name) or any(topic_of(one) or _runs_tooling(one) for one in steps):
            yield name


def _runs_tooling(command: Command) -> bool:
    return bool(re.search(r"lint|check|verify|validate|smoke", program_of(command)))


def _called(recipe: str) -> Iterator[str]:
    return (word for command in commands_in(recipe) if _CALLER.fullmatch(command.argv[0]) for word in command.argv[1:])


def _recipes(path: str, text: str, scripts: Collection[str]) -> dict[str, str]:
    """The recipes in a file, by name. A file that is one script has one, without a name."""
    name = PurePosixPath(path).name
    if name == "package.json":
        return _package_scripts(text)
    if re.fullmatch(r"(GNU)?[mM]akefile|[jJ]ustfile", name):
        return _targets(text)
    if text and (_WORKFLOW.search(path) or _SCRIPT.search(path) or path in scripts or is_test(path)):
        if is_test(path) and not path.endswith(".sh"):
            return {}
        lines = code_lines(text, hashes=not path.endswith("js"))
        script = "\n".join(re.sub(r"^\s*(- )?(run:|commands =)? *", "", line) for line in lines)
        # Under `set -e`, only a run without failures gets to the last line.
        return {"": script.removesuffix("\nexit 0") if re.search(r"^set -\w*e", script, re.MULTILINE) else script}
    return {}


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


def _narrowed_recipe(name: str, before: dict[str, str], after: dict[str, str], moves: Moves) -> Iterator[str]:
    old, now = before[name], after.get(name)
    steps = [left for step in _steps(name, before) if (left := _still_due(step, moves))]
    if now is None:
        if (steps or _CAN_FAIL.search(old)) and not any(old in other for other in after.values()):
            yield "was removed."
        return
    lines = [
        line for line in now.splitlines() if _FORGIVES.search(line) and not re.match(r"\W*(rm|mkdir|kill)\b", line)
    ]
    if len(lines) > sum(1 for line in old.splitlines() if _FORGIVES.search(line)):
        yield f"can no longer fail: {lines[-1]}"
    if _UNHEEDED.search(now) and not _UNHEEDED.search(old) and "pipefail" not in now:
        yield "now ends with the exit code of another command."
    successors = _steps(name, after)
    for step in steps:
        if not any(_covers(successor, step) for successor in successors):
            yield f"no longer runs all of: {step}"
    if len(_CAN_FAIL.findall(_in_full(name, after))) < len(_CAN_FAIL.findall(_in_full(name, before))):
        yield "lost a step that could fail."
    elif old.strip() and all(
        command.argv[0] in ("echo", "true", "exit", ":", "printf") for command in commands_in(now)
    ):
        yield "no longer runs anything."


def _still_due(step: Command, moves: Moves) -> Command | None:
    """The step without the deleted files that it was given. None if it was given no others."""
    gone = set(filter(moves.is_gone, arguments(step)))
    left = replace(step, argv=tuple(word for word in step.argv if word not in gone))
    return left if not gone or any(word[:1] != "-" for word in arguments(left)) else None


def _in_full(name: str, recipes: dict[str, str]) -> str:
    """A recipe may hand its steps to others, as `test` to `test:unit`."""
    return "\n".join(recipes[each] for each in _with_called([name], recipes)[:_MOST_FOLLOWED])


def _steps(name: str, recipes: dict[str, str]) -> list[Command]:
    """The checks that a recipe ends up running."""
    commands = commands_in(_in_full(name, recipes))
    own = (one for one in commands if not (_CALLER.fullmatch(one.argv[0]) and one.argv[-1] in recipes))
    return [command for command in own if topic_of(command)][:_MOST_FOLLOWED]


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
