"""The checks that every change must pass. Needs only Python 3.11 and git, and sets up .venv by itself."""

import argparse
import hashlib
import os
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = str(VENV / "bin/python")


@dataclass(frozen=True)
class Check:
    name: str
    command: Sequence[str]
    shows_closing_line: bool = False
    may_skip: bool = True


_PYTEST = [PYTHON, "-m", "pytest", "-q", "-rfEs", "-n", "2", "--dist", "worksteal"]
CHECKS = [
    Check("ruff check", [PYTHON, "-m", "ruff", "check", "."]),
    Check("ruff format", [PYTHON, "-m", "ruff", "format", "--check", "."]),
    Check("mypy", [PYTHON, "-m", "mypy"]),
    Check("lint-imports", [str(VENV / "bin/lint-imports")]),
    Check("pytest", _PYTEST, shows_closing_line=True),
]
REAL = Check(
    "pytest -m real", [PYTHON, "-m", "harness.offline", *_PYTEST, "-m", "real"], shows_closing_line=True, may_skip=False
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--all",
        action="store_true",
        help='also test with the real agent CLIs, offline; install them with "python3 -m harness.agents install"',
    )
    checks = [*CHECKS, REAL] if parser.parse_args().all else CHECKS
    if sys.version_info < (3, 11):  # noqa: UP036 - this file is started by whatever python3 the machine has
        sys.exit("Athena needs Python 3.11 or later.")
    if not prepare_venv():
        return 1
    results = [passes(check) for check in checks]
    return 0 if all(results) else 1


def prepare_venv() -> bool:
    stamp = VENV / "pyproject.sha256"
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if not Path(PYTHON).exists():
        if not passes(Check("create .venv", [sys.executable, "-m", "venv", "--clear", str(VENV)])):
            return False
    elif stamp.exists() and stamp.read_text() == digest:
        return True
    if not passes(Check("install", [PYTHON, "-m", "pip", "install", "--quiet", "--editable", ".[dev]"])):
        return False
    stamp.write_text(digest)
    return True


def passes(check: Check) -> bool:
    """Run one check and print its verdict, after its whole output if it failed."""
    started = time.monotonic()
    succeeded, output = _run(check.command)
    closing_line = output.rpartition("\n")[2]
    if not check.may_skip and re.search(r"\d+ skipped", closing_line):
        succeeded = False
    if not succeeded:
        print(output)
    elif check.shows_closing_line:
        print(closing_line)
    print(f"{'PASS' if succeeded else 'FAIL'} {check.name} ({time.monotonic() - started:.1f} s)", flush=True)
    return succeeded


def _run(command: Sequence[str]) -> tuple[bool, str]:
    try:
        done = subprocess.run(
            command,
            cwd=ROOT,
            env={**os.environ, "PATH": os.pathsep.join([str(VENV / "bin"), *os.get_exec_path()])},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    except OSError as error:
        return False, str(error)
    return done.returncode == 0, done.stdout.decode(errors="replace").rstrip()


if __name__ == "__main__":
    sys.exit(main())
