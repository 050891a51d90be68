"""A user's git repository, used without running anything that it configures and without touching its index."""

import os
import shutil
from collections.abc import Collection
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from athena.process.custody import Custody
from athena.workspace.git import Git, nul_separated
from athena.workspace.ignore import CACHES, git_folders, repository_root
from athena.workspace.locks import exclusively
from athena.workspace.store import digest

_SETTINGS = {
    "core.safecrlf": "false",
    "core.sparseCheckout": "false",
    "core.splitIndex": "false",
    "core.ignoreStat": "false",
    "submodule.recurse": "false",
}
_PROGRAMS = r"^(filter|merge|lfs)\..+\.(clean|smudge|process|required|driver|path)$"
_HARMLESS = {"driver": "git merge-file %A %O %B", "required": "false"}
_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Athena"), ("EMAIL", "athena@localhost"))
}


@dataclass(frozen=True)
class Repository:
    root: Path
    shared: Path
    """The git folder that all its checkouts share."""
    git: Git
    records: Path
    """Athena's notes on this repository, in the state folder."""

    @classmethod
    async def find(cls, folder: Path, state: Path, custody: Custody) -> Self | None:
        """None if the folder is in no repository, or is ignored there: no worktree would hold its files."""
        folder = folder.resolve()
        if (found := repository_root(str(folder))) is None:
            return None
        root, (own, shared) = Path(found), git_folders(found)
        if not (own / "HEAD").is_file():
            return None
        git = await disarmed_git(root, own, custody)
        inside = nul_separated([f"./{folder.relative_to(root)}"])
        if folder != root and await git.run("check-ignore", "-z", "--stdin", stdin=inside, ok=(0, 1)):
            return None
        shared = shared.resolve()
        return cls(root, shared, git, state.absolute() / "repositories" / digest(os.fsencode(shared)))

    @property
    def has_own_filters(self) -> bool:
        """Its configuration defines filters, which Athena will not run."""
        return any(key.endswith((".clean", ".process")) and not value for key, value in self.git.settings.items())

    def locked(self) -> AbstractAsyncContextManager[None]:
        """git fails instead of waiting when two processes add or remove worktrees and branches."""
        return exclusively(self.records / "lock")

    async def resolve(self, name: str) -> str | None:
        return await self.git.line("rev-parse", "-q", "--verify", f"{name}^{{commit}}", ok=(0, 1)) or None

    async def tree_of(self, commit: str) -> str:
        return await self.git.line("rev-parse", f"{commit}^{{tree}}")

    async def contains(self, descendant: str, commit: str) -> bool:
        return descendant == commit or not await self.git.line("rev-list", "-1", commit, f"^{descendant}", "--")

    async def commit(self, tree: str, message: str, *parents: str) -> str:
        options = [word for parent in parents for word in ("-p", parent)]
        text = message.replace("\0", "").encode(errors="replace")
        return await self.git.with_env(**_IDENTITY).line("commit-tree", "--no-gpg-sign", *options, tree, stdin=text)

    async def as_seen(self) -> str:
        """A commit of the files as the user sees them: HEAD itself if they do not differ from it."""
        head, tree = await self.resolve("HEAD"), await working_tree(self.git)
        if head and tree == await self.tree_of(head):
            return head
        return await self.commit(tree, "Record uncommitted files\n", *filter(None, [head]))


async def disarmed_git(checkout: Path, git_folder: Path, custody: Custody) -> Git:
    """git for one checkout, with only those filters and merge drivers that the user's own configuration defines."""
    git = Git(checkout, custody, settings=_SETTINGS).with_env(GIT_DIR=git_folder, GIT_WORK_TREE=checkout)
    fields = await git.fields("config", "-z", "--show-scope", "--get-regexp", _PROGRAMS, ok=(0, 1))
    programs: dict[str, str] = {}
    for scope, setting in zip(fields[::2], fields[1::2], strict=True):
        key, has_value, value = setting.partition("\n")
        if scope in ("system", "global"):
            programs[key] = value if has_value else "true"
        else:
            programs.setdefault(key, _HARMLESS.get(key.rpartition(".")[2], ""))
    return replace(git, settings={**_SETTINGS, **programs})


async def working_tree(git: Git, leave_out: Collection[str] = ()) -> str:
    """A tree of a checkout's tracked and untracked files. `git add` would run git inside each submodule."""
    with TemporaryDirectory() as scratch:
        if (index := Path(git.env["GIT_DIR"], "index")).exists():
            shutil.copy2(index, scratch)
        git = git.with_env(GIT_INDEX_FILE=Path(scratch, "index"))
        await _distrust_flags(git)
        fields = await git.fields("diff-files", "--raw", "--ignore-submodules=dirty", "-z")
        changed = dict(zip(fields[1::2], fields[::2], strict=True))
        # A submodule that is not checked out has not been deleted.
        deleted = [path for path, raw in changed.items() if raw.endswith("D") and not raw.startswith(":160000")]
        # What became a folder goes first, or git would not list the files in it.
        await _update(git, deleted, "--force-remove")
        present = {*changed, *await untracked(git)} - {*deleted}
        await _update(git, [path for path in present if not path.endswith("/")], "--add", "--remove", "--replace")
        await _update(git, leave_out, "--force-remove")
        return await git.line("write-tree")


async def untracked(git: Git) -> list[str]:
    """Files that are neither tracked nor ignored. A nested repository is listed as its folder, with a slash."""
    return await git.fields("ls-files", "-oz", "--exclude-standard", *(f"--exclude={name}" for name in CACHES))


async def _distrust_flags(git: Git) -> None:
    """Edits to assume-unchanged and skip-worktree files are the user's too. Absent ones are a sparse checkout's."""
    flagged = [record[2:] for record in await git.fields("ls-files", "-vz") if record[0] in "hsS"]
    present = [path for path in flagged if os.path.lexists(git.cwd / path)]
    await _update(git, present, "--no-assume-unchanged")
    await _update(git, present, "--no-skip-worktree")


async def _update(git: Git, paths: Collection[str], *options: str) -> None:
    if paths:
        await git.run("update-index", *options, "-z", "--stdin", stdin=nul_separated(paths))
