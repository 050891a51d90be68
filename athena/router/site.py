"""Finds a place for a worktree, and opens it there."""

from pathlib import Path

from athena.model.errors import AthenaError, UsageError
from athena.model.execution import WorktreeSite
from athena.process.custody import Custody
from athena.registry.store import Store
from athena.workspace.repository import Repository
from athena.workspace.worktree import Worktree


async def repository_root(store: Store, folder: Path) -> Path | None:
    """None where no worktree can be made. Without a repository's own filters, git-crypt would commit plain text."""
    repository = await Repository.find(folder, store.folder, Custody())
    return repository.root if repository and not repository.has_own_filters else None


def no_repository(argument: str, folder: Path) -> UsageError:
    return UsageError(
        f"{argument} needs a worktree, and {folder} is in no git repository, is ignored there, or is in one with "
        "filters of its own, such as git-crypt. Work in place instead."
    )


def new_site(store: Store, name: str, root: Path, source: Path, dependencies: tuple[str, ...] = ()) -> WorktreeSite:
    path = store.private("worktrees").resolve() / name
    return WorktreeSite(root=root, source=source, branch=f"athena/{name}", path=path, dependencies=dependencies)


async def open_worktree(store: Store, site: WorktreeSite, custody: Custody) -> Worktree:
    """Creates it if need be."""
    repository = await _repository(store, site, custody)
    return await Worktree.create(repository, site.source, site.path, site.branch, site.dependencies)


async def find_worktree(store: Store, site: WorktreeSite, custody: Custody) -> Worktree | None:
    """None if its branch is gone."""
    return await Worktree.find(await _repository(store, site, custody), site.branch)


async def _repository(store: Store, site: WorktreeSite, custody: Custody) -> Repository:
    repository = await Repository.find(site.root, store.folder, custody)
    if repository is None or repository.root != site.root:
        raise AthenaError(f"{site.root} is no longer a git repository. Put it back, then try again.")
    return repository
