"""One verification, from the guards to the verdict."""

import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from athena.model.evidence import Ran
from athena.model.execution import Changes, Check, Findings
from athena.model.input import split_command
from athena.model.request import Verification
from athena.redact import Redactor
from athena.verifier.bench import Bench
from athena.verifier.runner import Command, Runner
from athena.verifier.verdict import decide

_SUBJECT = 200
_EVIDENCE = 600


@dataclass(frozen=True)
class Case:
    asked: Verification
    write_set: tuple[str, ...]
    answer: str
    """The agent's final answer, redacted."""
    ran: Sequence[Ran]
    changes: Changes | None
    """Against the state before the first attempt. None under a read-only profile, after which nothing is run."""
    read_before: Callable[[Sequence[str]], Awaitable[dict[str, bytes]]]


async def verify(case: Case, bench: Bench) -> Findings:
    proofs = [_exists(bench.folder, path) for path in case.asked.files]
    if case.changes is not None:
        runner = Runner(bench, case.changes.paths)
        proofs += [await _command(runner, line) for line in dict.fromkeys(case.asked.commands)]
    return Findings(verdict=decide(proofs, []), checks=[_shown(check, bench.config.redactor) for check in proofs])


def _exists(folder: Path, path: str) -> Check:
    if os.path.exists(folder / path):
        return Check(kind="file", subject=path, status="pass")
    return Check(kind="file", subject=path, status="fail", evidence="It does not exist.")


async def _command(runner: Runner, line: str) -> Check:
    result = await runner.run(Command(split_command(line)), "caller")
    return Check(kind="command", subject=line, status=result.status, evidence=result.evidence)


def _shown(check: Check, redactor: Redactor) -> Check:
    def cut(text: str, limit: int) -> str:
        safe = redactor.text(text)
        return safe if len(safe) <= limit else safe[: limit - 1] + "…"

    return check.model_copy(
        update={"subject": cut(check.subject, _SUBJECT), "evidence": cut(check.evidence, _EVIDENCE)}
    )
