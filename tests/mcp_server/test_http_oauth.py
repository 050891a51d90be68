"""OAuth from registration to revocation, behind a proxy as it would be in use."""

import json
import shutil
import sqlite3
from contextlib import closing
from urllib.parse import parse_qsl, urlsplit

import pytest
from mcp.client.auth import OAuthClientProvider
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

from tests.mcp_server.web import CALLBACK, ERAS, Connector, buffering_proxy, query_of, serving

HOSTILE = '<script>alert(1)</script>"><img src=x>\x1b[2J\n\u202e'


@pytest.fixture
def proxy():
    with buffering_proxy() as proxy:
        yield proxy


@pytest.fixture
def served(world, proxy):
    with serving(world, proxy=proxy, BRIDGE_ALLOWED_ORIGINS="https://app.example.org,https://claude.ai") as served:
        yield served


class Memory:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


def audited(world):
    entries = map(json.loads, world.cli("audit", "--json").stdout.splitlines())
    return [entry.get("reason", entry["event"]) for entry in entries if entry["kind"] in ("token", "consent")]


def age(world, purpose):
    with closing(sqlite3.connect(world.state / "athena.db")) as database, database:
        database.execute("UPDATE tokens SET expires_at = expires_at - 3601 WHERE purpose = ?", [purpose])


@pytest.mark.anyio
@pytest.mark.parametrize(("mode", "method"), [*zip(ERAS, ("none", "client_secret_basic"), strict=True)])
async def test_the_sdks_client_signs_in_and_calls_a_tool(world, served, mode, method):
    memory, answers = Memory(), []

    async def browse(url):
        answers.append(query_of(served.allow(served.http.get(url).headers["location"])))

    async def called_back():
        return AuthorizationCodeResult(**answers[-1])

    metadata = OAuthClientMetadata(client_name="Claude", redirect_uris=[CALLBACK], token_endpoint_auth_method=method)
    auth = OAuthClientProvider(f"{served.url}/mcp", metadata, memory, browse, called_back)
    async with served.client(auth=auth, mode=mode) as client:
        assert (await client.call_tool("list_executions", {})).structured_content == {"executions": []}

    (grant,) = world.cli_json("token", "list")["tokens"]
    assert (grant["kind"], grant["name"], grant["resource"]) == ("oauth", "Claude", f"{served.url}/mcp")
    world.cli("token", "revoke", grant["id"])
    assert served.post(memory.tokens.access_token).status_code == 401
    assert audited(world) == ["code_shown", "approved", "created", "issued", "command", "refused"]
    for secret in (memory.tokens.access_token, memory.tokens.refresh_token, answers[0]["code"]):
        assert secret[-40:].encode() not in world.stored() + served.log.read_bytes()


def test_only_listed_redirects_can_be_registered_or_used(served):
    for uri in (
        "https://chatgpt.com/connector/oauth/Ab-1",
        "https://chatgpt.com/connector_platform_oauth_redirect",
        "https://app.example.org/back",
        "http://localhost:3000/callback",
    ):
        assert Connector(served, redirect_uris=[uri]).page(redirect_uri=uri).startswith(f"{served.url}/consent")
    for uri in (
        "https://other.example/callback",
        "https://claude.ai/elsewhere",
        "https://claude.ai.example/api/mcp/auth_callback",
        "https://claude.ai@other.example/api/mcp/auth_callback",
        "http://claude.ai/api/mcp/auth_callback",
        f"{CALLBACK}?next=elsewhere",
        "https://chatgpt.com/connector/oauth/../../share",
        "http://localhost.example/",
        "javascript://localhost/%0aalert(1)",
    ):
        assert Connector(served, redirect_uris=[uri]).registered.json()["error"] == "invalid_redirect_uri"
        refused = Connector(served, redirect_uris=[CALLBACK, uri]).authorize(redirect_uri=uri)
        assert (refused.status_code, "location" in refused.headers) == (400, False)

    local = Connector(served, redirect_uris=["http://127.0.0.1:3000/callback"])
    assert local.authorize(redirect_uri="http://127.0.0.1:4000/callback").status_code == 302
    assert local.authorize(redirect_uri="http://127.0.0.1:3000/other").status_code == 400


def test_each_wrong_part_of_the_flow_is_refused(world, served):
    connector, other = Connector(served), Connector(served)
    assert connector.authorize(client_id="x" + connector.identity["client_id"]).status_code == 400
    assert query_of(connector.authorize(resource="https://other.example/mcp"))["error"] == "invalid_target"
    assert query_of(connector.authorize(code_challenge_method="plain"))["error"] == "invalid_request"
    assert query_of(connector.authorize(code_challenge=""))["error"] == "invalid_request"

    code = connector.code()
    assert connector.exchange(code[:-1] + "x")["error"] == "invalid_grant"
    assert connector.exchange(code, code_verifier=other.verifier)["error"] == "invalid_grant"
    assert connector.exchange(code, **other.identity)["error"] == "invalid_grant"
    assert connector.exchange(code, client_secret=other.identity["client_secret"])["error"] == "invalid_client"
    assert connector.exchange(code, redirect_uri="http://localhost/")["error"] == "invalid_request"
    assert connector.exchange(code, resource="https://other.example/mcp")["error"] == "invalid_target"
    assert served.post(code).status_code == 401

    tokens = connector.exchange(code)
    assert [served.post(tokens[name]).status_code for name in ("access_token", "refresh_token")] == [200, 401]
    assert other.refresh(tokens)["error"] == "invalid_grant"
    assert connector.exchange(code)["error"] == "invalid_grant"
    assert served.post(tokens["access_token"]).status_code == 401

    late = connector.code()
    age(world, "authorization")
    assert connector.exchange(late)["error"] == "invalid_grant"


