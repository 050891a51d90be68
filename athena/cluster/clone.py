"""A worker's copy of a repository. It has no files of its own, only the worktrees of tries."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import platformdirs
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_exponential

from athena.cluster.remote import Remote, identity, listed
from athena.config import load_config
from athena.model.errors import AthenaError
from athena.process.custody import Custody
from athena.registry.store import Store
from athena.workspace.git import Git, GitError
from athena.workspace.locks import exclusively
from athena.workspace.repository import Repository
from athena.workspace.store import digest

_FETCHED = "refs/athena/fetched"


def clones_folder(store: Store) -> Path:
    """Outside the state folder, which no agent may reach."""
    return platformdirs.user_cache_path("athena").resolve() / "clones" / digest(bytes(store.folder))[:16]


@dataclass(frozen=True)
class Clone:
    repository: Repository
    remote: Remote
    patience_s: float
    """For how long a failed fetch or push is repeated."""

    @classmethod
    async def open(cls, store: Store, url: str, patience_s: float) -> Self:
        settings = load_config().cluster
        if not (own := settings and listed(settings, url)):
            raise AthenaError(f"The worker does not list {url}. A person can add it to repositories under [cluster].")
        root = clones_folder(store) / digest(own.encode())[:16]
        if not (root / ".git").exists():
            async with exclusively(root.with_suffix(".lock")):
                await _create(root)
        if (repository := await Repository.find(root, store.folder, Custody())) is None:
            raise AthenaError(f"The worker's clone at {root} is broken. Delete it, then retry the task.")
        return cls(repository, Remote(own, store, repository.shared), patience_s)

    def serves(self, url: str) -> bool:
        return identity(url) == identity(self.remote.url)

    async def fetch(self, commits: Collection[str]) -> None:
        """The first is remembered, so that the next fetch brings only what is new since."""
        repository = self.repository
        async with exclusively(repository.records / "fetch"):
            known = await repository.resolve(_FETCHED)
            if set(commits) != {known}:
                await patiently(GitError, self.patience_s)(self.remote.fetch, commits, [known] if known else [])
                await repository.git.run("update-ref", _FETCHED, next(iter(commits)))

    async def move(self, branch: str, old: str | None, new: str, *, drop: str | None = None) -> None:
        await patiently(GitError, self.patience_s)(self.remote.move, branch, old, new, drop=drop)


def patiently(error: type[Exception], patience_s: float) -> AsyncRetrying:
    wait, stop = wait_exponential(0.5, max=10), stop_after_delay(patience_s)
    return AsyncRetrying(retry=retry_if_exception_type(error), wait=wait, stop=stop, reraise=True)


async def _create(root: Path) -> None:
    """Under another name first, so that a crash leaves no half of one."""
    if not (root / ".git").exists():
        (draft := root.with_suffix(".new")).mkdir(mode=0o700, exist_ok=True)
        await Git(draft, Custody()).run("init", "--quiet", "--template=")
        draft.replace(root)
