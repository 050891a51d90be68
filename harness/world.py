"""A user's machine in a folder: a home, a configuration, a project, and Athena's two commands."""

import os
import secrets
import shutil
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import psutil
import tomlkit

from harness.wire import Wire

BIN = Path(sys.executable).parent

_T = TypeVar("_T")
_BUILT_IN = ("claude", "codex", "gemini", "agy", "cursor", "opencode", "copilot", "qwen", "aider")
_PRELUDE = """\
import json, os, pathlib, signal, subprocess, sys, time
from pathlib import Path
prompt = sys.stdin.read()
def emit(**event): print(json.dumps(event), flush=True)
def wait_for(name):
    while not os.path.exists(name): time.sleep(0.01)
"""


class World:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.home, self.project, self.state = root / "home", root / "project", root / "state"
        self.config_file = root / "config.toml"
        self.tag = f"tag-{secrets.token_hex(8)}"
        """In the argv of every scripted agent, and to be passed on to its children, so that survivors can be found."""
        for folder in (self.home, self.project, root / "bin", root / "tmp"):
            folder.mkdir()
        (root / "bin" / "git").symlink_to(shutil.which("git") or "git")
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(root / "tmp"),
            "PATH": f"{root / 'bin'}:{BIN}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "ATHENA_CONFIG": str(self.config_file),
            "ATHENA_STATE_DIR": str(self.state),
        }
        self.config: dict[str, dict[str, Any]] = {}
        self._stack = ExitStack()
        # Nothing here may find an agent CLI that the machine has.
        found = [name for name in _BUILT_IN if shutil.which(name, path=self.env["PATH"])]
        self.configure(discovery={"search_paths": []}, providers={name: {"enabled": False} for name in found})

    def configure(self, **sections: Mapping[str, Any]) -> None:
        for name, values in sections.items():
            self.config.setdefault(name, {}).update(values)
        (draft := self.root / "config.draft").write_text(tomlkit.dumps(self.config))
        draft.replace(self.config_file)

    def agent(self, name: str, script: str, **settings: Any) -> None:
        """A provider that is a Python script, with `prompt`, `emit(**event)` and `wait_for(path)` defined."""
        (path := self.root / f"{name}.py").write_text(_PRELUDE + textwrap.dedent(script))
        command = [sys.executable, "-I", "-S", str(path), self.tag]
        self.configure(providers={name: {"adapter": "text", "command": command, **settings}})

    def server(self, *arguments: str, cwd: Path = Path("/"), **env: str) -> Wire:
        """A running athena-mcp, with a bare client."""
        return self.connect([str(BIN / "athena-mcp"), *arguments], cwd, **env)

    def connect(self, argv: Sequence[str], cwd: Path = Path("/"), **env: str) -> Wire:
        return self._stack.enter_context(Wire(argv, self.env | env, cwd))

    def work(self, *attempts: str, **arguments: Any) -> dict[str, Any]:
        """Arguments for a writing run in the project."""
        basics = {"prompt": "Do the work.", "profile": "code_agent", "working_directory": str(self.project)}
        return {**basics, "attempts": list(attempts), **arguments}

    def cli(self, *arguments: object, stdin: str = "") -> subprocess.CompletedProcess[str]:
        command = [str(BIN / "athena"), *map(str, arguments)]
        return subprocess.run(command, env=self.env, cwd=self.project, input=stdin, capture_output=True, text=True)

    def git(self, *arguments: str) -> str:
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *arguments]
        done = subprocess.run(command, cwd=self.project, env=self.env, check=True, capture_output=True, text=True)
        return done.stdout

    def write(self, files: Mapping[str, str], *, commit: bool = False) -> None:
        for name, content in files.items():
            (path := self.project / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(content))
        if commit:
            self.git("init", "-q", "-b", "main")
            self.git("add", "-A")
            self.git("-c", "gc.auto=0", "commit", "-qm", "Add files")

    def survivors(self) -> list[psutil.Process]:
        """Live processes of scripted agents, and any that work inside the project."""
        return _processes(lambda each: self.tag in each.cmdline() or Path(each.cwd()).is_relative_to(self.project))

    def workers(self) -> list[psutil.Process]:
        """The detached task workers of this state folder."""
        worker, state = ["-m", "athena.tasks.worker"], str(self.state)
        return _processes(
            lambda each: each.cmdline()[1:3] == worker and each.environ().get("ATHENA_STATE_DIR") == state
        )

    def close(self) -> None:
        try:
            self._stack.close()
        finally:
            for process in (*self.workers(), *self.survivors()):
                with suppress(psutil.Error):
                    process.kill()


@contextmanager
def scratch_world(**policy: Any) -> Iterator[World]:
    with TemporaryDirectory(prefix="athena-world-", ignore_cleanup_errors=True) as root:
        world = World(Path(root).resolve())
        world.configure(policy=policy)
        try:
            yield world
        finally:
            world.close()


def until(condition: Callable[[], _T], timeout_s: float = 30) -> _T:
    """The condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("The condition never became true.")
        time.sleep(0.02)
    return value


def _processes(wanted: Callable[[psutil.Process], bool]) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error):
            if pid != os.getpid() and wanted(each := psutil.Process(pid)) and each.status() != psutil.STATUS_ZOMBIE:
                found.append(each)
    return found
