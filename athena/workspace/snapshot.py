"""Takes a checkpoint. git's index says which files may have changed, so only those are read."""

import json
import os
import secrets
import stat
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from athena.workspace import ignore
from athena.workspace.git import Git, GitError, nul_separated
from athena.workspace.ignore import LiveRules, Rules, Selection, View
from athena.workspace.store import USUAL_MODES, Checkpoint, Details, Store, write
from athena.workspace.survey import Survey

_SETTLED_NS = 2_000_000_000
# One pack is quicker and smaller than many loose objects, but git's time to write one grows with its size squared.
_PACK_FROM, _PACK_UP_TO = 100, 4000


@dataclass
class Latest:
    """What the last checkpoint leaves for the next. Replacing this file is what commits a checkpoint."""

    checkpoint: str = ""
    index: str = ""
    unsettled: dict[str, int] = field(default_factory=dict)
    """Change times of files that were saved just after a change. git compares whole seconds, and would miss another."""
    on_disk: str = ""
    """The View as it then was on disk, which differs from the checkpoint's own when that was taken `since` another."""
    stamp: str = ""
    global_rules: str = ""

    @classmethod
    def of(cls, store: Store) -> "Latest":
        path = store.path / "latest"
        latest = cls(**json.loads(path.read_bytes())) if path.exists() else cls()
        return latest if (store.path / latest.index).is_file() else cls()