def test_malformed_requests_are_refused_without_a_crash(served):
    page = Connector(served).page()
    for kind, body in (
        ("multipart/form-data", b"x"),
        (
            "multipart/form-data; boundary=a",
            b'--a\r\nContent-Disposition: form-data; name="code"; filename="f"\r\n\r\n',
        ),
        ("application/x-www-form-urlencoded", b"a=1&" * 2000),
        ("application/x-www-form-urlencoded", b"client_id=%ff%00\xff&code=%ed%a0%80&resource=%00"),
        ("application/json", b'{"redirect_uris": ["http://localhost/"], "client_name": "\\ud800"}'),
        ("application/json", b"[" * 10_000),
    ):
        for route in ("/register", "/authorize", "/token", "/revoke", page):
            assert 400 <= served.http.post(route, content=body, headers={"Content-Type": kind}).status_code < 500


def test_refresh_tokens_rotate_and_a_reused_one_ends_the_grant(world, served):
    connector = Connector(served)
    first = connector.exchange(connector.code(scope="mcp offline_access"))
    age(world, "access")
    assert served.post(first["access_token"]).status_code == 401
    second = connector.refresh(first, scope="mcp")
    assert served.post(second["access_token"]).status_code == 200

    assert connector.refresh(first)["error"] == connector.refresh(second)["error"] == "invalid_grant"
    assert served.post(second["access_token"]).status_code == 401
    assert "refresh_reused" in audited(world)

    third = connector.exchange(connector.code())
    served.http.post("/revoke", data=connector.identity | {"token": third["refresh_token"]})
    assert served.post(third["access_token"]).status_code == 401
    assert world.cli_json("token", "list") == {"tokens": []}


def test_every_step_survives_a_restart_but_not_a_change_of_address(world, proxy):
    with serving(world, proxy=proxy) as served:
        connector = Connector(served)
        spent = connector.exchange(connector.code())
        tokens, code, page = connector.refresh(spent), connector.code(), connector.page()
        typed = served.code_for(page)
    with serving(world) as connector.served:
        assert connector.served.post(tokens["access_token"]).status_code == 401
        assert connector.refresh(tokens)["error"] == connector.exchange(code)["error"] == "invalid_grant"
    with serving(world, proxy=proxy) as connector.served:
        assert connector.served.post(tokens["access_token"]).status_code == 200
        assert "access_token" in connector.exchange(code)
        assert "code" in query_of(connector.served.allow(page, typed))
        assert "access_token" in connector.refresh(tokens)
        assert "revoked" in connector.refresh(spent)["error_description"]


def test_the_consent_page_needs_its_own_code_once_and_within_five_tries(world, served):
    connector = Connector(served, client_name=HOSTILE)
    guessed, wanted, denied, late = (connector.page() for _ in range(4))
    shown, right, code = served.http.get(wanted), served.code_for(guessed), served.code_for(wanted)
    assert "&lt;script&gt;" in shown.text
    assert not any(part in shown.text for part in ("<script", "<img", "\u202e", code))
    assert "\x1b" not in served.log.read_text()
    assert all(f"{name} 'none'" in shown.headers["content-security-policy"] for name in ("default-src", "ancestors"))

    assert [served.allow(guessed, code).status_code for _ in range(5)] == [403, 403, 403, 403, 410]
    assert served.allow(guessed, right).status_code == 410
    assert served.allow(wanted.replace("request=e", "request=f"), code).status_code == 410
    assert query_of(served.allow(wanted, f" {code.lower()} "))["state"] == "a&b"
    assert served.allow(wanted, code).status_code == 410

    codes = {page: served.code_for(page) for page in (denied, late)}
    assert query_of(served.http.post(denied, data={"deny": "1"})) == {"error": "access_denied", "state": "a&b"}
    assert served.allow(denied, codes[denied]).status_code == 410
    age(world, "consent")
    assert served.allow(late, codes[late]).status_code == 410
    assert audited(world)[4:] == ["wrong_code"] * 5 + ["approved", "created", "denied"]


def test_a_flood_of_requests_stores_nothing_and_locks_nobody_out(world, served):
    def flood(count):
        for _ in range(count):
            assert served.allow(Connector(served).page(), "WRONG").status_code == 403
        return len(world.stored()), served.log.read_text()

    connector = Connector(served)
    assert flood(25) == flood(100)
    page = connector.page()
    assert served.code_for(page) is None
    typed = world.cli("token", "code", served.request_id(page)).stdout
    tokens = connector.exchange(query_of(served.allow(page, typed))["code"])
    assert served.post(tokens["access_token"]).status_code == 200


@pytest.mark.real
def test_a_browser_gets_through_the_consent_page(served):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.fail("This test needs Chromium. Install it, then try again.")
    # Any page on another origin will do for the client's callback.
    callback = f"http://127.0.0.1:{served.port}/.well-known/oauth-authorization-server"
    connector, complaints = Connector(served, client_name=HOSTILE, redirect_uris=[callback]), []
    url = connector.page(redirect_uri=callback)
    with sync_playwright() as playwright, closing(playwright.chromium.launch(executable_path=chromium)) as browser:
        page = browser.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(url)
        assert page.locator("bdi").inner_text().startswith("<script>")
        page.get_by_label("Code").fill(served.code_for(url))
        page.get_by_role("button", name="Allow").click()
        page.wait_for_url(f"{callback}?*")
        code = dict(parse_qsl(urlsplit(page.url).query))["code"]
    assert not [text for text in complaints if "Content Security Policy" in text]
    assert "access_token" in connector.exchange(code, redirect_uri=callback)
