"""Timing, and the form that every figure takes."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from statistics import median
from threading import Event, Thread

import psutil

SANDBOXES = ("off", "auto")


@dataclass(frozen=True)
class Figure:
    work: str
    athena: float
    reference: float
    of: str
    """What the reference is."""
    unit: str
    target: float | None = None
    """The highest ratio that meets it."""

    def __str__(self) -> str:
        ratio = self.athena / self.reference
        verdict = "" if self.target is None else f"{self.target:.3g}, {'met' if ratio <= self.target else 'MISSED'}"
        ours, theirs = (f"{_rounded(value)} {self.unit}" for value in (self.athena, self.reference))
        return f"| {self.work} | {ours} | {theirs}, {self.of} | {_rounded(ratio)} | {verdict} |"


def milliseconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def interleaved(rounds: int, *actions: Callable[[], object]) -> list[float]:
    """Each action's median in milliseconds. They take turns, so that drift hits all alike, after a round to warm up."""
    times = [[milliseconds(action) for action in actions] for _ in range(rounds + 1)]
    return [median(column) for column in zip(*times[1:], strict=True)]


def megabytes(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / 1e6


def peak_megabytes(pid: int, action: Callable[[], object]) -> float:
    samples, done = [megabytes(pid)], Event()

    def sample() -> None:
        with suppress(psutil.Error):
            while not done.wait(0.005):
                samples.append(megabytes(pid))

    (sampler := Thread(target=sample)).start()
    try:
        action()
    finally:
        done.set()
        sampler.join()
    return max(*samples, megabytes(pid))


def completed(reply: dict[str, object]) -> dict[str, object]:
    """A figure for work that failed would mean nothing."""
    if reply.get("state") != "completed":
        raise RuntimeError(reply)
    return reply


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
