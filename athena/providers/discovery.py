"""Finds programs where installers put them, since a desktop app's PATH has little more than /usr/bin."""

import glob
import os
import re
import shutil
from collections.abc import Iterable

from athena.config import Config

_USUAL = (
    *("~/.local/bin", "~/.claude/local", "~/.opencode/bin", "~/.npm-global/bin", "~/.bun/bin", "~/.volta/bin"),
    *("~/.nvm/versions/node/*/bin", "~/.config/nvm/versions/node/*/bin"),
    *("~/.local/share/fnm/node-versions/*/installation/bin", "~/.fnm/node-versions/*/installation/bin"),
    "~/Library/Application Support/fnm/node-versions/*/installation/bin",
    *("~/.local/share/pnpm", "~/Library/pnpm", "~/.local/share/mise/shims", "~/.asdf/shims", "~/.cargo/bin"),
    *("/opt/homebrew/bin", "/home/linuxbrew/.linuxbrew/bin", "/usr/local/bin", "/usr/local/go/bin"),
)


def search_path(config: Config, path: str) -> list[str]:
    """PATH, then the usual install folders that exist, the newest version of each first."""
    if (more := config.discovery.search_paths) is None:
        more = tuple(folder for usual in _USUAL for folder in _newest_first(glob.glob(os.path.expanduser(usual))))
    # A relative entry would find programs in the workspace, which an agent can write.
    return list(dict.fromkeys(filter(os.path.isabs, (*path.split(os.pathsep), *more))))


def find(programs: Iterable[str], folders: list[str]) -> str | None:
    found = (shutil.which(program, path=os.pathsep.join(folders)) for program in programs)
    return next((os.path.abspath(path) for path in found if path), None)


def path_for(program: str, folders: list[str]) -> str:
    """A PATH on which the program's interpreter is found. A Node that was installed beside it comes first."""
    beside = os.path.dirname(program)
    if find(["node"], [beside]) and find(["node"], folders) != os.path.join(beside, "node"):
        folders = list(dict.fromkeys((beside, *folders)))
    return os.pathsep.join(folders)


def _newest_first(folders: list[str]) -> list[str]:
    return sorted(folders, key=lambda folder: [int(number) for number in re.findall(r"\d+", folder)], reverse=True)
