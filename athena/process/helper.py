"""Starts the two kinds of Athena process that no warden watches: the forker, and the task worker."""

import atexit
import os
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import psutil

import athena
from athena.process.forker import send_order

FORKER_BOOT = "import sys; sys.path += sys.argv[1:]; from athena.process.forker import Forker; Forker().serve()"
_FORKER_ENV = ("ATHENA_NO_SUBREAPER", "LD_LIBRARY_PATH")


def order_warden(marker: str, descriptors: list[int]) -> None:
    if _forker()[0].poll() is not None:
        _forker()[1].close()
        _forker.cache_clear()
    send_order(_forker()[1], marker, descriptors)


def detach(argv: Sequence[str], env: Mapping[str, str], stdin: int, log: int) -> None:
    """Start a process that outlives this one, and that a client killing this one's tree does not find."""
    # The middle process exits at once, so the one that stays is nobody's child here.
    middle = "import subprocess, sys; subprocess.Popen(sys.argv[1:], start_new_session=True)"
    command = [sys.executable, "-I", "-S", "-c", middle, *argv]
    subprocess.run(command, cwd="/", env=env, stdin=stdin, stdout=log, stderr=log, start_new_session=True, check=False)


@cache
def _forker() -> tuple[subprocess.Popen[bytes], socket.socket]:
    ours, theirs = socket.socketpair()
    # Without site-packages it starts sooner and forks faster, so it is told where its two imports are.
    roots = [str(Path(package.__path__[0]).parent) for package in (athena, psutil)]
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-X", "utf8", "-c", FORKER_BOOT, *roots],
            cwd="/",
            env={name: os.environ[name] for name in _FORKER_ENV if name in os.environ},
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
    atexit.register(ours.close)
    return process, ours
