"""Where a folder's checkpoints live: a private git directory, and notes on what git cannot record.

The store has its own copy of every file. Objects borrowed from the user's repository would hold filtered content,
and would be lost to a `git gc` or to an agent that deletes `.git`.
"""

import hashlib
import json
import os
import re
import tempfile
import zlib
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from athena.model.errors import AthenaError
from athena.process.custody import Custody
from athena.workspace.git import Git
from athena.workspace.locks import exclusively

_ATTRIBUTES = b"* -text -filter -ident -working-tree-encoding !eol !diff\n"
_SETTINGS = {
    "core.sharedRepository": "0600",
    "core.compression": "1",
    "core.protectNTFS": "false",
    "core.quotePath": "false",
}
USUAL_MODES = (0o644, 0o755)


class Checkpoint(NamedTuple):
    """The ids of a git tree, of its Details, and of the View that chose its files."""

    tree: str
    details: str
    view: str

    def __str__(self) -> str:
        return "-".join(self)

    @classmethod
    def parse(cls, text: str) -> Self:
        if not re.fullmatch(r"[0-9a-f]{40}(-[0-9a-f]{16}){2}", text):
            raise AthenaError(f"{text!r} is not a checkpoint. Use one that Athena recorded.")
        return cls(*text.split("-"))


@dataclass
class Details:
    modes: dict[str, int] = field(default_factory=dict)
    """Permission bits that are not the usual ones. A folder's name ends with a slash."""
    unsaved: dict[str, str] = field(default_factory=dict)
    """Files too big to save, or unreadable, each with a stamp that changes when it does."""
    empty: list[str] = field(default_factory=list)
    """Empty folders."""


class Store:
    def __init__(self, path: Path, custody: Custody) -> None:
        self.path = path
        self.notes, self.taken, self.kept = path / "notes", path / "taken", path / "kept"
        env = {"GIT_DIR": str(path), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        self.git = Git(path, custody, env, _SETTINGS)

    @classmethod
    def of(cls, folder: Path, state: Path, custody: Custody) -> Self:
        return cls(state.absolute() / "checkpoints" / digest(os.fsencode(folder)), custody)

    def locked(self) -> AbstractAsyncContextManager[None]:
        return exclusively(self.path.with_suffix(".lock"))

    def create(self, folder: Path) -> None:
        if (self.path / "folder").exists():
            return
        for name in ("", "objects", "refs", "info", "notes", "taken", "kept"):
            (self.path / name).mkdir(mode=0o700, exist_ok=True)
        write(self.path / "HEAD", b"ref: refs/heads/unused\n")
        write(self.path / "config", f"[core]\nignoreCase = {(self.path / 'head').exists()}\n".encode())
        write(self.path / "info" / "attributes", _ATTRIBUTES)
        write(self.path / "folder", os.fsencode(folder))

    def save(self, note: object) -> str:
        """Store a dataclass under an id made from its content."""
        data = json.dumps(vars(note), sort_keys=True).encode()
        path = self.notes / digest(data)
        if not path.exists():
            write(path, zlib.compress(data, 1))
        return path.name

    def load(self, note: str) -> Any:
        return json.loads(zlib.decompress((self.notes / note).read_bytes()))

    def details(self, checkpoint: Checkpoint) -> Details:
        return Details(**self.load(checkpoint.details))

    def publish(self, checkpoint: Checkpoint) -> str:
        (self.taken / str(checkpoint)).touch(mode=0o600)
        return str(checkpoint)

    def find(self, text: str) -> Checkpoint:
        checkpoint = Checkpoint.parse(text)
        if not (self.taken / text).exists():
            raise AthenaError("That checkpoint has expired, so its files can no longer be shown or restored.")
        return checkpoint


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def write(path: Path, data: bytes) -> None:
    """Privately, and all at once."""
    descriptor, scratch = tempfile.mkstemp(dir=path.parent, prefix=".")
    with open(descriptor, "wb") as file:
        file.write(data)
    os.replace(scratch, path)
