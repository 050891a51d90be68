"""The remaining tools and commands, each at its usual size and at ten times that, and a call over HTTP."""

import http.client
import json
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial

from harness.bench.measure import Figure, completed, interleaved
from harness.bench.peers import stand_in, succeed
from harness.world import BIN, World, scratch_world

_USUAL = 100
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


def tenfold() -> Iterator[Figure]:
    """Ten times the size should never cost more than ten times the time."""
    with scratch_world() as small, scratch_world() as large:
        usual, more = _actions(small, _USUAL), _actions(large, 10 * _USUAL)
        for name in usual:
            reference, athena = interleaved(5, usual[name], more[name])
            yield Figure(f"{name}, at ten times the size", athena, reference, "at the usual size", "ms", 10)


def over_http() -> Iterator[Figure]:
    with scratch_world() as world, ExitStack() as stack:
        token = json.loads(world.cli("token", "new", "--json").stdout)["token"]
        command = [str(BIN / "athena-mcp"), "--transport", "http", "--port", "0"]
        server = stack.enter_context(subprocess.Popen(command, env=world.env, stderr=subprocess.PIPE, text=True))
        stack.callback(server.terminate)
        address = next(found[0] for line in server.stderr or () if (found := re.search(r"127\.0\.0\.1:\d+", line)))
        connection = stack.enter_context(closing(http.client.HTTPConnection(address)))
        accepted = "application/json, text/event-stream"
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", "Accept": accepted}

        def post(method: str, **message: object) -> http.client.HTTPResponse:
            connection.request("POST", "/mcp", json.dumps({"jsonrpc": "2.0", "method": method, **message}), headers)
            response = connection.getresponse()
            if b'"error"' in (body := response.read()) or response.status >= 300:
                raise RuntimeError(body)
            return response

        headers["Mcp-Session-Id"] = post("initialize", id=0, params=_HELLO).headers["Mcp-Session-Id"]
        post("notifications/initialized")
        call = partial(post, "tools/call", id=1, params={"name": "list_executions", "arguments": {}})
        remote, local = interleaved(500, call, partial(succeed, world.server(), "list_executions"))
        yield Figure("A small call over HTTP", remote, local, "over stdio", "ms")


def _actions(world: World, size: int) -> dict[str, Callable[[], object]]:
    """A prompt of `size` kB, an agent that changes `size` files and prints 100 times as many lines, and its record."""
    world.write({f"file_{number}": "line\n" * 100 for number in range(size)}, commit=True)
    stand_in(world, "agent", f"cat > /dev/null; for file in file_*; do echo more >> $file; done; seq {100 * size}")
    server, work = world.server(), world.work("agent", prompt="Do the work. " * 76 * size)
    name = str(completed(server.call("run_combo", **work))["execution_id"])

    def command(*arguments: str) -> Callable[[], object]:
        return lambda: world.cli(*arguments).check_returncode()

    return {
        "`athena undo --dry-run`": command("undo", "--dry-run", name),
        "`run_combo`": lambda: completed(server.call("run_combo", **work)),
        "`run_combo` in a worktree": lambda: completed(server.call("run_combo", **work, isolation="worktree")),
        "`get_execution`": partial(succeed, server, "get_execution", execution_id=name),
        "A page of its diff": partial(succeed, server, "get_execution", execution_id=name, view="diff"),
        **{f"`athena {each}`": command(each, name) for each in ("show", "logs", "diff")},
    }
