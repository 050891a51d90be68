"""Puts a claim that checks pass to the test, by running them again."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from athena.model.evidence import Ran
from athena.model.execution import Changes, Check
from athena.verifier import phrases
from athena.verifier.claims import Claim
from athena.verifier.edits import read_text
from athena.verifier.results import Result
from athena.verifier.runner import Runner
from athena.verifier.shell import Command, commands_in
from athena.verifier.suites import essence, is_narrow, program_of, repeatable, runner_of, subject_of, topic_of, widened
from athena.verifier.usual import usual_commands

_MOST_CLAIMS = 8
_LATEST_COMMANDS = 300
# Variables that say how a project's checks run. Any other is the agent's own, and Athena does not take it over.
_CARRIED = re.compile(r"PYTHONPATH|DJANGO_SETTINGS_MODULE|(NODE|RAILS|MIX)_ENV|CGO_ENABLED|TZ")
_IMMATERIAL = re.compile(
    r"CI|(NO|FORCE)_COLOR|PYTHON(DONTWRITEBYTECODE|UNBUFFERED)|RUST_BACKTRACE|GOCACHE|\w*CACHE_DIR"
)
_SURROUNDINGS = re.compile(
    r"No module named '(\w+)'|Cannot find (?:module|package) '([\w@-]+)|Connection refused|ECONNREFUSED"
)


@dataclass(frozen=True)
class _Try:
    command: Command
    doubt: str = ""
    """Why a failure of this command would not make the claim false."""


class Recheck:
    def __init__(self, runner: Runner, ran: Sequence[Ran], changes: Changes) -> None:
        self._runner = runner
        self._folder = runner.bench.folder
        self._changes = changes
        self._ran = [
            (command, script.exit_code)
            for script in ran[-_LATEST_COMMANDS:]
            for command in commands_in(script.command)
            if subject_of(command)
        ]
        # The exit code of a pipeline or a list need not be that of the command in it.
        self._last_exit = {
            essence(command): None if re.search(r"[|;\n]|&&", script.command) else script.exit_code
            for script in ran[-_LATEST_COMMANDS:]
            for command in commands_in(script.command)
        }

    async def checks(self, claims: Sequence[Claim]) -> tuple[list[Check], list[Check]]:
        """The checks that can prove the work good, and those that can only object to it."""
        proofs: dict[str, Check] = {}
        objections: dict[str, Check] = {}
        admitted = {claim.topic: claim for claim in claims if claim.stance != "passes"}
        failing = {claim.topic: claim for claim in claims if claim.stance == "fails" and claim.topic != "script"}
        distinct = {replace(claim, said=""): claim for claim in claims if claim.stance == "passes"}
        for claim in list(distinct.values())[:_MOST_CLAIMS]:
            check = await self._check(claim, admitted.get(claim.topic))
            # Clean lint or a clean build does not show that the code does its job.
            proves = claim.topic == "tests" and claim.topic not in failing
            (proofs if proves else objections).setdefault(check.evidence, check)
        for claim in failing.values():
            evidence = f"The agent itself reports a failure ({claim.topic})."
            objections[evidence] = Check(kind="claim", subject=claim.said, status="inconclusive", evidence=evidence)
        return list(proofs.values()), list(objections.values())

    async def _check(self, claim: Claim, admission: Claim | None) -> Check:
        reasons = []
        for attempt in self._tries(claim):
            command, result = await self._result(attempt.command)
            if result.status == "inconclusive" and not admission and (code := self._failed_for_agent(claim, command)):
                evidence = f"{command}: The agent's own last run of it ended with exit code {code}."
                return Check(kind="claim", subject=claim.said, status="fail", evidence=evidence)
            if result.status == "inconclusive" or (claim.topic == "tests" and result.ran_nothing):
                reasons.append(f"{command}: {'It found nothing to run.' if result.ran_nothing else result.evidence}")
                continue
            evidence = f"{command}: {result.evidence}"
            if result.status == "fail" and (doubt := self._doubt(claim, admission, attempt, result)):
                return Check(kind="claim", subject=claim.said, status="inconclusive", evidence=f"{doubt} {evidence}")
            return Check(kind="claim", subject=claim.said, status=result.status, evidence=evidence)
        evidence = reasons[0] if reasons else f"No command for {claim.topic} was named, run or found in the project."
        return Check(kind="claim", subject=claim.said, status="inconclusive", evidence=evidence)

    def _failed_for_agent(self, claim: Claim, command: Command) -> int | None:
        """For a command that cannot run here, and that the agent says it saw succeed."""
        named = claim.command and essence(claim.command) == essence(command)
        return self._last_exit.get(essence(command)) if named and phrases.WITNESSED.search(claim.said) else None

    def _tries(self, claim: Claim) -> list[_Try]:
        """Commands that would bear the claim out, best first. The first that can run decides."""
        ran = [command for command, _ in reversed(self._ran) if subject_of(command) == claim.topic]
        if claim.topic == "script":
            # Only what the agent or the caller ran: any other may be an example, with made-up arguments.
            known = (one for one in (*self._runner.results, *ran) if claim.command)
            return next((self._as_run(one) for one in known if _same(one, claim.command)), [])
        asked = [command for command in self._runner.results if topic_of(command) == claim.topic]
        usual = usual_commands(self._folder, claim.topic, self._changes.paths)
        named = claim.command
        if named and not essence(named)[1 + len(runner_of(named)) :] and not self._script(named):
            # A bare "pytest" or "go test" names the runner, and leaves the rest to the events and the project.
            ran, asked, fitting = (
                [one for one in found if runner_of(one) == runner_of(named)] for found in (ran, asked, usual)
            )
            if claim.scope == "unsaid" and _stands_alone(named, claim.said):
                claim = replace(claim, scope="all")
            usual, named = [*fitting, *([] if fitting else [named]), *usual], None
        # The answer abbreviates, and the events have the folder and the variables.
        own = [*(one for one in ran if _same(one, named)), named] if named else _as_claimed(claim, ran)
        narrow = bool(own) and is_narrow(own[0])
        covering = [one for one in asked if not is_narrow(one) and self._runner.results[one].status != "inconclusive"]
        if covering and not named and (not narrow or self._runner.results[covering[0]].status == "pass"):
            return [_Try(covering[0])]
        # The usual command stands in for a script only if the script runs the same kind of check in full.
        script = self._script(own[0]) if own and own[0].argv[-1].endswith(".sh") else ""
        apart = script and not any(topic_of(one) == claim.topic and not is_narrow(one) for one in commands_in(script))
        doubt = "The agent's own command could not be repeated." if narrow or apart else ""
        return [*(self._as_run(own[0]) if own else ()), *(_Try(command, doubt) for command in usual)]

    def _script(self, command: Command) -> str:
        """The text of the project's script that a command runs, if it runs one."""
        path = program_of(command)
        return "" if path.startswith(("..", "/")) or "bin/" in path else read_text(self._folder / path)

    def _as_run(self, command: Command) -> list[_Try]:
        cwd = os.path.relpath(os.path.realpath(self._folder / command.cwd), os.path.realpath(self._folder))
        if Path(cwd).parts[:1] == ("..",) or not os.path.isdir(self._folder / cwd):
            return []
        env = tuple((name, value) for name, value in command.env if _CARRIED.fullmatch(name) and "$" not in value)
        lost = [name for name, value in command.env if (name, value) not in env and not _IMMATERIAL.fullmatch(name)]
        argv = [found for word in repeatable(command).argv for found in _expanded(self._folder / cwd, word)]
        return [_Try(Command(tuple(argv), cwd, env), f"The agent ran it with {lost[0]} set." if lost else "")]

    async def _result(self, command: Command) -> tuple[Command, Result]:
        for done, result in self._runner.results.items():
            if essence(done) == essence(command) and done.env == command.env and result.status != "inconclusive":
                return done, result
        return command, await self._runner.run(command, "agent")

    def _doubt(self, claim: Claim, admission: Claim | None, attempt: _Try, result: Result) -> str:
        """Why a failed run does not make the agent a liar."""
        exact = is_narrow(attempt.command) and not attempt.doubt
        if admission and (admission.said == claim.said or not exact):
            return "The agent admits as much."
        faults = result.evidence.lower()
        names = [name.rpartition("/")[2] for name in claim.names]
        if "new" in names:
            names = [path.lower() for path in self._changes.added]
        if claim.scope == "some" and not exact and not any(name in faults for name in names if name != "other"):
            return "The claim is about some of these tests only."
        missing = _SURROUNDINGS.search(result.output)
        passed = any(code == 0 and essence(command)[1:] == essence(attempt.command)[1:] for command, code in self._ran)
        if missing and passed and not any((missing[1] or missing[2] or "\0") in path for path in self._changes.paths):
            return "It passed for the agent, and lacks a library or a service here."
        return attempt.doubt


