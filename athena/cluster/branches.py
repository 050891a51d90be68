"""Makes a branch from given commits, such that Athena's worktrees and merges take it for one of their own."""

from collections.abc import Sequence

from athena.model.errors import AthenaError, UsageError
from athena.model.execution import WorktreeSite
from athena.workspace.place import Place, record
from athena.workspace.replay import Work
from athena.workspace.repository import Repository
from athena.workspace.store import write


async def plant(repository: Repository, site: WorktreeSite, start: str, tip: str, needed: Sequence[Work] = ()) -> None:
    """A branch that exists only ever moves forward."""
    present = await repository.resolve(f"refs/heads/{site.branch}")
    if present and await repository.contains(present, tip):
        tip = present
    elif present and not await repository.contains(tip, present):
        raise AthenaError(f"The branch {site.branch} in {site.root} has other work. Rename it, then try again.")
    folder = site.path / site.source.relative_to(site.root)
    place = Place(
        root=site.root, path=site.path, folder=folder, branch=site.branch, start=start, dependencies=(*needed,)
    )
    async with repository.locked():
        write(record(repository, site.branch, "json"), place.model_dump_json().encode())
        if tip != present:
            await repository.git.run("branch", "--force", "--no-track", "--", site.branch, tip)


async def require_folder(repository: Repository, commit: str, inside: str) -> None:
    """A link would lead the agent out of its worktree."""
    kind = ("cat-file", "-t", f"{commit}:{inside}")
    if inside != "." and await repository.git.line(*kind, ok=(0, 128)) != "tree":
        raise UsageError(f"working_directory: {inside} is no folder in commit {commit[:12]}. Commit a file in it.")
