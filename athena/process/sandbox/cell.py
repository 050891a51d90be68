"""The warden's side of a sandbox: it sets one up for a command, and clears up after it."""

import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress

from athena.process.sandbox import bubblewrap, landlock, seatbelt
from athena.process.sandbox.checkout import with_git
from athena.process.sandbox.placeholders import occupied
from athena.process.sandbox.rules import Sandbox, lay_out, vacancies

_LONGEST_BASE = 40
"""Programs put sockets in TMPDIR, and a socket's path must fit in about 100 bytes."""


class Cell:
    """Until `build`, it confines nothing."""

    def __init__(self) -> None:
        self.enter: Callable[[], None] | None = None
        """To be called between fork and exec."""
        self._stack = ExitStack()
        self._temp: str | None = None

    def build(self, sandbox: Sandbox, argv: list[str], cwd: str, env: dict[str, str]) -> list[str]:
        """The argv to start. Adds the temp folder to `env`."""
        base = env.get("TMPDIR", "")
        base = base if len(base) <= _LONGEST_BASE and os.access(base, os.W_OK) else "/tmp"
        os.mkdir(temp := os.path.join(os.path.realpath(base), f"athena.{os.urandom(4).hex()}"), 0o700)
        env["TMPDIR"] = self._temp = temp
        env.setdefault("CHROME_CONFIG_HOME", temp)  # Chromium does not start without a place for crash reports.
        named = (cwd, os.path.realpath(argv[0]), *bubblewrap.paths_in_tmp(" ".join((*argv, *env.values()))))
        sandbox = sandbox._replace(writable=(*sandbox.writable, temp), mentioned=(*sandbox.mentioned, *named))
        layout = lay_out(sandbox := with_git(sandbox))
        match sandbox.mechanism:
            case "bubblewrap":
                for path in (vacant := vacancies(sandbox, layout)):
                    self._stack.enter_context(occupied(path))
                self.enter = bubblewrap.entrance(sandbox, lay_out(sandbox) if vacant else layout, cwd, self._stack)
            case "landlock":
                self.enter = landlock.entrance(layout, self._stack)
            case "sandbox-exec":
                return seatbelt.command(argv, cwd, env, layout, vacancies(sandbox, layout))
        return argv

    def vacate(self) -> None:
        """Quick, and due before the owner looks at the workspace again."""
        self._stack.close()
        if self._temp:
            with suppress(OSError):
                os.rmdir(self._temp)

    def remove_temp(self) -> None:
        """This can take long, so the owner is not kept waiting for it."""
        if self._temp:
            for _, _, _, folder in os.fwalk(self._temp) if os.path.isdir(self._temp) else ():
                with suppress(OSError):
                    os.chmod(folder, 0o700)  # Go, for one, makes its folders read-only.
            shutil.rmtree(self._temp, ignore_errors=True)
