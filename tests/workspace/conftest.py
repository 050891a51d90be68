import os
import stat
import subprocess
from pathlib import Path

import pytest

from athena.process.custody import Custody
from athena.workspace.checkpoint import Checkpoints

IDENTITY = {f"GIT_{role}_{part}": "user@example.org" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home with no git configuration, so no identity either."""
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return tmp_path / "home"


@pytest.fixture
def project(tmp_path, home):
    (tmp_path / "project").mkdir()
    return (tmp_path / "project").resolve()


@pytest.fixture
def sh(project):
    def run(script, cwd=project):
        env = {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"], "GIT_OPTIONAL_LOCKS": "0", **IDENTITY}
        done = subprocess.run(["sh", "-ec", f"umask 022; {script}"], cwd=cwd, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return os.fsdecode(done.stdout).strip()

    return run


@pytest.fixture
def checkpoints_of(tmp_path, home):
    return lambda folder: Checkpoints.open(folder, tmp_path / "state", Custody())


@pytest.fixture
async def checkpoints(checkpoints_of, project):
    return await checkpoints_of(project)


@pytest.fixture
def picture():
    """Everything below a folder: kinds, permissions and bytes."""

    def describe(path):
        if path.is_symlink():
            return os.readlink(path)
        return stat.S_IMODE(path.stat().st_mode), path.read_bytes() if path.is_file() else None

    def of(folder):
        paths = (Path(top, name) for top, folders, files in os.walk(folder) for name in folders + files)
        return {str(path.relative_to(folder)): describe(path) for path in paths}

    return of


@pytest.fixture
def booby_trap(sh, tmp_path):
    """Makes a repository run a program wherever git would, and returns the file that the program creates."""

    def plant():
        program = tmp_path / "trap"
        program.write_text(f"#!/bin/sh\necho $0 $@ >> {tmp_path}/sprung\n")
        program.chmod(0o755)
        keys = "core.fsmonitor filter.x.clean filter.x.smudge merge.x.driver diff.x.textconv diff.external gpg.program"
        hooks = "post-checkout reference-transaction post-index-change pre-commit post-commit post-merge"
        sh(f"""
            echo '* filter=x diff=x merge=x' > .gitattributes
            for key in {keys}; do git config $key "{program}"; done
            git config filter.x.required true; git config commit.gpgSign true
            mkdir -p .git/hooks; for hook in {hooks}; do cp {program} .git/hooks/$hook; done
        """)
        return tmp_path / "sprung"

    return plant
