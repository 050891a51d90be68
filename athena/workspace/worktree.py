"""A separate checkout for one piece of work, which starts from the user's files and ends as a commit on a branch."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from anyio.to_thread import run_sync

from athena.model.errors import AthenaError
from athena.workspace import files, trees
from athena.workspace.git import Git, nul_separated
from athena.workspace.ignore import read_rules
from athena.workspace.place import Place, begin, record, recorded, works_of
from athena.workspace.replay import Work
from athena.workspace.repository import Repository, disarmed_git, untracked, working_tree
from athena.workspace.store import write


@dataclass(frozen=True)
class Worktree:
    """One process at a time may use it, and only while no agent runs in it."""

    repository: Repository
    place: Place

    @classmethod
    async def create(
        cls, repository: Repository, folder: Path, path: Path, branch: str, dependencies: Sequence[str] = ()
    ) -> Self:
        """Raises ConflictError. Called again for the same branch, after a crash or `remove`, it continues that one."""
        place = await recorded(repository, branch) or await begin(repository, folder, path, branch, dependencies)
        worktree = cls(repository, place)
        if worktree._mark("incomplete").exists() or not place.path.exists():
            await worktree._build()
        return worktree

    @classmethod
    async def find(cls, repository: Repository, branch: str) -> Self | None:
        """None if the branch is gone. A person who deletes a parked branch has let its work go, so its folder goes."""
        if not (file := record(repository, branch, "json")).exists():
            return None
        worktree = cls(repository, Place.model_validate_json(file.read_bytes()))
        if await repository.resolve(worktree._ref) or (worktree.exists and not worktree._mark("lent").exists()):
            return worktree
        await worktree._demolish()
        return None

    async def rename(self, branch: str, path: Path | None = None) -> None:
        """`path` is where a worktree that has been removed would be built again."""
        repository, place, path = self.repository, self.place, path or self.place.path
        renamed = {"branch": branch, "path": path, "folder": path / place.folder.relative_to(place.path)}
        async with repository.locked():
            await repository.git.run("branch", "-m", "--", self.place.branch, branch)
            write(self._mark("json"), self.place.model_copy(update=renamed).model_dump_json().encode())
            for file in repository.records.glob(self._mark("*").name):
                file.rename(record(repository, branch, file.suffix[1:]))

    async def save(self, message: str, litter: Sequence[str] = (), *, park: bool = False) -> str:
        """Commit the files on the branch, and return its tip. `litter`, relative to the folder, is reverted.

        With `park` it then steps off the branch: git lets the user check out only a branch that no worktree is on.
        """
        repository, place, git = self.repository, self.place, await self._git()
        tree, tip = await self._files(git), await repository.resolve(self._ref)
        if tip is None or not await repository.contains(tip, place.start):
            tip = place.start  # The agent deleted or rewound the branch.
        if self._mark("lent").exists():
            # Parked, or in a trial merge. The files are not the branch's work, but a person may have edited them.
            if (leftovers := await self._commit(tree, "Save the files left in the worktree\n", tip)) != tip:
                await repository.git.run("update-ref", f"refs/athena/leftovers/{place.branch}", leftovers)
        else:
            tip = await self._commit(await self._without(litter, tree), message, tip)
        await repository.git.run("update-ref", self._ref, tip)
        await self._switch(git, tree, tip, detach=park)
        return tip

    async def lend(self, commit: str | None) -> None:
        """Show another commit's files, or with None the branch's again. Unsaved changes are dropped."""
        git = await self._git()
        await self._switch(git, await self._files(git), commit or self._ref, detach=bool(commit))

    async def works(self) -> list[Work]:
        """The saved work: the dependencies', then the branch's own."""
        return await works_of(self.repository, self.place)

    async def remove(self, *, delete_branch: bool = False) -> None:
        """Save, then remove the folder. Safe to repeat."""
        if self.exists:
            await self._refuse_nested_repositories()
            await self.save("Save unfinished work\n")
        await self._demolish()
        if delete_branch:
            async with self.repository.locked():
                if await self.repository.resolve(self._ref):
                    await self.repository.git.run("branch", "-D", "--", self.place.branch)
            for kind in ("json", "included"):
                self._mark(kind).unlink(missing_ok=True)
        self._mark("incomplete").unlink()

    @property
    def exists(self) -> bool:
        return self.place.path.exists() and not self._mark("incomplete").exists()

    @property
    def _ref(self) -> str:
        return f"refs/heads/{self.place.branch}"

    def _mark(self, kind: str) -> Path:
        return record(self.repository, self.place.branch, kind)

    def _git_folder(self) -> Path | None:
        """Found from the repository's side, since an agent can rewrite the worktree's own `.git` file."""
        for pointer in self.repository.shared.glob("worktrees/*/gitdir"):
            if os.path.normpath(pointer.parent / read_rules(pointer).strip()) == str(self.place.path / ".git"):
                return pointer.parent
        return None

    async def _git(self) -> Git:
        if (git_folder := self._git_folder()) is None or not self.place.path.exists():
            raise AthenaError(f"{self.place.path} is no longer a worktree. Saved work is on {self.place.branch}.")
        return await disarmed_git(self.place.path, git_folder, self.repository.git.custody)

    async def _build(self) -> None:
        await self._demolish()
        async with self.repository.locked():
            options = ("--quiet", "--no-checkout", "--detach")
            await self.repository.git.run("worktree", "add", *options, str(self.place.path), self._ref)
        git = await self._git()
        await git.run("read-tree", "--reset", "-u", self._ref)
        await git.run("symbolic-ref", "HEAD", self._ref)
        write(self._mark("included"), nul_separated(await self._copy_included()))
        self.place.folder.mkdir(parents=True, exist_ok=True)
        self._mark("incomplete").unlink()

    async def _demolish(self) -> None:
        # Marked first, so that what a crash leaves half built or half removed is never saved as work.
        self._mark("incomplete").touch(mode=0o600)
        await run_sync(_remove_folder, self.place.path)
        async with self.repository.locked():
            if git_folder := self._git_folder():
                shutil.rmtree(git_folder)
        self._mark("lent").unlink(missing_ok=True)

    async def _copy_included(self) -> list[str]:
        root, path = self.place.root, self.place.path
        if not (root / ".worktreeinclude").is_file():
            return []
        listed = await self.repository.git.fields("ls-files", "-oiz", "--exclude-from=.worktreeinclude")

        def copy() -> list[str]:
            # Those that are not ignored are there already.
            missing = [name for name in listed if not name.endswith("/") and not files.is_obstructed(path, name, ())]
            for name in missing:
                files.install(root / name, path, name, {})
            return missing

        return await run_sync(copy)

    async def _files(self, git: Git) -> str:
        """Copies such as `.env` stay out, even if the agent stopped ignoring them."""
        return await working_tree(git, leave_out=os.fsdecode(self._mark("included").read_bytes()).split("\0")[:-1])

    async def _without(self, litter: Sequence[str], tree: str) -> str:
        if not litter:
            return tree
        git, inside = self.repository.git, self.place.folder.relative_to(self.place.path)
        paths = {str(inside / path) for path in litter}
        changed = await trees.differences(git, self.place.start, tree)
        return await trees.edited(git, tree, {path: old for path, (old, _) in changed.items() if path in paths})

    async def _commit(self, tree: str, message: str, tip: str) -> str:
        return tip if tree == await self.repository.tree_of(tip) else await self.repository.commit(tree, message, tip)

    async def _switch(self, git: Git, tree: str, target: str, *, detach: bool) -> None:
        """Turn the files, which are `tree` now, into `target`."""
        if detach:
            self._mark("lent").touch(mode=0o600)
        git_folder = Path(git.env["GIT_DIR"])
        # Through a new index, so that a lock left by an agent's killed git does not matter.
        with TemporaryDirectory(dir=git_folder) as scratch:
            index = Path(scratch, "index")
            if (git_folder / "index").exists():
                shutil.copy2(git_folder / "index", index)
            await git.with_env(GIT_INDEX_FILE=index).run("read-tree", "--reset", tree)
            await git.with_env(GIT_INDEX_FILE=index).run("read-tree", "--reset", "-u", target)
            index.replace(git_folder / "index")
        await git.run(
            *(("update-ref", "--no-deref", "HEAD", target) if detach else ("symbolic-ref", "HEAD", self._ref))
        )
        self.place.folder.mkdir(parents=True, exist_ok=True)
        if not detach:
            self._mark("lent").unlink(missing_ok=True)

    async def _refuse_nested_repositories(self) -> None:
        git = await self._git()
        staged = (record.split("\t", 1) for record in await git.fields("ls-files", "-sz"))
        submodules = [path for about, path in staged if about.startswith(trees.SUBMODULE)]
        for path in (*submodules, *await untracked(git)):
            if os.path.lexists(self.place.path / path / ".git"):
                raise AthenaError(
                    f"{self.place.path / path} is a repository of its own, which {self.place.branch} cannot hold. "
                    "Move or delete it, then try again."
                )


def _remove_folder(path: Path) -> None:
    if files.is_real_folder(path):
        for folder, _, _ in os.walk(path):
            os.chmod(folder, 0o700)  # Go, for one, makes its folders read-only.
        shutil.rmtree(path)
