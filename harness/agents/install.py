"""Installs the pinned programs, each in a folder of its own."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Collection

from harness.agents.programs import PROGRAMS, ROOT, Program


def install(names: Collection[str]) -> None:
    ROOT.mkdir(exist_ok=True)
    with (ROOT / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for program in PROGRAMS.values():
            if program.name in {"node", *names} and not program.is_installed():
                _install(program)


def _install(program: Program) -> None:
    print(f"Installing {program.requirement}", flush=True)
    if program.folder.exists():
        shutil.rmtree(program.folder)
    {"npm": _npm, "pip": _pip, "micromamba": _micromamba}[program.installer](program)
    program.stamp.write_text(program.requirement)


def _npm(program: Program) -> None:
    program.folder.mkdir()
    flags = ["--no-package-lock", "--no-audit", "--no-fund", "--loglevel=error"]
    if not program.needs_install_scripts:
        flags.append("--ignore-scripts")
    path = os.pathsep.join([str(PROGRAMS["node"].executable.parent), os.environ["PATH"]])
    subprocess.run(
        ["npm", "install", "--prefix", program.folder, *flags, program.requirement],
        env={**os.environ, "PATH": path},
        check=True,
    )


def _pip(program: Program) -> None:
    subprocess.run([sys.executable, "-m", "venv", program.folder], check=True)
    pip = program.folder / "bin/pip"
    subprocess.run([pip, "install", "--quiet", "--disable-pip-version-check", program.requirement], check=True)


def _micromamba(program: Program) -> None:
    if not shutil.which("micromamba"):
        raise SystemExit(f"{program.requirement} comes from conda-forge. Put micromamba on PATH, then try again.")
    options = ["--yes", "--quiet", "--prefix", str(program.folder), "--override-channels", "--channel", "conda-forge"]
    subprocess.run(["micromamba", "create", *options, program.requirement], check=True)
