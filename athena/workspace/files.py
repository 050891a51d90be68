"""Puts files from a git tree into a user's folder: whole, and never through a symlink."""

import os
import secrets
import shutil
import stat
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from athena.workspace.git import Git, nul_separated
from athena.workspace.ignore import parents


def is_obstructed(folder: Path, path: str, expendable: Collection[str]) -> bool:
    """Whether changing a path is forbidden, or would destroy or pass through a file that is not expendable."""
    holder = folder
    for above in parents(path):
        if not is_real_folder(folder / above):
            in_the_way = os.path.lexists(folder / above) and above not in expendable
            return in_the_way or not os.access(holder, os.W_OK)
        holder = folder / above
    in_the_way = any(str(file.relative_to(folder)) not in expendable for file in _files_at(folder / path))
    return in_the_way or not os.access(holder, os.W_OK)


@asynccontextmanager
async def staged(git: Git, tree: str, paths: Iterable[str]) -> AsyncIterator[Path]:
    """A scratch folder with these files of a tree, so that all are known to be readable before any is written."""
    with TemporaryDirectory() as scratch:
        files = Path(scratch, "files")
        files.mkdir()
        git = replace(git, cwd=files).with_env(GIT_INDEX_FILE=Path(scratch, "index"), GIT_WORK_TREE=files)
        await git.run("read-tree", tree)
        await git.run("checkout-index", "-z", "--stdin", stdin=nul_separated(paths))
        yield files


def remove(folder: Path, paths: Iterable[str], keep: Collection[str]) -> None:
    """Remove files, and the folders that this empties unless they are in `keep`."""
    for path in paths:
        (folder / path).unlink(missing_ok=True)
        prune(folder, os.path.dirname(path), keep)


def prune(folder: Path, path: str, keep: Collection[str]) -> None:
    steps = [*parents(path), path]
    if all(is_real_folder(folder / step) for step in steps):
        with suppress(OSError):
            while steps and steps[-1] and steps[-1] not in keep:
                (folder / steps.pop()).rmdir()


def make_folders(folder: Path, steps: Iterable[str], modes: Mapping[str, int]) -> None:
    """Make those that are missing, outermost first. `modes` names a folder with a slash at its end."""
    for step in steps:
        if not is_real_folder(folder / step):
            (folder / step).mkdir()
            if mode := modes.get(f"{step}/"):
                (folder / step).chmod(mode | stat.S_IRWXU)


def install(source: Path, folder: Path, path: str, modes: Mapping[str, int]) -> None:
    """Replace a file in one step. Without an entry in `modes` it has the permissions of `source`."""
    make_folders(folder, parents(path), modes)
    target = folder / path
    if is_real_folder(target):
        for empty, _, _ in os.walk(target, topdown=False):
            os.rmdir(empty)
    scratch = target.with_name(f".athena-{secrets.token_hex(4)}")
    try:
        if source.is_symlink():
            scratch.symlink_to(os.readlink(source))
        else:
            scratch.touch(mode=0o600, exist_ok=False)
            shutil.copyfile(source, scratch)
            scratch.chmod(modes.get(path, stat.S_IMODE(source.stat().st_mode)))
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def is_real_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _files_at(path: Path) -> Iterable[Path]:
    if is_real_folder(path):
        for child in path.iterdir():
            yield from _files_at(child)
    elif os.path.lexists(path):
        yield path
