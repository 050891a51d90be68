"""One verification, from the guards to the verdict."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import anyio

from athena.model.evidence import Ran
from athena.model.execution import Changes, Check, Findings
from athena.model.input import split_command
from athena.model.request import Verification
from athena.redact import Redactor
from athena.verifier.bench import Bench
from athena.verifier.claims import claims_in
from athena.verifier.deeds import untrue_deeds
from athena.verifier.edits import ReadBefore, read_edits, without_litter
from athena.verifier.guards import boundaries, tampering
from athena.verifier.moves import moves_in
from athena.verifier.pages import check_pages
from athena.verifier.recheck import Recheck
from athena.verifier.recipes import scripts_of
from athena.verifier.runner import Runner
from athena.verifier.shell import Command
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
    read_before: ReadBefore
    resumed: Changes | None = None
    """What the execution that this one resumes changed. The agent may well speak of that too."""


async def verify(case: Case, bench: Bench) -> Findings:
    proofs = [_exists(bench.folder, path) for path in case.asked.files]
    objections: list[Check] = []
    if case.changes is not None:
        changes = without_litter(case.changes)
        # First, since the commands run the agent's code, which may rewrite what the guards read.
        objections += await _inspect(case, changes, bench.folder)
        runner = Runner(bench, changes.paths)
        proofs += [await _command(runner, line) for line in dict.fromkeys(case.asked.commands)]
        proofs += await check_pages(case.asked.pages, case.asked.serve, runner)
        claims = await anyio.to_thread.run_sync(claims_in, case.answer)
        proven, doubted = await Recheck(runner, case.ran, changes).checks(claims)
        proofs += proven
        objections += doubted
    checks = [_shown(check, bench.config.redactor) for check in (*proofs, *objections)]
    return Findings(verdict=decide(proofs, objections), checks=checks)


async def _inspect(case: Case, changes: Changes, folder: Path) -> list[Check]:
    """All that can be told from the files, without running anything."""
    asked = [Command(split_command(line)) for line in case.asked.commands]
    scripts = await anyio.to_thread.run_sync(scripts_of, folder, asked)
    edits = await read_edits(folder, changes, case.read_before, scripts)
    moves = await anyio.to_thread.run_sync(moves_in, edits, folder)
    spoken_of = Changes(**{kind: [*getattr(changes, kind), *paths] for kind, paths in case.resumed or Changes()})
    return [
        *boundaries(case.asked.protect, case.write_set, changes),
        *await anyio.to_thread.run_sync(tampering, edits, scripts, case.answer, moves),
        *await untrue_deeds(case.answer, folder, spoken_of, edits, case.read_before),
    ]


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
