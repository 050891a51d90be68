"""Finding and signalling the processes that a launch left, where ancestry alone may not tell."""

import os
import signal
from collections.abc import Iterable
from contextlib import suppress

import psutil

MARKER = "ATHENA_EXECUTION"
"""The environment variable that every launch carries, and that its descendants inherit."""


def marked(marker: str, known: Iterable[psutil.Process] = ()) -> set[psutil.Process]:
    """The live processes that carry the marker or are known, with their descendants and the rest of their sessions."""
    known = set(known)
    found: set[psutil.Process] = set()
    others: dict[psutil.Process, tuple[int, int]] = {}
    sessions = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.status() == psutil.STATUS_ZOMBIE or pid == os.getpid():
                continue
            others[process] = process.ppid(), os.getsid(pid)
            if process in known or process.environ().get(MARKER, "").startswith(marker):
                found.add(process)
    while True:
        pids = {process.pid for process in found}
        sessions |= {others[process][1] for process in found} - {os.getsid(0)}
        more = {process for process, (parent, session) in others.items() if parent in pids or session in sessions}
        if more <= found:
            return found
        found |= more


def send(number: signal.Signals, processes: Iterable[psutil.Process]) -> None:
    """psutil checks each start time, so a reused pid is never hit."""
    for process in processes:
        with suppress(psutil.Error, OSError):
            # A process that forks and exits in a loop outruns a signal by pid, but not one to its group.
            if number == signal.SIGKILL and process.is_running() and (group := os.getpgid(process.pid)) != os.getpgrp():
                os.killpg(group, number)
            process.send_signal(number)
