"""One change to the workspace, written down step by step so that it can be taken back."""

import hashlib
import io
import json
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple, cast

from athena.bridge.jail import Jail
from athena.model.errors import AthenaError
from athena.registry.files import open_private
from athena.registry.store import Store

CHANGES = ("checkpoints", "bridge")


class Step(NamedTuple):
    kind: Literal["file", "move", "folder", "removed_folder"]
    root: str
    path: str
    saved: str | None = None
    """The name of the copy of what was at the path."""
    mode: int | None = None
    left: str | None = None
    """For a file, the digest of what was left there, if anything was. For a move, where it came from."""


class Change:
    def __init__(self, store: Store, jail: Jail, change_id: str) -> None:
        self.id = change_id
        self.jail = jail
        self._folder = str(store.private(*CHANGES))
        self.steps: list[Step] = []

    def write(self, path: str, data: bytes) -> None:
        self.put(path, io.BytesIO(data))

    def put(self, path: str, content: BinaryIO, mode: int | None = None) -> None:
        """Replace a file in one step. It keeps its mode unless one is given."""
        left = digest(content)
        with self.jail.parent(path, self._made) as (folder, name):
            step = self._save(Step("file", self.jail.root, path, left=left), folder, name)
            _install(content, folder, name, step.mode if mode is None else mode)
            self.steps.append(step)

    def remove(self, path: str) -> None:
        with self.jail.parent(path) as (folder, name):
            step = self._save(Step("file", self.jail.root, path), folder, name)
            os.unlink(name, dir_fd=folder)
            self.steps.append(step)

    def move(self, source: str, path: str) -> None:
        with self.jail.parent(source) as (old_folder, old_name), self.jail.parent(path, self._made) as (folder, name):
            step = self._save(Step("move", self.jail.root, path, left=source), folder, name)
            os.rename(old_name, name, src_dir_fd=old_folder, dst_dir_fd=folder)
            self.steps.append(step)

    def make_folder(self, path: str) -> None:
        with self.jail.folder(path, self._made):
            return

    def reverse(self, step: Step) -> None:
        if step.kind == "folder":
            with self.jail.parent(step.path) as (folder, name), suppress(OSError):  # It stays if it is in use.
                os.rmdir(name, dir_fd=folder)
                self.steps.append(self._note(step._replace(kind="removed_folder")))
            return
        if step.kind == "removed_folder":
            self.make_folder(step.path)
        if step.kind == "move" and step.left:
            self.move(step.path, step.left)
        if step.saved:
            with open(os.open(f"{self._folder}/{step.saved}", os.O_RDONLY | os.O_NOFOLLOW), "rb") as content:
                self.put(step.path, content, step.mode)
        elif step.kind == "file":
            self.remove(step.path)

    def roll_back(self) -> None:
        for step in self.steps[::-1]:
            self.reverse(step)
        for name in filter(None, (self.id, *(step.saved for step in self.steps))):
            Path(self._folder, name).unlink(missing_ok=True)

    def _made(self, path: str) -> None:
        self.steps.append(step := Step("folder", self.jail.root, path))
        self._note(step)

    def _save(self, step: Step, folder: int, name: str) -> Step:
        """Keep what the step will replace, and note the step before it is taken, in case this process dies."""
        try:
            status = os.lstat(name, dir_fd=folder)
        except FileNotFoundError:
            return self._note(step)
        self.jail.require_file(step.path, status)
        if not os.access(name, os.W_OK, dir_fd=folder):  # Renaming over it would not ask.
            raise AthenaError(f"{self.jail.shown(step.path)} is read-only. A person can change its permissions.")
        saved = f"{self.id}.{os.urandom(6).hex()}"
        copy = f"{self._folder}/{saved}"
        # The old file is about to lose its only name, so giving it another saves it at no cost.
        if status.st_nlink == 1:
            with suppress(OSError):
                os.link(name, copy, src_dir_fd=folder, follow_symlinks=False)
        if not os.path.lexists(copy):
            with self.jail.open(step.path) as old, open_private(Path(copy)) as new:
                shutil.copyfileobj(old, new)
        os.utime(copy, follow_symlinks=False)  # It expires by its age.
        return self._note(step._replace(saved=saved, mode=stat.S_IMODE(status.st_mode)))

    def _note(self, step: Step) -> Step:
        with open_private(Path(self._folder, self.id), "ab") as journal:
            journal.write(json.dumps(step).encode() + b"\n")
        return step


def digest(content: BinaryIO) -> str:
    return hashlib.file_digest(cast(io.RawIOBase, content), "sha256").hexdigest()


def _install(content: BinaryIO, folder: int, name: str, mode: int | None) -> None:
    draft = f".athena-{os.urandom(4).hex()}"
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if mode is None else 0o600, dir_fd=folder)
    try:
        with open(descriptor, "wb") as file:
            content.seek(0)
            shutil.copyfileobj(content, file)
            if mode is not None:
                os.fchmod(descriptor, mode & 0o777)
        os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        os.unlink(draft, dir_fd=folder)
        raise
