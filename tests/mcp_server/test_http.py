"""The HTTP transport with bearer tokens: what it serves, what it refuses, and how it ends."""

import http.client
import json
import secrets
import socket
import subprocess
import sys
import time
from contextlib import closing

import anyio
import mcp_types as types
import psutil
import pytest

from athena.mcp_server.http.address import parse_origin, parse_public_url
from athena.mcp_server.http.bearer import require_strong
from athena.model.errors import UsageError
from tests.mcp_server.web import ERAS, bearer, buffering_proxy, serving
from tests.world import BIN, until

pytestmark = pytest.mark.anyio

TOKEN = secrets.token_hex(32)


@pytest.fixture
def served(world):
    with serving(world, BRIDGE_TOKEN=TOKEN, BRIDGE_ALLOWED_ORIGINS="https://App.example.org/") as served:
        yield served


def failed_start(world, *arguments, **env):
    command = [BIN / "athena-mcp", "--transport", "http", *arguments]
    done = subprocess.run(command, env=world.env | env, capture_output=True, text=True, timeout=60)
    assert len(done.stderr.splitlines()) == 1, done.stderr
    return done.returncode, done.stderr


@pytest.mark.parametrize("mode", ERAS)
async def test_the_largest_prompt_runs_behind_a_buffering_proxy(world, mode):
    world.agent("agent", "print(len(prompt))")
    prompt = "x" + "\x01" * (2**20 - 1)
    with buffering_proxy() as proxy, serving(world, proxy=proxy, BRIDGE_TOKEN=TOKEN) as served:
        async with served.client(TOKEN, mode=mode) as client:
            assert len((await client.list_tools()).tools) == 7
            result = await client.call_tool("ask_provider", {"provider_id": "agent", "prompt": prompt})
        assert served.http.get("/mcp", headers=bearer(TOKEN)).status_code == 405
    assert int(result.structured_content["output"]) >= len(prompt)


@pytest.mark.parametrize("mode", ERAS)
async def test_cancelling_a_request_cancels_its_execution(world, served, mode):
    world.agent("slow", "Path('ready').touch(); time.sleep(300)")
    async with served.client(TOKEN, mode=mode) as client:
        async with anyio.create_task_group() as calls:
            calls.start_soon(client.call_tool, "run_combo", world.work("slow"))
            await anyio.to_thread.run_sync(until, (world.project / "ready").exists)
            calls.cancel_scope.cancel()
        (entry,) = (await client.call_tool("list_executions", {})).structured_content["executions"]
        ended = await client.call_tool("get_execution", {"execution_id": entry["execution_id"]})
    assert (ended.structured_content["state"], world.survivors()) == ("cancelled", [])


@pytest.mark.parametrize(("mode", "state"), [("legacy", "awaiting_approval"), ("2026-07-28", "completed")])
async def test_an_approval_is_put_to_the_client_only_where_that_needs_no_stream(world, served, mode, state):
    async def approve(context, params):
        return types.ElicitResult(action="accept", content={"approve": True})

    world.agent("agent", "print('Done.')")
    async with served.client(TOKEN, mode=mode, elicitation_callback=approve) as client:
        with anyio.fail_after(30):
            result = await client.call_tool("run_combo", world.work("agent", profile="authenticated_external"))
    assert result.structured_content["state"] == state


async def test_sigterm_ends_the_executions(world, served):
    world.agent("slow", "Path('ready').touch(); time.sleep(300)")
    async with served.client(TOKEN, mode="2026-07-28") as client:
        running = (await client.call_tool("run_combo", world.work("slow", wait_s=0))).structured_content
    until((world.project / "ready").exists)
    served.process.terminate()
    assert (served.process.wait(20), world.survivors()) == (0, [])
    assert world.cli_json("show", running["execution_id"])["state"] == "interrupted"


def test_loopback_is_the_only_address_and_is_not_trusted(served):
    listening = [each.laddr.ip for each in psutil.Process(served.process.pid).net_connections() if not each.raddr]
    assert listening == ["127.0.0.1"]
    for token in (None, TOKEN[:-1], TOKEN + "0", f"athena_{TOKEN}"):
        refused = served.post(token)
        assert refused.status_code == 401
        assert f"{served.url}/.well-known/oauth-protected-resource/mcp" in refused.headers["www-authenticate"]
    assert served.http.post("/mcp", headers={"Authorization": b"Bearer \xff"}).status_code == 401
    assert served.http.post("/mcp", params={"access_token": TOKEN}).status_code == 401
    assert served.post(TOKEN).headers["content-type"] == "application/json"


