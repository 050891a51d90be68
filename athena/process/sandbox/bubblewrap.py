"""bubblewrap builds the mounts, and the command then joins its namespaces.

Run below bwrap instead, a command's death by a signal would read as an exit code, and a missing program as exit 1.
"""

import errno
import fcntl
import os
import re
import subprocess
from collections.abc import Callable, Iterable
from contextlib import ExitStack

from athena.process.sandbox import landlock
from athena.process.sandbox.linux import accelerators, checked, drop_privileges, libc
from athena.process.sandbox.rules import Layout, Sandbox, mode_of, pinned, within

# Never PATH, which may lead through a folder that an agent can write to.
_PROGRAMS = ("/usr/bin/bwrap", "/usr/local/bin/bwrap", "/bin/bwrap", "/run/current-system/sw/bin/bwrap")
_HOLD = ("/bin/sh", "-c", "echo $$; read end")
_NS_GET_USERNS = 0xB701
_IN_TMP = re.compile(r"(?<![\w.-])/tmp/[^/\s:'\"`,;)]*[^/\s:'\"`,;).]")


def program() -> str | None:
    return next((path for path in _PROGRAMS if os.access(path, os.X_OK)), None)


def paths_in_tmp(text: str) -> list[str]:
    return _IN_TMP.findall(text)


def entrance(sandbox: Sandbox, layout: Layout, cwd: str, stack: ExitStack) -> Callable[[], None]:
    """A function that confines the process that calls it."""
    namespaces = _build(_arguments(sandbox, pinned(layout)))
    for descriptor in namespaces:
        stack.callback(os.close, descriptor)

    def enter() -> None:
        for descriptor in namespaces:
            checked(libc.setns(descriptor, 0))
        os.chdir(cwd)
        drop_privileges()
        landlock.keep_to_itself()

    return enter


def _build(arguments: list[str]) -> list[int]:
    """The namespaces to join, in order. They outlive bwrap for as long as they are open."""
    argv, pipe = [program() or _PROGRAMS[0], "--unshare-user", *arguments, "--", *_HOLD], subprocess.PIPE
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, env={}) as holder:
        assert holder.stdout
        if not (pid := holder.stdout.readline().strip().decode()):
            raise OSError(errno.EPERM, holder.communicate()[1].decode(errors="replace").strip() or "bwrap failed")
        mounts, user = (os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY) for kind in ("mnt", "user"))
    # For anyone but root, bwrap mounts in one user namespace and gives the user's own id back in a second.
    owner = fcntl.ioctl(mounts, _NS_GET_USERNS)
    if not os.path.sameopenfile(owner, user):
        return [owner, mounts, user]
    os.close(owner)
    return [user, mounts]


def _arguments(sandbox: Sandbox, layout: Layout) -> list[str]:
    arguments = [*_mount("/", layout), "--dev", "/dev", "--proc", "/proc"]
    for device in accelerators():
        arguments += ["--dev-bind", device, device]
    if os.geteuid() == 0:  # These ask for root's id, and no capability.
        arguments += ["--ro-bind", "/proc/sys", "/proc/sys", "--ro-bind-try", "/sys", "/sys"]
    paths = [path for path in layout if path != "/"]
    if mode_of("/tmp", layout) == "read" and "/tmp" not in sandbox.readable and not os.path.islink("/tmp"):
        shown = _tops((*sandbox.mentioned, *sandbox.readable, *sandbox.writable, *_visible(layout)))
        arguments += ["--tmpfs", "/tmp", *(word for top in shown if top not in layout for word in _show(top))]
        paths = [path for path in paths if not within(path, "/tmp") or any(within(path, top) for top in shown)]
    for path in paths:
        arguments += _mount(path, layout)
    # Last, because the mounts below a hidden folder have to make their places in it first.
    emptied = (path for path in paths if layout[path] == "hidden" and os.path.isdir(path))
    return [*arguments, *(word for path in emptied for word in ("--remount-ro", path))]


def _mount(path: str, layout: Layout) -> list[str]:
    if layout[path] == "hidden":
        return ["--tmpfs", path] if os.path.isdir(path) else ["--ro-bind", os.devnull, path]
    return ["--bind" if layout[path] == "write" else "--ro-bind", path, path]


def _visible(layout: Layout) -> list[str]:
    return [path for path, mode in layout.items() if mode != "hidden"]


def _tops(paths: Iterable[str]) -> list[str]:
    """The entries of /tmp that lead to these paths."""
    names = {path.split("/")[2] for path in paths if path.startswith("/tmp/")} - {"", ".", ".."}
    return [top for name in sorted(names) if os.path.lexists(top := f"/tmp/{name}")]


def _show(top: str) -> list[str]:
    # Mounting a link would show its target, hidden or not.
    return ["--symlink", os.readlink(top), top] if os.path.islink(top) else ["--ro-bind-try", top, top]