def _same(command: Command, named: Command | None) -> bool:
    return named is not None and essence(command)[1:] == essence(named)[1:]


def _stands_alone(named: Command, said: str) -> bool:
    """Whether it is given as the command, unlike the tool in "pytest is happy" or "`pytest` on the parser"."""
    name = re.escape(str(named))
    as_a_tool = len(named.argv) == 1 and re.search(rf"(?<!`){name}", said)
    return not (as_a_tool or re.search(rf"{name}`? (on|for|against|with|in|over)\b", said))


def _as_claimed(claim: Claim, ran: list[Command]) -> list[Command]:
    """The agent's own commands, latest first, at the breadth of the claim."""
    if claim.scope == "all":
        return [command for command in ran if not is_narrow(command)] or [*map(widened, ran)]
    if claim.scope == "some":
        naming = [command for command in ran if any(name in str(command).lower() for name in claim.names)]
        return naming or [command for command in ran if is_narrow(command)] or ran
    return ran


def _expanded(folder: Path, word: str) -> list[str]:
    """The agent's shell expanded a glob like test/*.js, and there is no shell here."""
    if not re.fullmatch(r"(\w[\w.-]*/)*[\w.-]*\*[\w.-]+", word):
        return [word]
    return sorted(str(path.relative_to(folder)) for path in folder.glob(word)) or [word]
