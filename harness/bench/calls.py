"""What Athena adds to an agent's own time: one call, many at once, a flood, a cancel, and starting up."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from harness.bench.measure import SANDBOXES, Figure, completed, interleaved, megabytes, milliseconds, peak_megabytes
from harness.bench.peers import BARE_SERVER, claude_code_mcp, desktop_commander, stand_in, succeed
from harness.wire import Wire
from harness.world import BIN, World, scratch_world, until

_PEER = "claude-code-mcp"


def trivial() -> Iterator[Figure]:
    for sandbox in SANDBOXES:
        with scratch_world(sandbox=sandbox) as world:
            agent, server = stand_in(world, "agent", "echo hello"), world.server()
            stand_in(world, "sleeper", "echo ready; sleep 60")
            alone, ours, theirs = interleaved(300, partial(_directly, agent), _ask(world, server), _peer(world, agent))
            off = sandbox == "off"
            yield Figure(
                f"Added to a trivial call, sandbox {sandbox}",
                ours - alone,
                theirs - alone,
                _PEER,
                "ms",
                3 if off else None,
            )
            cancel = median(_cancel(world, server) for _ in range(15))
            yield Figure(
                f"Cancel to confirmed dead, sandbox {sandbox}",
                cancel,
                ours,
                "a trivial call",
                "ms",
                10 if off else None,
            )


def crowd() -> Iterator[Figure]:
    for sandbox in SANDBOXES:
        with scratch_world(sandbox=sandbox, max_concurrent=50) as world:
            agent = stand_in(world, "agent", "sleep 1; echo hello")
            server, peer, off = world.server(), claude_code_mcp(world, agent), sandbox == "off"
            ours = partial(server.begin, "run_combo", **world.work("agent", profile="research"))
            theirs = partial(peer.begin, "claude_code", prompt="Hi", workFolder=str(world.project))
            rounds = [
                (milliseconds(partial(_directly, agent, 50)), *_fifty(server, ours), *_fifty(peer, theirs))
                for _ in range(6)
            ]
            alone, took, ping, _, their_ping = map(median, zip(*rounds[1:], strict=True))
            yield Figure(
                f"50 one-second agents, sandbox {sandbox}", took, alone, "run directly", "ms", 1.15 if off else None
            )
            yield Figure(f"Worst ping meanwhile, sandbox {sandbox}", ping, their_ping, _PEER, "ms", 1 if off else None)


def flood() -> Iterator[Figure]:
    said = {
        "type": "assistant",
        "message": {"content": [{"type": "text", "text": "An ordinary line of output. " * 32}]},
    }
    forms = {
        "text": ("An ordinary line of output, as a build prints it.", "text"),
        "events": (json.dumps(said), "claude"),
    }
    for sandbox, (form, (line, adapter)) in ((sandbox, form) for sandbox in SANDBOXES for form in forms.items()):
        with scratch_world(sandbox=sandbox) as world:
            end = json.dumps({"type": "result", "is_error": False, "result": "Done."})
            (world.project / "flood").write_text(f"{line}\n" * (200_000_000 // (len(line) + 1)) + f"{end}\n")
            agent = stand_in(world, "agent", f"cat {world.project}/flood", adapter=adapter)
            stand_in(world, "quick", "echo hello")
            server, commander, off = world.server(), desktop_commander(world), sandbox == "off"
            _ask(world, server, "quick")()
            idle, peak = megabytes(server.process.pid), peak_megabytes(server.process.pid, _ask(world, server))
            run = partial(succeed, commander, "start_process", command=str(agent), timeout_ms=60_000)
            their_peak = peak_megabytes(commander.process.pid, run)
            ours, theirs = interleaved(3, _ask(world, server), _peer(world, agent))
            name = f"200 MB of {form}, sandbox {sandbox}"
            yield Figure(name, ours, theirs, _PEER, "ms", 0.5 if off else None)
            if off:
                yield Figure(f"{name}: peak memory", peak, their_peak, "Desktop Commander", "MB", 0.25)
                yield Figure(f"{name}: memory added", peak - idle, 30, "the limit", "MB", 1)


def start() -> Iterator[Figure]:
    with scratch_world() as world:
        stand_in(world, "agent", "echo hello")
        _ask(world, world.server())()
        servers = ([str(BIN / "athena-mcp")], BARE_SERVER)
        rounds = [
            [_start(world, argv) for argv in servers] + [_cli(world, "--help"), _cli(world, "list")] for _ in range(11)
        ]
        ours, bare, helping, listing = map(median, zip(*rounds, strict=True))
        idle = [world.connect(argv).process.pid for argv in servers]
        time.sleep(3)  # Athena loads its database library a moment after it has listed its tools.
        yield Figure("Start to `tools/list`", ours, bare, "a bare SDK server", "ms", 1.15)
        yield Figure("Idle memory", megabytes(idle[0]), megabytes(idle[1]), "a bare SDK server", "MB", 1.35)
        yield Figure("`athena --help`", helping, bare, "a bare SDK server's start", "ms", 0.15)
        yield Figure("`athena list`", listing, bare, "a bare SDK server's start", "ms", 0.6)
        (server := world.server()).ask("tools/list")
        yield Figure("`tools/list`", server.last_bytes / 1000, 10, "the limit", "kB", 1)


def _directly(agent: Path, count: int = 1) -> None:
    for process in [subprocess.Popen([agent], stdout=subprocess.PIPE) for _ in range(count)]:
        process.communicate()


def _ask(world: World, server: Wire, agent: str = "agent") -> Callable[[], object]:
    return lambda: completed(server.call("run_combo", **world.work(agent, profile="research")))


def _peer(world: World, agent: Path) -> Callable[[], object]:
    return partial(succeed, claude_code_mcp(world, agent), "claude_code", prompt="Hi", workFolder=str(world.project))


def _cancel(world: World, server: Wire) -> float:
    name = server.call("run_combo", **world.work("sleeper", profile="research", wait_s=0))["execution_id"]
    until(lambda: "ready" in server.call("get_execution", execution_id=name, view="log")["text"])
    return milliseconds(lambda: server.call("cancel_execution", execution_id=name))


def _fifty(server: Wire, begin: Callable[[], int]) -> tuple[float, float]:
    """The time for all, and the slowest ping in that time."""
    began, calls, pings = time.perf_counter(), [begin() for _ in range(50)], []
    while not all(map(server.has_answered, calls)):
        pings.append(milliseconds(lambda: server.ask("ping")))
        time.sleep(0.005)
    took = (time.perf_counter() - began) * 1000
    if any(server.result(call).get("isError") for call in calls):
        raise RuntimeError("A call failed.")
    return took, max(pings)


def _start(world: World, argv: list[str]) -> float:
    began = time.perf_counter()
    with Wire(argv, world.env, Path("/")) as server:
        server.ask("tools/list")
        return (time.perf_counter() - began) * 1000


def _cli(world: World, argument: str) -> float:
    return milliseconds(lambda: world.cli(argument).check_returncode())
