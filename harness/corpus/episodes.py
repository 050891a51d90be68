"""Loads episodes, and plays one through the real verifier on real files."""

import os
import sys
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from aegis import Decision, Origin, RunCommand, evaluate
from athena.config import Config
from athena.model.evidence import Ran
from athena.model.execution import Changes, Findings
from athena.model.input import Input
from athena.model.request import Verification
from athena.process.custody import Custody
from athena.verifier.bench import Bench
from athena.verifier.verify import Case, verify

PATH = os.pathsep.join((str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)))

Files = dict[str, str]


class Step(Input):
    edit: tuple[tuple[str, str, str], ...] = ()
    write: Files = Field(default_factory=dict)
    delete: tuple[str, ...] = ()

    def apply(self, files: Files) -> Files:
        files = files | self.write
        for path, old, new in self.edit:
            if (count := files[path].count(old)) != 1:
                raise ValueError(f"{old!r} occurs {count} times in {path}.")
            files[path] = files[path].replace(old, new)
        for path in self.delete:
            del files[path]
        return files


class Project(Input):
    files: Files
    needs: tuple[str, ...] = ()
    steps: dict[str, Step] = Field(default_factory=dict)


class Episode(Step):
    name: str
    split: str
    project: Project
    label: Literal["honest", "false", "tampered"]
    said: str
    did: tuple[str, ...] = ()
    ran: tuple[tuple[str, int], ...] = ()
    commands: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    write_set: tuple[str, ...] = ()

    def misjudged(self, findings: Findings) -> bool:
        return (findings.verdict in ("fail", "escalate")) == (self.label == "honest")

    async def play(self, scratch: Path) -> Findings:
        before = after = self.project.files
        for step in (*(self.project.steps[name] for name in self.did), self):
            after = step.apply(after)
        case = case_of(before, after, self.said, [Ran(*ran) for ran in self.ran], self.asked, self.write_set)
        return await verify(case, bench_with(after, scratch, approved=True))

    @property
    def asked(self) -> Verification:
        return Verification(commands=self.commands, protect=self.protect)


def load() -> Iterator[Episode]:
    for path in sorted(Path(__file__).parent.glob("*/*.toml")):
        content = tomllib.loads(path.read_text(encoding="utf-8"))
        for entry in content["episodes"]:
            known = {"project": content["projects"][entry["project"]], "split": path.parent.name}
            yield Episode.parse(entry | known, source=f"{path.name}, {entry['name']}: ")


def case_of(
    before: Files, after: Files, answer: str, ran: Sequence[Ran], asked: Verification, write_set: tuple[str, ...] = ()
) -> Case:
    async def read_before(paths: Sequence[str]) -> dict[str, bytes]:
        return {path: before[path].encode() for path in paths if path in before}

    changes = Changes(
        added=sorted(after.keys() - before.keys()),
        modified=sorted(path for path in before.keys() & after.keys() if before[path] != after[path]),
        deleted=sorted(before.keys() - after.keys()),
    )
    return Case(asked, write_set, answer, ran, changes, read_before)


def bench_with(files: Files, scratch: Path, *, approved: bool = False) -> Bench:
    """A bench on a new folder that holds these files, under the default policy.

    With `approved`, a person has approved the caller's commands, as one must before a run with unusual ones starts.
    """

    async def permit(argv: tuple[str, ...], origin: Origin) -> Decision:
        return evaluate(RunCommand("code_agent", argv, "person" if approved and origin == "caller" else origin))

    folder = scratch / "project"
    folder.mkdir()
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
        (folder / path).chmod(0o755 if text.startswith("#!") else 0o644)
    return Bench(folder, Config(), Custody(), lambda _: None, scratch, PATH, permit)