def test_host_and_origin_are_checked_on_every_route(served):
    routes = ("mcp", "register", "authorize", "consent", "token", "revoke", ".well-known/oauth-authorization-server")
    for route in routes:
        for method in ("GET", "POST", "OPTIONS"):
            for header, status, advice in (
                ({"Host": "rebound.example"}, 421, "--public-url"),
                ({"Origin": "https://app.example.org.example"}, 403, "BRIDGE_ALLOWED_ORIGINS"),
                ({"Origin": "http://localhost:1"}, 403, "BRIDGE_ALLOWED_ORIGINS"),
                ({"Origin": "null"}, 403, "BRIDGE_ALLOWED_ORIGINS"),
            ):
                refused = served.http.request(method, route, headers=bearer(TOKEN) | header)
                assert (refused.status_code, advice in refused.text) == (status, True)
    assert len(served.log.read_text().splitlines()) < 110

    page = {"Origin": "https://app.example.org"}
    preflight = page | {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    for allowed in (served.http.options("/mcp", headers=preflight), served.post(TOKEN, **page)):
        assert (allowed.status_code, allowed.headers["access-control-allow-origin"]) == (200, page["Origin"])


def test_a_token_is_hashed_listed_and_revoked_without_a_restart(world, served):
    made, other = world.cli_json("token", "new", "laptop"), world.cli("token", "new", "--days", "1").stdout.strip()
    session = {"Mcp-Session-Id": served.post(made["token"]).headers["mcp-session-id"]}
    assert served.post(made["token"], "ping", {}, **session).status_code == 200
    assert served.post(other, "ping", {}, **session).status_code == 404
    assert served.post(made["token"][:-1] + "x").status_code == 401
    first, second = world.cli_json("token", "list")["tokens"]
    assert (first["name"], "used_at" in first, "expires_at" in first) == ("laptop", True, False)
    assert "expires_at" in second

    assert world.cli_json("token", "revoke", "laptop") == {"revoked": [made["id"]]}
    assert served.post(made["token"], "ping", {}, **session).status_code == 401
    assert served.post(other).status_code == 200
    assert "athena token list" in world.cli("token", "revoke", made["id"]).stderr
    events = [json.loads(line)["event"] for line in world.cli("audit", made["id"], "--json").stdout.splitlines()]
    assert events == ["created", "revoked", "refused"]
    assert not any(token[-40:].encode() in world.stored() + served.log.read_bytes() for token in (made["token"], TOKEN))


def test_an_agent_can_make_neither_a_token_nor_a_consent_code(world):
    own = {name: value for name, value in world.env.items() if name != "PATH"}
    script = f"""
        for words in (["new"], ["code", "rq_2345678923"]):
            print(subprocess.run(["{BIN}/athena", "token", *words], env={own}, capture_output=True, text=True))
    """
    world.agent("agent", script)
    world.configure(policy={"sandbox": "off"})
    output = world.server().call("run_combo", **world.work("agent"))["output"]
    assert output.count("A process that Athena started cannot") == 2
    assert world.cli_json("token", "list") == {"tokens": []}


def test_wrong_tokens_are_slowed_without_touching_a_right_one(world, served):
    statuses = [served.post(secrets.token_hex(32)).status_code for _ in range(200)]
    assert (statuses[0], statuses.count(429) > 100) == (401, True)
    assert (served.post(TOKEN).status_code, served.post(None).status_code) == (200, 401)
    assert len(world.cli("audit", "--kind", "token").stdout.splitlines()) == 20


def test_one_tokens_flood_is_limited_and_leaves_another_alone(world, served):
    other = world.cli_json("token", "new")["token"]
    with closing(http.client.HTTPConnection("127.0.0.1", served.port)) as connection:
        for _ in range(20_000):
            connection.request("GET", "/mcp", headers=bearer(TOKEN))
            with connection.getresponse() as response:
                response.read()
            if response.status != 405:
                break
    assert (response.status, response.getheader("Retry-After")) == (429, "1")
    assert served.post(other).status_code == 200


def test_large_bodies_are_refused(served):
    assert served.http.post("/mcp", content=bytes(2**23 + 1), headers=bearer(TOKEN)).status_code == 413
    for route in ("/register", "/token", "/consent", "/authorize"):
        assert served.http.post(route, content=iter([bytes(10_000)] * 2)).status_code == 413


def test_an_idle_session_expires(world):
    hasty = (
        "from athena.mcp_server.http import transport; transport.SESSION_IDLE_S = 1\n"
        "from athena.cli.serve import serve; serve()"
    )
    with serving(world, program=(sys.executable, "-c", hasty), BRIDGE_TOKEN=TOKEN) as served:
        session = {"Mcp-Session-Id": served.post(TOKEN).headers["mcp-session-id"]}
        assert served.post(TOKEN, "ping", {}, **session).status_code == 200
        time.sleep(2)  # Asking whether it has expired would keep it alive.
        assert served.post(TOKEN, "ping", {}, **session).status_code == 404


def test_what_keeps_it_from_starting_is_said_in_one_line(world):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        advice = f"athena-mcp: Port {port} is in use. Choose another with --port or BRIDGE_PORT.\n"
        assert failed_start(world, BRIDGE_PORT=str(port)) == (1, advice)
    code, message = failed_start(world, "--port", "0", BRIDGE_TOKEN="hunter2")
    assert (code, "too weak" in message, "hunter2" in message) == (2, True, False)
    world.state.write_text("not a folder")
    assert "state folder" in failed_start(world, "--port", "0")[1]


@pytest.mark.parametrize(
    ("check", "text"),
    [
        (require_strong, "a" * 64),
        (require_strong, "correcthorse1" * 4),
        (require_strong, "change-me-to-a-long-random-string-please"),
        (parse_public_url, "http://athena.example.org"),
        (parse_public_url, "https://athena.example.org/tools"),
        (parse_public_url, "https://me@athena.example.org"),
        (parse_public_url, "athena.example.org"),
        (parse_origin, "*"),
        (parse_origin, "https://*.example.org"),
    ],
)
def test_unsafe_settings_are_refused(check, text):
    with pytest.raises(UsageError):
        check(text)


def test_usual_spellings_of_an_address_are_accepted():
    assert parse_public_url("https://Athena.example.org:443/mcp/") == "https://athena.example.org"
    assert parse_origin("chrome-extension://abcdef") == "chrome-extension://abcdef"


def test_serving_stdio_loads_none_of_this(world):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", BIN / "athena-mcp"], env=world.env, input=b"", capture_output=True
    )
    assert b"athena.mcp_server.stdio" in done.stderr
    assert b"athena.mcp_server.http" not in done.stderr


def test_a_name_belongs_to_one_token_in_force(world):
    first = world.cli_json("token", "new", "laptop")["id"]
    assert f"{first} has that name" in world.cli("token", "new", "laptop").stderr
    world.cli("token", "revoke", "laptop")
    assert world.cli("token", "new", "laptop").returncode == 0
