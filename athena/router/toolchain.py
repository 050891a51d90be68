"""Finds a project's own tools for work in a subfolder or a worktree, and points them at the files being worked on."""

import glob
import os
import re
from pathlib import Path

from athena.model.execution import WorktreeSite
from athena.providers.adapter import read_text, up_to_repository
from athena.providers.discovery import search_path
from athena.router.run import Run

_VENVS = (".venv/bin", "venv/bin")
_EDITABLE = ("*.pth", "__editable__*_finder.py")
_USER_SITES = ("~/.local/lib/python*/site-packages", "~/Library/Python/*/lib/python/site-packages")


def check_path(run: Run) -> str:
    """A worktree with no setup command borrows the user's virtual environment, which is ignored and so not in it."""
    site = run.record.worktree
    own = _folders(run.folder, (*_VENVS, "node_modules/.bin"))
    borrowed = _folders(site.source, _VENVS) if site and not run.config.worktrees.setup else []
    return os.pathsep.join([*own, *borrowed, *search_path(run.config, os.environ.get("PATH", os.defpath))])


def redirection(run: Run) -> dict[str, str]:
    """An editable install names the user's checkout, so that tests in a worktree would pass on the wrong files."""
    if (site := run.record.worktree) is None:
        return {}
    programs = [*_folders(site.source, _VENVS), *os.environ.get("PATH", "").split(os.pathsep)]
    patterns = [*(f"{glob.escape(each)}/../lib/python*/site-packages" for each in programs if each), *_USER_SITES]
    packages = {folder for pattern in patterns for folder in glob.glob(os.path.expanduser(pattern))}
    roots = [root for folder in sorted(packages) for root in _editable_roots(Path(folder), site)]
    # An interpreter behind a shim shows no site-packages, so the usual layout is covered whatever is installed.
    roots += [folder / "src" for folder in up_to_repository(site.source) if _is_python_project(folder)]
    moved = dict.fromkeys(str(site.path / root.relative_to(site.root)) for root in roots)
    return {"PYTHONPATH": os.pathsep.join(moved)} if moved else {}


def _folders(folder: Path, names: tuple[str, ...]) -> list[str]:
    return [str(level / name) for level in up_to_repository(folder) for name in names if (level / name).is_dir()]


def _editable_roots(packages: Path, site: WorktreeSite) -> list[Path]:
    """A .pth file lists import roots. setuptools' finder lists the packages in them."""
    roots = []
    for file in (file for pattern in _EDITABLE for file in packages.glob(pattern)):
        text = read_text(file) or ""
        named = text.splitlines() if file.suffix == ".pth" else map(os.path.dirname, re.findall(r"'(/[^']+)'", text))
        roots += [Path(os.path.realpath(path)) for path in named if path.startswith("/")]
    return [root for root in roots if root.is_relative_to(site.root)]


def _is_python_project(folder: Path) -> bool:
    described = any((folder / name).is_file() for name in ("pyproject.toml", "setup.py"))
    return described and (folder / "src").is_dir() and not (folder / "src" / "__init__.py").exists()
