"""Where a worktree is and what its branch began from, recorded before it is built so that a crash loses neither."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from athena.model.errors import AthenaError
from athena.workspace.replay import Work, replay
from athena.workspace.repository import Repository
from athena.workspace.store import digest, write


class Place(BaseModel):
    """All that another process needs to reopen a worktree."""

    model_config = ConfigDict(frozen=True)

    root: Path
    """The user's checkout."""
    path: Path
    folder: Path
    """The working directory, at or below `path`."""
    branch: str
    start: str
    """The commit that the work began from, with the dependencies in it."""
    dependencies: tuple[Work, ...] = ()


def record(repository: Repository, branch: str, kind: str) -> Path:
    """A file in the state folder that says something about a branch."""
    return repository.records / f"{digest(branch.encode())}.{kind}"


async def recorded(repository: Repository, branch: str) -> Place | None:
    file = record(repository, branch, "json")
    if file.exists() and await repository.resolve(f"refs/heads/{branch}"):
        return Place.model_validate_json(file.read_bytes())
    return None


async def begin(repository: Repository, folder: Path, path: Path, branch: str, dependencies: Sequence[str]) -> Place:
    """Make the branch, from the user's files and the dependencies' work."""
    path = path.resolve()
    if await repository.resolve(f"refs/heads/{branch}"):
        raise AthenaError(f"The branch {branch} already exists. Rename or delete it, then try again.")
    if path.exists() and any(path.iterdir()):
        raise AthenaError(f"{path} is not empty, so it cannot become a worktree. Move it away, then try again.")
    works: dict[str, Work] = {}
    for name in dependencies:
        if (dependency := await recorded(repository, name)) is None:
            raise AthenaError(f"{branch} depends on {name}, which Athena did not make here or is gone. Run it again.")
        works |= {work.branch: work for work in await works_of(repository, dependency)}
    start = await replay(repository, works.values(), await repository.as_seen())
    inside = path / folder.resolve().relative_to(repository.root)
    place = Place(
        root=repository.root, path=path, folder=inside, branch=branch, start=start, dependencies=(*works.values(),)
    )
    async with repository.locked():
        record(repository, branch, "incomplete").touch(mode=0o600)
        write(record(repository, branch, "json"), place.model_dump_json().encode())
        await repository.git.run("branch", "--no-track", "--", branch, start)
    return place


async def works_of(repository: Repository, place: Place) -> list[Work]:
    if (tip := await repository.resolve(f"refs/heads/{place.branch}")) is None:
        raise AthenaError(f"The branch {place.branch} is gone. Restore it, or run its work again.")
    return [*place.dependencies, Work(branch=place.branch, start=place.start, end=tip)]
