"""Reaches files inside one folder. A path is resolved for Aegis to judge, then opened without following any link."""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from athena.model.errors import AthenaError

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# Opening a named pipe would otherwise wait for its writer.
_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_NEXT_STEPS = {
    errno.ENOENT: "does not exist. Look for it with list_dir or search_files",
    errno.ENOTDIR: "has a file or a link where a folder should be. Check the path with list_dir",
    errno.ELOOP: "is a link that loops, or became a link a moment ago. Check it with get_file_info",
    errno.EACCES: "is closed to this user. A person can change its permissions",
    errno.ENOSPC: "cannot be written, because the disk is full. Free some space, then try again",
}


class Jail:
    def __init__(self, root: str) -> None:
        self.root = root
        self._prefix = root.rstrip("/") + "/"

    def resolve(self, path: str) -> str:
        """Where a path leads, also through links that dangle."""
        return os.path.realpath(os.path.join(self.root, os.path.expanduser(path)))

    def locate(self, path: str) -> str:
        """The same, but a link at the end stands for itself."""
        folder, name = os.path.split(path.rstrip("/"))
        return self.resolve(path) if name in ("", ".", "..", "~") else os.path.join(self.resolve(folder), name)

    def relative(self, path: str) -> str:
        if not f"{path}/".startswith(self._prefix):
            raise AthenaError(f"That path leads out of the workspace. Use one inside {self.root}.")
        return path[len(self._prefix) :] or "."

    def shown(self, path: str) -> str:
        return printable(self.relative(path))

    @contextmanager
    def folder(self, path: str, on_made: Callable[[str], None] | None = None) -> Iterator[int]:
        """A folder's descriptor. With `on_made`, missing folders are made, and it is told of each."""
        with self._explained(path), self._walk(path, on_made) as descriptor:
            yield descriptor

    @contextmanager
    def parent(self, path: str, on_made: Callable[[str], None] | None = None) -> Iterator[tuple[int, str]]:
        """The descriptor of the folder that holds a path, and the name there."""
        folder, name = (path, ".") if path == self.root else os.path.split(path)
        with self._explained(path), self._walk(folder, on_made) as descriptor:
            yield descriptor, name

    def open(self, path: str) -> BinaryIO:
        with self.parent(path) as (folder, name):
            self.require_file(path, os.lstat(name, dir_fd=folder))
            return open(os.open(name, _FILE, dir_fd=folder), "rb", buffering=0)

    def status(self, path: str) -> os.stat_result | None:
        """None if nothing is there."""
        try:
            with self.parent(path) as (folder, name):
                return os.lstat(name, dir_fd=folder)
        except MissingError:
            return None

    def require_file(self, path: str, status: os.stat_result) -> None:
        if not stat.S_ISREG(status.st_mode):
            raise AthenaError(f"{self.shown(path)} is a {kind_of(status)}, not a file. Look at it with list_dir.")

    @contextmanager
    def _walk(self, path: str, on_made: Callable[[str], None] | None) -> Iterator[int]:
        names = [name for name in self.relative(path).split("/") if name != "."]
        descriptor, reached = os.open(self.root, _FOLDER), self.root
        try:
            for name in names:
                reached = os.path.join(reached, name)
                if on_made and not os.access(name, os.F_OK, dir_fd=descriptor):
                    os.mkdir(name, dir_fd=descriptor)
                    on_made(reached)
                above, descriptor = descriptor, os.open(name, _FOLDER, dir_fd=descriptor)
                os.close(above)
            yield descriptor
        finally:
            os.close(descriptor)

    @contextmanager
    def _explained(self, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            problem = _NEXT_STEPS.get(error.errno or 0, f"cannot be used: {error.strerror}")
            kind = MissingError if error.errno == errno.ENOENT else AthenaError
            raise kind(f"{self.shown(path)} {problem}.") from None


class MissingError(AthenaError):
    """Nothing is at a path."""


def kind_of(status: os.stat_result) -> str:
    kinds = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}
    return kinds.get(stat.S_IFMT(status.st_mode), "device, pipe or socket")


def printable(name: str) -> str:
    """A file's name may be any bytes, and JSON carries only text."""
    return name if name.isascii() else os.fsencode(name).decode(errors="replace")
