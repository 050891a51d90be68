"""Which files a checkpoint leaves out.

git can only apply the ignore rules that are on disk now. They are applied here instead, so that the rules of an
execution's first checkpoint still hold after an agent has edited them. Paths are absolute unless said otherwise.
"""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from os.path import basename, dirname
from pathlib import Path

from pathspec import GitIgnoreSpec

CACHES = frozenset(
    (
        *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".venv"),
        *("venv", "node_modules", ".next", ".turbo", ".parcel-cache", ".gradle", ".DS_Store"),
    )
)


@dataclass
class View:
    """Everything that decides which files are saved."""

    rules: dict[str, str] = field(default_factory=dict)
    """The ignore rules of each folder that has any."""
    roots: list[str] = field(default_factory=list)
    """Repositories. Rules from above stop at each."""
    tracked: list[str] = field(default_factory=list)
    """Files that a repository tracks although a rule ignores them."""
    watch: list[str] = field(default_factory=list)


class Rules:
    """The ignore rules of a view."""

    def __init__(self, folder: str, view: View) -> None:
        self._folder = folder
        self._view = view
        self._chains: dict[str, list[tuple[int, _Patterns]]] = {}
        self._folders: dict[str, bool] = {}

    def ignore(self, path: str, is_folder: bool) -> bool:
        if path == self._folder:
            return False
        return self._ignore_folder(dirname(path)) or self._match(path, is_folder)

    def _ignore_folder(self, path: str) -> bool:
        if path not in self._folders:
            self._folders[path] = self.ignore(path, True)
        return self._folders[path]

    def _match(self, path: str, is_folder: bool) -> bool:
        for start, patterns in self._chain(dirname(path)):
            if (verdict := patterns.verdict(path[start:], is_folder)) is not None:
                return verdict
        return False

    def _chain(self, folder: str) -> list[tuple[int, "_Patterns"]]:
        """The rules that apply in a folder, nearest first."""
        if folder not in self._chains:
            self._learn(folder)
            text = self._view.rules.get(folder)
            own = [(len(folder) + 1, _patterns(text))] if text else []
            self._chains[folder] = own + (self._chain(dirname(folder)) if self._inherits(folder) else [])
        return self._chains[folder]

    def _inherits(self, folder: str) -> bool:
        if folder in self._view.roots:
            return False
        if folder != self._folder:
            return folder != dirname(folder)
        # Work inside an ignored folder is still work, so there the enclosing repository's rules do not apply.
        root = repository_root(folder)
        if root is None:
            return False
        steps = [folder, *(str(above) for above in Path(folder).parents if len(str(above)) > len(root))]
        return folder != root and not any(self._match(step, True) for step in steps)

    def _learn(self, folder: str) -> None:
        """A recorded view has nothing to learn."""


class LiveRules(Rules):
    """The rules on disk now, which it adds to `view` as it reads them."""

    def __init__(self, folder: str, view: View, global_rules: str) -> None:
        super().__init__(folder, view)
        self._global_rules = global_rules

    def read(self, folder: str) -> None:
        self._chain(folder)

    def _learn(self, folder: str) -> None:
        text = read_rules(f"{folder}/.gitignore")
        if os.path.lexists(f"{folder}/.git"):
            self._view.roots[:] = sorted({*self._view.roots, folder})
            text = "\n".join((self._global_rules, read_rules(git_folders(folder)[1] / "info" / "exclude"), text))
        if text:
            self._view.rules[folder] = text


class Selection:
    """A view's rules, with the usual caches added and the tracked and watched files excepted."""

    def __init__(self, folder: str, view: View, rules: Rules) -> None:
        self._start = len(folder) + 1
        self._rules = rules
        self._watch = view.watch
        self._watched = _patterns("\n".join(view.watch))
        self._caches = CACHES - {part for glob in view.watch for part in glob.split("/")}
        self._tracked = {step for path in view.tracked for step in (path, *parents(path))}

    def leaves_out(self, path: str, is_folder: bool) -> bool:
        if basename(path).lower() == ".git":
            return True
        if path in self._tracked:
            return False
        if not self._caches.isdisjoint(path[self._start :].split("/")):
            return True
        return self._rules.ignore(path, is_folder) and not self.watches(path, is_folder)

    def requires(self, folder: str) -> bool:
        """Whether a folder is read even when rules ignore it."""
        return folder in self._tracked or self.watches(folder, True)

    def watches(self, path: str, is_folder: bool) -> bool:
        if not self._watch:
            return False
        path = path[self._start :]
        if is_folder and any(_leads_into(glob, path) for glob in self._watch):
            return True
        return bool(self._watched.verdict(path, is_folder)) or any(
            self._watched.verdict(above, True) for above in parents(path)
        )


def _leads_into(glob: str, folder: str) -> bool:
    """Whether a glob names a way into a folder. `.env` and `**/.env` do not, or every ignored tree would be read."""
    *steps, last = glob.strip("/").split("/")
    for depth, name in enumerate(folder.split("/")):
        if depth == len(steps):
            return last == "**"
        if steps[depth] == "**":
            return depth > 0
        if not fnmatchcase(name, steps[depth]):
            return False
    return True


class _Patterns:
    """One file of rules, matched against a path itself and not against the folders above it."""

    def __init__(self, text: str) -> None:
        self._rules: list[tuple[re.Pattern[str], bool, bool]] = []
        for line in reversed(text.replace("\r\n", "\n").split("\n")):
            if line.endswith("/**/"):  # To git this is the folders inside; to pathspec, the folder itself too.
                line += "*/"
            with suppress(ValueError, re.error):  # git skips a pattern that it cannot parse.
                for pattern in GitIgnoreSpec.from_lines([line], backend="simple").patterns:
                    if pattern.regex is not None and pattern.include is not None:
                        self._rules.append((_exact(pattern.regex), line.rstrip().endswith("/"), pattern.include))

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        for regex, folders_only, ignores in self._rules:
            if (is_folder or not folders_only) and regex.search(path + "/" * folders_only):
                return ignores
        return None


def _exact(regex: re.Pattern[str]) -> re.Pattern[str]:
    """pathspec's expression also matches all that lies below a match, which would make `!folder` keep too much."""
    return re.compile(regex.pattern.replace("(?P<ps_d>/)", r"/\Z"), re.DOTALL)


_patterns = lru_cache(maxsize=512)(_Patterns)


def parents(path: str) -> list[str]:
    return [path[:at] for at, letter in enumerate(path) if letter == "/" and at]


def read_rules(path: str | Path) -> str:
    with suppress(OSError):
        if os.path.isfile(path):  # Opening a FIFO would block.
            return os.fsdecode(Path(path).read_bytes().removeprefix(b"\xef\xbb\xbf"))
    return ""


def repository_root(folder: str) -> str | None:
    # Codex's sandbox leaves empty .git folders behind, in the temp folder for one.
    steps = (folder, *reversed(parents(folder)))
    return next((step for step in steps if os.path.isfile(f"{step}/.git") or os.path.exists(f"{step}/.git/HEAD")), None)


def git_folders(root: str) -> tuple[Path, Path]:
    """A checkout's own git folder, and the one that it shares with other worktrees."""
    own = Path(root, ".git")
    if pointer := read_rules(own):
        own = Path(root, pointer.removeprefix("gitdir:").strip())
    return own, own / read_rules(own / "commondir").strip()
