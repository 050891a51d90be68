"""Which commands count as checks: the usual test, lint and build runners, doing just that."""

import re
from pathlib import PurePosixPath

from aegis._decision import Decision
from aegis._questions import RunCommand

_ANY = r"( \S*)*"
_GOAL = r"(tests?|checks?|lint|build|typecheck|type-check|types|verify|compile|all|ci)([:_-](?!.*(deploy|publish))\S+)?"
_PYTHON_TOOL = rf"(pytest|unittest|mypy|pyright|flake8|pylint|compileall|py_compile|ruff check){_ANY}"
_NODE_TOOL = rf"(jest|vitest|mocha|tsc|eslint|playwright test){_ANY}"

# Matched against the arguments joined by spaces. Runners that take any target are held to targets that check.
_RUNNERS = re.compile(
    "|".join(
        (
            rf"((uv|poetry|pdm|pipenv|hatch) run )?(python[\d.]*( -[BEIsuq]+)* -m )?{_PYTHON_TOOL}",
            rf"(python[\d.]* -m )?(ruff format|black|isort) --check{_ANY}",
            r"(python[\d.]* -m )?(tox|nox)( -q| -[es] \w[\w.,-]*)*",
            rf"python[\d.]* manage\.py test{_ANY}",
            r"python[\d.]* (\w[\w-]*/)*(test_\w+|\w+_test|tests?)\.py( -[vq])?",
            r"node (\w[\w-]*/)*([\w-]+\.)?(tests?|spec)\.[cm]?js",
            rf"(npm|pnpm|yarn|bun) (run )?{_GOAL}( --silent| -s)?( --{_ANY})?",
            rf"((npx|pnpm exec|pnpm|yarn) )?{_NODE_TOOL}",
            rf"node --(test|check)( [^-\s]\S*| --test-[\w-]+(=\S+)?)*|(deno|bun) test{_ANY}",
            rf"go (test|vet|build){_ANY}|golangci-lint run{_ANY}",
            rf"cargo (test|check|clippy|build|nextest run|fmt --check){_ANY}",
            rf"(make|just)( -[sk]| -j ?\d*| {_GOAL})*",
            rf"(mvn|\./mvnw|gradle|\./gradlew)( -[qBo]| --offline| clean)*( {_GOAL})+( -[qBo]| -Dtest=\S+)*",
            rf"(dotnet|swift) (test|build){_ANY}|(mix|dart|flutter) test{_ANY}",
            rf"(ctest|phpunit|(bundle exec )?(rspec|rubocop)){_ANY}|(bundle exec )?rake( test| spec)",
        )
    )
)
# Servers for the page check. One that would share the whole folder must be bound to loopback.
_PORT = r"( (--port[ =]|-p )\d+| --strictPort| --host[ =](localhost|127\.0\.0\.1))*"
_SERVERS = re.compile(
    rf"(npm|pnpm|yarn|bun) (run )?(dev|start|serve|preview)( --)?{_PORT}"
    rf"|(npx )?(vite( dev| preview)?|next (dev|start)){_PORT}"
    r"|python[\d.]* -m http\.server( \d+)? (--bind|-b) (localhost|127\.0\.0\.1)( \d+)?( (--directory|-d) \w[\w/-]*)?"
    r"|python[\d.]* manage\.py runserver( (127\.0\.0\.1:)?\d+)?( --noreload)?"
    rf"|(python[\d.]* -m )?(flask( --app \w[\w.:]*)? run|uvicorn \w[\w.]*:\w+){_PORT}"
)
# Flags that make a runner start some other program, or delete a folder.
_ESCAPES = re.compile(
    r"--?(exec|toolexec|vettool|ldflags|config|script-shell|node-options|basetemp|build-and-test"
    r"|python-executable)(=.*)?",
    re.DOTALL,
)


def may_run(question: RunCommand) -> Decision:
    argv = question.argv
    shown = " ".join(argv)
    if not argv:
        return Decision("deny", "empty_command", "The command is empty.")
    if question.origin == "person":
        return Decision("allow", "given_by_person", f"A person gave the command {shown}.")
    if any(prefix and argv[: len(prefix)] == prefix for prefix in question.check_commands):
        return Decision("allow", "configured_check", f"{shown} is among check_commands.")
    if _is_among(_RUNNERS, argv):
        return Decision("allow", "usual_check", f"{shown} is a usual test, lint or build command.")
    if question.origin == "caller" and _is_among(_SERVERS, argv):
        return Decision("allow", "usual_server", f"{shown} is a usual development server.")
    detail = (
        f"{shown} is not a usual test, lint or build command. A person can add it to check_commands under [policy]."
    )
    return Decision("needs_approval", "unlisted_command", detail)


def _is_among(commands: re.Pattern[str], argv: tuple[str, ...]) -> bool:
    program = PurePosixPath(argv[0])
    name = program.name if program.parent.name in ("bin", ".bin") else argv[0]
    # A space inside an argument must not read as the gap between two.
    line = " ".join(re.sub(r"\s", "\0", word) for word in (name, *argv[1:]))
    return bool(commands.fullmatch(line)) and not any(_ESCAPES.fullmatch(word) for word in argv[1:])
