"""Looks on disk at the paths that may have changed, and walks the folders that are new."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from os.path import dirname

from athena.model.errors import AthenaError
from athena.workspace.ignore import LiveRules, Selection, parents

MAX_FILES = 200_000
MAX_BYTES = 4_000_000_000
MAX_FILE_BYTES = 50_000_000
FLOOD = 200
"""A new folder that only a new rule ignores is left out if it holds more entries than this."""

_Found = tuple[str, os.stat_result]


class Survey:
    """What was found, by path relative to the folder."""

    def __init__(self, folder: str, selection: Selection, live: LiveRules) -> None:
        self.files: dict[str, os.stat_result] = {}
        self.unsaved: dict[str, str] = {}
        self.empty: set[str] = set()
        self.folder_modes: dict[str, int] = {}
        self._folder = folder
        self._start = len(folder) + 1
        self._selection = selection
        self._live = live
        self._bytes = 0

    def examine(self, paths: Iterable[str]) -> None:
        for path in paths:
            full = f"{self._folder}/{path}"
            if all(map(self._enter, parents(path))):
                with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                    self._visit(full, os.lstat(full))

    def _enter(self, path: str) -> bool:
        """Note a folder on the way to a path. False if it is no longer a real folder."""
        if path not in self.folder_modes:
            try:
                full = f"{self._folder}/{path}"
                if not stat.S_ISDIR(mode := os.lstat(full).st_mode):
                    return False
                with os.scandir(full) as children:
                    if next(children, None) is None:
                        self.empty.add(path)
            except OSError:
                return False
            self.folder_modes[path] = stat.S_IMODE(mode)
        return True

    def _visit(self, top: str, about: os.stat_result) -> None:
        pending = [(top, about)]
        while pending:
            path, about = pending.pop()
            is_folder = stat.S_ISDIR(about.st_mode)
            self._live.read(dirname(path))
            if self._selection.leaves_out(path, is_folder):
                continue
            if not is_folder:
                self._record(path, about)
            elif self._enter(path[self._start :]):
                children = _children(path)
                if self._floods(path):
                    children = [child for child in children if self._outlasts_flood(*child)]
                pending += children

    def _floods(self, path: str) -> bool:
        if self._selection.requires(path) or not self._hidden_now(path):
            return False
        return len(list(islice(_descendants(path), FLOOD + 1))) > FLOOD

    def _hidden_now(self, path: str) -> bool:
        # Tools such as virtualenv hide their folder with a `*` inside it.
        return self._live.ignore(path, True) or self._live.ignore(f"{path}/.gitignore", False)

    def _outlasts_flood(self, path: str, about: os.stat_result) -> bool:
        """The rule that hides a folder stays in sight."""
        return path.endswith("/.gitignore") or self._selection.watches(path, stat.S_ISDIR(about.st_mode))

    def _record(self, path: str, about: os.stat_result) -> None:
        name, regular = path[self._start :], stat.S_ISREG(about.st_mode)
        if regular and (about.st_size > MAX_FILE_BYTES or not os.access(path, os.R_OK)):
            self.unsaved[name] = f"{about.st_size} {about.st_mtime_ns} {about.st_mode}"
        elif (regular or stat.S_ISLNK(about.st_mode)) and name not in self.files:
            self.files[name] = about
            self._bytes += about.st_size
        if len(self.files) + len(self.folder_modes) > MAX_FILES or self._bytes > MAX_BYTES:
            raise AthenaError(
                f"{self._folder} is too big to checkpoint: it has over {MAX_FILES:,} files or {MAX_BYTES / 1e9:g} GB "
                "to save. Choose a smaller working directory, or list the bulk in a .gitignore there."
            )


def _children(folder: str) -> list[_Found]:
    found = []
    with suppress(OSError), os.scandir(folder) as children:
        for child in children:
            with suppress(OSError):
                found.append((child.path, child.stat(follow_symlinks=False)))
    return found


def _descendants(folder: str) -> Iterator[str]:
    for _, folders, files in os.walk(folder):
        yield from folders + files
