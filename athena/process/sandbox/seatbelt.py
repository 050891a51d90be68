"""macOS's sandbox-exec. Written from its profile language, and never run on a Mac."""

import errno
import os
import shutil
from collections.abc import Mapping, Sequence

from athena.process.sandbox.rules import Layout, Mode, pinned

PROGRAM = "/usr/bin/sandbox-exec"

# The last rule that matches decides.
_OPENING = """\
(version 1)
(allow default)
(deny file-write*)
(allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|dtracehelper|ttys[0-9]+|fd/[0-9]+)$"))
"""
# A hidden folder can still be looked up, since programs resolve their paths through it.
_RULES: dict[Mode, str] = {
    "write": "(allow file-read-data file-write* (subpath {0}))",
    "read": "(allow file-read-data (subpath {0})) (deny file-write* (subpath {0}))",
    "hidden": "(deny file-read-data file-write* (subpath {0})) (deny network-outbound (subpath {0}))",
}
_UNMOVABLE = "(deny file-write-unlink (literal {0}))"


def command(argv: Sequence[str], cwd: str, env: Mapping[str, str], layout: Layout, vacant: list[str]) -> list[str]:
    # sandbox-exec itself would start, and report a missing program as an exit code.
    if not shutil.which(name := os.path.join(cwd, argv[0]) if "/" in argv[0] else argv[0], path=env.get("PATH")):
        number = errno.EACCES if "/" in name and os.path.exists(name) else errno.ENOENT
        raise OSError(number, os.strerror(number), argv[0])
    return [PROGRAM, *arguments(layout, vacant), "--", *argv]


def arguments(layout: Layout, vacant: list[str]) -> list[str]:
    """Paths go in as parameters, so that no name can be read as part of the profile."""
    everything = pinned(layout | {path: "read" for path in vacant if path not in layout})
    rules = [(path, _RULES[mode]) for path, mode in everything.items() if (path, mode) != ("/", "read")]
    rules += [(path, _UNMOVABLE) for path, mode in everything.items() if mode == "write"]
    profile = "\n".join(rule.format(f'(param "P{number}")') for number, (_, rule) in enumerate(rules))
    return ["-p", _OPENING + profile, *(f"-DP{number}={path}" for number, (path, _) in enumerate(rules))]
