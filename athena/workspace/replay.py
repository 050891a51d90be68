"""Replays the work of branches onto a commit.

Each branch starts from its own record of the user's uncommitted files. A plain merge would take that record for work,
and conflict with the user's later edits, so each piece of work is merged from its own starting point.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from athena.model.errors import AthenaError
from athena.workspace.repository import Repository
from athena.workspace.store import digest


class ConflictError(AthenaError):
    """Work that only a person can combine. Nothing was changed."""

    def __init__(self, cause: str, paths: Iterable[str], next_step: str) -> None:
        self.paths = sorted(set(paths))
        """Relative to the repository's root."""
        names = os.fsencode(", ".join(self.paths[:10])).decode(errors="backslashreplace")
        more = f" and {len(self.paths) - 10} more" if len(self.paths) > 10 else ""
        super().__init__(f"{cause}: {names}{more}. {next_step}")


class Work(BaseModel):
    """What one branch did: the difference between two commits."""

    model_config = ConfigDict(frozen=True)

    branch: str
    start: str
    end: str


async def replay(repository: Repository, works: Iterable[Work], onto: str) -> str:
    """A commit with all the work in it: `onto` itself if it has it already."""
    for work in works:
        if _receipt(repository, work).exists() or await repository.contains(onto, work.end):
            continue
        tree = await _merge(repository, work, onto)
        if tree != await repository.tree_of(onto):
            onto = await repository.commit(tree, f"Merge {work.branch}\n", onto, work.end)
    return onto


def record_applied(repository: Repository, work: Work) -> None:
    """History cannot tell that work went into uncommitted files, and replaying it over later edits would conflict."""
    _receipt(repository, work).touch(mode=0o600)


def forget_applied(repository: Repository, work: Work) -> None:
    _receipt(repository, work).unlink(missing_ok=True)


def _receipt(repository: Repository, work: Work) -> Path:
    return repository.records / f"applied-{digest(os.fsencode(repository.root))}-{work.end}"


async def _merge(repository: Repository, work: Work, onto: str) -> str:
    # Before git 2.40 merge-tree cannot be given a base, so both sides are made its children.
    sides = [await repository.commit(f"{side}^{{tree}}", "Side\n", work.start) for side in (onto, work.end)]
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    tree, *conflicts = await repository.git.fields("merge-tree", *options, *sides, ok=(0, 1))
    if conflicts:
        paths = (path.removesuffix(f"~{sides[0]}").removesuffix(f"~{sides[1]}") for path in conflicts)
        raise ConflictError(f"{work.branch} conflicts with other changes in", paths, "Merge that branch yourself.")
    return tree
