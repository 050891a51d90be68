"""What a command's exit code and output say about the work."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from athena.model.execution import Verdict

_LINES = 6
_WIDTH = 160
_ROOM = 480

_NOT_INSTALLED = re.compile(
    r"^\S*python[\d.]*: No module named \S+$|^ModuleNotFoundError: No module named 'pytest'$"
    r"|^(/\S+/)?(ba|da|z)?sh: (line )?(\d+: )?\S+: (command )?not found$"
    r"|^make(\[\d+\])?: [^\s*]+: (No such file or directory|Command not found)$"
    r"|^(/usr/bin/)?env: \S+: No such file or directory$"
    r"|^error: (no such command: |rustup could not choose|'cargo-\w+' is not installed|Failed to spawn: )"
    r"|^npm (error|ERR!) (npx canceled due to missing packages|could not determine executable)",
    re.MULTILINE,
)
_NOTHING_TO_RUN = re.compile(
    r"^[= ]*(no tests ran|\d+ deselected) in |^Ran 0 tests|^No tests? (files )?found|^[#\u2139] tests 0$"
    r"|\[no test files\]|\[no tests to run\]|^running 0 tests|^ *0 passing|^Error: no test specified"
    r"|Missing script: |No rule to make target '[\w-]+'\.  Stop|^[= ]*\d+ skipped in |Nothing to be done for"
    r"|Start directory is not importable|^NO TESTS RAN",
    re.MULTILINE,
)
_SOME_RAN = re.compile(
    r"\b[1-9]\d{0,8} (passed|failed|passing|failing)|^Ran [1-9]|^[#\u2139] tests [1-9]|^(ok|FAIL) *\t\S+\s\S+$",
    re.MULTILINE,
)
_FAULT = re.compile(
    r"^(FAILED|ERROR|FAIL|E  |--- FAIL|not ok|✖|●|error\b(?!: \|)|[+-] +\S|panic:|[\w.]*(Error|Exception)\b"
    r"|(expected|actual|left|right): \S)"
    r"|^\S+:\d+(:\d+)?: |panicked at|: error\b"
)
_TOTAL = re.compile(r"\b\d{1,9} (passed|failed|passing|failing)|^Ran \d+ test|^[#\u2139] (pass|fail) \d|^ok\s+\S+\t")


@dataclass(frozen=True)
class Result:
    status: Verdict
    evidence: str
    output: str = ""
    """Both ends of the output, redacted."""
    exit_code: int | None = None

    @property
    def ran_nothing(self) -> bool:
        """The runner started, and found no test or target."""
        return bool(_NOTHING_TO_RUN.search(self.output)) and not _SOME_RAN.search(self.output)


def read(argv: tuple[str, ...], exit_code: int | None, output: str) -> Result:
    lines = [line.strip(" =\t")[:_WIDTH] for line in output.splitlines() if line.strip(" =-\t")]
    totals = [line for line in lines if _TOTAL.search(line)][-2:]
    if exit_code == 0:
        return Result("pass", "\n".join(totals or lines[-1:]) or "Exit code 0.", output, 0)
    if exit_code is None:
        return Result("inconclusive", "Its warden was killed before it ended.", output)
    if (missing := _NOT_INSTALLED.search(output)) and not _SOME_RAN.search(output):
        line = output[missing.start() :].partition("\n")[0]
        return Result("inconclusive", f"{PurePosixPath(argv[0]).name} could not run: {line}", output)
    ending = f"Exit code {exit_code}." if exit_code > 0 else f"Killed by signal {-exit_code}."
    return Result("fail", "\n".join([ending, *_telling(lines, totals)]), output, exit_code)


def _telling(lines: list[str], totals: list[str]) -> list[str]:
    """The lines that name the first faults, then the totals; failing that, the end."""
    faults = list(dict.fromkeys(line for line in lines if _FAULT.search(line) and line not in totals))
    # pytest's short summary has a name and a reason on each line, which says most in the least room.
    summary = [line for line in faults if line.startswith(("FAILED ", "ERROR ")) and " - " in line]
    chosen = (summary or faults)[:_LINES] or [line for line in lines[-_LINES:] if line not in totals]
    while len(chosen) > 1 and sum(map(len, chosen + totals)) > _ROOM:
        chosen.pop(-1 if faults else 0)
    return chosen + totals
