"""A user's machine in a folder: a home, a configuration, a project, and Athena's two commands."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import textwrap
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import tomlkit
from mcp import Client, StdioServerParameters

from harness.wire import Wire

BIN = Path(sys.executable).parent
_PRELUDE = """\
import json, os, pathlib, signal, subprocess, sys, time
from pathlib import Path
prompt = sys.stdin.read()
def emit(**event): print(json.dumps(event), flush=True)
def wait_for(name):
    while not os.path.exists(name): time.sleep(0.01)
"""


class World:
    def __init__(self, root):
        self.root = root
        self.home, self.project, self.state = root / "home", root / "project", root / "state"
        self.config_file = root / "config.toml"
        self.tag = f"tag-{secrets.token_hex(8)}"
        """In the argv of every scripted agent, and to be passed on to its children, so that survivors can be found."""
        for folder in (self.home, self.project, root / "bin", root / "tmp"):
            folder.mkdir()
        (root / "bin" / "git").symlink_to(shutil.which("git"))
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(root / "tmp"),
            "PATH": f"{root / 'bin'}:{BIN}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "ATHENA_CONFIG": str(self.config_file),
            "ATHENA_STATE_DIR": str(self.state),
        }
        self.config = {}
        self._stack = ExitStack()
        # No test may find an agent CLI that the machine has.
        built_in = ("claude", "codex", "gemini", "agy", "cursor", "opencode", "copilot", "qwen", "aider")
        found = [name for name in built_in if shutil.which(name, path=self.env["PATH"])]
        self.configure(discovery={"search_paths": []}, providers={name: {"enabled": False} for name in found})

    def configure(self, **sections):
        for name, values in sections.items():
            self.config.setdefault(name, {}).update(values)
        (draft := self.root / "config.draft").write_text(tomlkit.dumps(self.config))
        draft.replace(self.config_file)

    def agent(self, name, script, **settings):
        """A provider that is a Python script, with `prompt`, `emit(**event)` and `wait_for(path)` defined."""
        (path := self.root / f"{name}.py").write_text(_PRELUDE + textwrap.dedent(script))
        command = [sys.executable, "-I", "-S", str(path), self.tag]
        self.configure(providers={name: {"adapter": "text", "command": command, **settings}})

    def server(self, *arguments, cwd="/", **env):
        """A running athena-mcp, with a bare client."""
        return self._stack.enter_context(Wire([str(BIN / "athena-mcp"), *arguments], self.env | env, cwd))

    def client(self, *arguments, **options):
        """The SDK's client, to be entered with `async with`."""
        server = StdioServerParameters(command=str(BIN / "athena-mcp"), args=list(arguments), env=self.env, cwd="/")
        return Client(server, **options)

    def work(self, *attempts, **arguments):
        """Arguments for a writing run in the project."""
        basics = {"prompt": "Do the work.", "profile": "code_agent", "working_directory": str(self.project)}
        return basics | {"attempts": list(attempts)} | arguments

    def cli(self, *arguments, stdin=""):
        command = [str(BIN / "athena"), *map(str, arguments)]
        return subprocess.run(command, env=self.env, cwd=self.project, input=stdin, capture_output=True, text=True)

    def cli_json(self, *arguments):
        done = self.cli(*arguments, "--json")
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def git(self, *arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *arguments]
        return subprocess.run(
            command, cwd=self.project, env=self.env, check=True, capture_output=True, text=True
        ).stdout

    def write(self, files, *, commit=False):
        for name, content in files.items():
            (path := self.project / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(content))
        if commit:
            self.git("init", "-q", "-b", "main")
            self.git("add", "-A")
            self.git("commit", "-qm", "Add files")

    def survivors(self):
        """Live processes of scripted agents, and any that work inside the project."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                ours = self.tag in process.cmdline() or Path(process.cwd()).is_relative_to(self.project)
                if ours and process.status() != psutil.STATUS_ZOMBIE and process.pid != os.getpid():
                    found.append(process)
        return found

    def workers(self):
        """The detached task workers of this state folder."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                is_worker = process.cmdline()[1:3] == ["-m", "athena.tasks.worker"]
                if is_worker and process.environ().get("ATHENA_STATE_DIR") == str(self.state):
                    found.append(process)
        return found

    def stored(self):
        """Every byte in the state folder, but for the checkpoints, which hold the user's own files."""
        files = (path for path in self.state.rglob("*") if path.is_file() and "checkpoints" not in path.parts)
        return b"".join(path.read_bytes() for path in files)

    def close(self):
        try:
            self._stack.close()
        finally:
            for process in (*self.workers(), *self.survivors()):
                with suppress(psutil.Error):
                    process.kill()


def until(condition, timeout_s=30):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never became true."
        time.sleep(0.02)
    return value