class Snapshot:
    """One checkpoint in the making. The store is locked meanwhile."""

    def __init__(self, store: Store, folder: Path) -> None:
        self._store = store
        self._folder = str(folder)
        self._latest = Latest.of(store)
        self._previous = Checkpoint.parse(self._latest.checkpoint) if self._latest.checkpoint else None
        self._started = time.time_ns()
        # A new name each time, so that neither a killed git's lock nor its half-done work is ever met again.
        self._index = store.path / f"index-{secrets.token_hex(4)}"
        self._git = replace(store.git, cwd=folder).with_env(GIT_WORK_TREE=folder, GIT_INDEX_FILE=self._index)
        self._users_git = Git(folder, store.git.custody)

    async def take(self, since: Checkpoint | None, watch: Sequence[str]) -> Checkpoint:
        if self._previous:
            os.link(self._store.path / self._latest.index, self._index)
        stale, outsiders = await self._suspects()
        view, survey = await self._survey([*stale, *outsiders], since, watch)
        if self._previous and self._previous.view != self._store.save(view):
            stale += await self._no_longer_selected(view)
        tree = await self._write_tree(stale, list(survey.files))
        checkpoint = Checkpoint(tree, await run_sync(self._details, stale, survey), self._store.save(view))
        self._commit(checkpoint, survey)
        return checkpoint

    async def _suspects(self) -> tuple[list[str], list[str]]:
        """Saved files that may have changed, and the topmost paths that hold nothing saved."""
        if not self._previous:
            return [], os.listdir(self._folder)
        stale: set[str] = set()
        outsiders: set[str] = set()

        async def collect(paths: set[str], *args: str) -> None:
            paths.update(path.removesuffix("/") for path in await self._git.fields(*args))

        try:
            async with anyio.create_task_group() as group:
                group.start_soon(collect, stale, "diff-files", "--name-only", "-z")
                group.start_soon(collect, outsiders, "ls-files", "--others", "--directory", "-z")
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        if self._latest.unsettled:
            stale |= await run_sync(self._changed_again)
        return list(stale), list(outsiders)

    def _changed_again(self) -> set[str]:
        return {path for path, when in self._latest.unsettled.items() if _changed_at(f"{self._folder}/{path}") != when}

    async def _survey(self, paths: list[str], since: Checkpoint | None, watch: Sequence[str]) -> tuple[View, Survey]:
        latest = self._latest
        known = View(**self._store.load(latest.on_disk)) if latest.on_disk else View()
        stamp = _stamp(known.roots)
        if stamp != latest.stamp:
            latest.global_rules = await self._global_rules_file()
        on_disk = View(tracked=known.tracked)
        live = LiveRules(self._folder, on_disk, ignore.read_rules(latest.global_rules))
        first = View(**self._store.load(since.view)) if since else on_disk
        globs = first.watch if since else list(watch)

        def look() -> Survey:
            for folder in (self._folder, *known.rules, *known.roots):
                live.read(folder)
            rules = Rules(self._folder, first) if since else live
            survey = Survey(self._folder, Selection(self._folder, replace(first, watch=globs), rules), live)
            survey.examine(paths)
            return survey

        survey = await run_sync(look)
        if stamp != latest.stamp or on_disk != known:
            latest.stamp = _stamp(on_disk.roots)
            on_disk.tracked = await self._tracked_but_ignored(on_disk.roots)
            if not since and on_disk.tracked != known.tracked:
                survey = await run_sync(look)
        latest.on_disk = self._store.save(on_disk)
        return replace(first, watch=globs), survey

    async def _global_rules_file(self) -> str:
        configured = await self._users_git.line("config", "--path", "core.excludesFile", ok=(0, 1, 128))
        return str(Path(self._folder, configured) if configured else _global_git_folder() / "ignore")

    async def _tracked_but_ignored(self, roots: list[str]) -> list[str]:
        tracked: set[str] = set()
        caches = [f"--exclude={name}" for name in ignore.CACHES]
        for top in {max(root, self._folder, key=len) for root in roots}:
            git = replace(self._users_git, cwd=Path(top))
            # A broken repository, or one that git distrusts, is treated as a plain folder.
            paths = await git.fields("ls-files", "-ciz", "--exclude-standard", *caches, ok=(0, 128))
            tracked.update(f"{top}/{path}" for path in paths)
        return sorted(tracked)

    async def _no_longer_selected(self, view: View) -> list[str]:
        selection = Selection(self._folder, view, Rules(self._folder, view))
        saved = await self._git.fields("ls-files", "-z")
        return await run_sync(lambda: [path for path in saved if selection.leaves_out(f"{self._folder}/{path}", False)])

    async def _write_tree(self, stale: list[str], found: list[str]) -> str:
        if self._previous and not stale and not found:
            return self._previous.tree
        if stale:
            await self._git.run("update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(stale))
        packing = {"core.bigFileThreshold": "1"} if len(found) >= _PACK_FROM else {}
        git = replace(self._git, settings={**self._git.settings, **packing})
        found.sort()
        for at in range(0, len(found), _PACK_UP_TO):
            batch = nul_separated(found[at : at + _PACK_UP_TO])
            await git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=batch)
        return await self._git.line("write-tree", "--missing-ok")

    def _details(self, stale: list[str], survey: Survey) -> str:
        modes = self._store.details(self._previous).modes if self._previous else {}
        for path in stale:
            modes.pop(path, None)
        for path, mode in survey.folder_modes.items():
            modes.pop(f"{path}/", None)
            if mode != 0o755:
                modes[f"{path}/"] = mode
        for path, about in survey.files.items():
            if stat.S_ISREG(about.st_mode) and stat.S_IMODE(about.st_mode) not in USUAL_MODES:
                modes[path] = stat.S_IMODE(about.st_mode)
        return self._store.save(Details(modes, survey.unsaved, sorted(survey.empty)))

    def _commit(self, checkpoint: Checkpoint, survey: Survey) -> None:
        times = self._latest.unsettled | {path: about.st_ctime_ns for path, about in survey.files.items()}
        unsettled = {path: when for path, when in times.items() if when > self._started - _SETTLED_NS}
        latest = replace(self._latest, checkpoint=str(checkpoint), index=self._index.name, unsettled=unsettled)
        write(self._store.path / "latest", json.dumps(vars(latest)).encode())
        # git rereads each file that is no older than the index, and all were checked after this moment.
        os.utime(self._index, ns=(self._started, self._started))
        for old in self._store.path.glob("index-*"):
            if old != self._index:
                old.unlink(missing_ok=True)


async def take(store: Store, folder: Path, since: Checkpoint | None, watch: Sequence[str]) -> Checkpoint:
    try:
        return await Snapshot(store, folder).take(since, watch)
    except GitError:
        # A file changed while git read it, or a crash damaged the index. Starting afresh cures both.
        (store.path / "latest").unlink(missing_ok=True)
        return await Snapshot(store, folder).take(since, watch)


def _changed_at(path: str | Path) -> int:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return 0


def _global_git_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")


def _stamp(roots: Iterable[str]) -> str:
    """Changes whenever git might answer differently about what is tracked, or where the global rules are."""
    files = [Path(os.path.expanduser("~/.gitconfig")), _global_git_folder() / "config"]
    for own, shared in map(ignore.git_folders, roots):
        files += [own / "index", shared / "config"]
    return " ".join(str(_changed_at(file)) for file in files)
