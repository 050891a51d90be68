"""Real agent CLIs against the scripted model: how soon Athena leaves one that is failing."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache, partial
from statistics import median
from typing import Any

from harness.agents import AGENTS, mocked_agent
from harness.bench.measure import SANDBOXES, Figure, completed, interleaved, milliseconds
from harness.bench.peers import stand_in
from harness.mock_model import Fault, MockModel, Say, Write
from harness.wire import Wire
from harness.world import World, scratch_world

_WATCHED_S = 240


def failover() -> Iterator[Figure]:
    """From the call to a verified result, with Claude Code getting endless 500s and Codex doing the work."""
    alone = _alone()["claude"]
    for sandbox in SANDBOXES:
        with scratch_world(sandbox=sandbox) as world, MockModel([Fault.SERVER_ERROR]) as down:
            world.write({"a.txt": "old"}, commit=True)
            script = [step for number in range(6) for step in (Write("a.txt", f"{number}\n"), Say("Done."))]
            with MockModel(script) as up:
                _add(world, "claude", down)
                _add(world, "codex", up)
                work, server = world.work("claude", "codex", verification={"commands": ["git status"]}), world.server()
                world.configure(policy={"check_commands": ["git status"]})
                (took,) = interleaved(5, lambda: completed(server.call("run_combo", **work)))  # noqa: B023
        yield Figure(
            f"Failover to a verified result, sandbox {sandbox}", took / 1000, alone, "Claude Code alone", "s", 1 / 40
        )


def leaving() -> Iterator[Figure]:
    for name, alone in _alone().items():
        with scratch_world() as world, MockModel([Fault.SERVER_ERROR]) as down:
            _add(world, name, down)
            stand_in(world, "next", "echo hello")
            server = world.server()
            first = [
                _ended(server, world.work(name, "next", idle_timeout_s=_WATCHED_S))["attempts"][0] for _ in range(3)
            ]
        of = "alone" if alone < _WATCHED_S else "alone, and still retrying"
        took = median(attempt["duration_s"] for attempt in first)
        yield Figure(f"Leaving {name} on endless 500s", took, alone, of, "s", 0.1 if alone >= 60 else None)


def real_calls() -> Iterator[Figure]:
    with ExitStack() as stack:
        hello, spent = (stack.enter_context(MockModel([step])) for step in (Say("Hello."), Fault.QUOTA))
        worlds = [stack.enter_context(scratch_world(sandbox=sandbox)) for sandbox in (*SANDBOXES, "off")]
        for world, model in zip(worlds, (hello, hello, spent), strict=True):
            _add(world, "claude", model)
            stand_in(world, "next", "echo hello")
        *servers, server = (world.server() for world in worlds)
        asks = (
            partial(_ended, each, world.work("claude", profile="research"))
            for each, world in zip(servers, worlds, strict=False)
        )
        off, on = interleaved(41, *asks)
        yield Figure("Claude Code's trivial answer, sandbox on", on, off, "sandbox off", "ms", 1.02)
        both, one = (
            partial(_ended, server, world.work(*names, profile="research")) for names in (("claude", "next"), ["next"])
        )
        starting = milliseconds(both)
        with_skip, without = interleaved(200, both, one)
        yield Figure("Skipping a cooling provider", with_skip - without, starting, "starting it", "ms", 0.01)


def _add(world: World, name: str, model: MockModel) -> None:
    agent = mocked_agent(name, world.home, model.url)
    world.configure(providers={name: {"command": list(agent.command), "model": agent.model, "env": dict(agent.env)}})


def _ended(server: Wire, work: dict[str, Any]) -> dict[str, Any]:
    reply = server.call("run_combo", **work)
    while reply["state"] in ("queued", "running"):
        reply = server.call("get_execution", execution_id=reply["execution_id"])
    completed(reply)
    return reply


@cache
def _alone() -> dict[str, float]:
    """The seconds until each CLI gives up by itself, which is what Athena lets it do when no provider is next."""
    with ExitStack() as stack:
        world, down = stack.enter_context(scratch_world()), stack.enter_context(MockModel([Fault.SERVER_ERROR]))
        server, calls = world.server(), {}
        for name in AGENTS:
            _add(world, name, down)
            limits = {"attempt_timeout_s": _WATCHED_S, "idle_timeout_s": _WATCHED_S, "wait_s": 10}
            calls[name] = server.call("run_combo", **world.work(name, profile="research", **limits))
        for name in AGENTS:
            while calls[name]["state"] in ("queued", "running"):
                calls[name] = server.call("get_execution", execution_id=calls[name]["execution_id"])
        return {name: call["attempts"][0]["duration_s"] for name, call in calls.items()}
