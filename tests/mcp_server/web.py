"""An HTTP server in a world, a proxy to put in front of it, and the two halves of an OAuth client."""

import hashlib
import http.client
import re
import secrets
import subprocess
import threading
from base64 import urlsafe_b64encode
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.world import BIN, until

ERAS = ["legacy", "2026-07-28"]
CALLBACK = "https://claude.ai/api/mcp/auth_callback"
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def query_of(response):
    return dict(parse_qsl(urlsplit(response.headers["location"]).query))


class Served:
    """A running server. Through a proxy, `url` is the proxy's."""

    def __init__(self, process, log, proxy):
        self.process, self.log = process, log
        listening = until(lambda: re.search(r"at http://127.0.0.1:(\d+)", log.read_text()) or process.poll())
        assert process.poll() is None, log.read_text()
        self.port = int(listening[1])
        self.url = proxy.url if proxy else f"http://127.0.0.1:{self.port}"
        self.http = httpx2.Client(base_url=self.url, trust_env=False, timeout=60)
        if proxy:
            proxy.target = self.port

    def post(self, token, method="initialize", params=HELLO, **headers):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.http.post("/mcp", json=message, headers=(bearer(token) if token else {}) | headers)

    @asynccontextmanager
    async def client(self, token=None, auth=None, **options):
        headers = bearer(token) if token else None
        async with (
            httpx2.AsyncClient(headers=headers, auth=auth, trust_env=False, timeout=60) as http,
            Client(streamable_http_client(f"{self.url}/mcp", http_client=http), **options) as client,
        ):
            yield client

    def request_id(self, page):
        return re.search(r"rq_\w+", self.http.get(page).text)[0]

    def code_for(self, page):
        """What a person reads in the server's terminal."""
        found = re.search(rf"Code for {self.request_id(page)}: (\S+)", self.log.read_text())
        return found and found[1]

    def allow(self, page, code=None):
        return self.http.post(page, data={"code": code or self.code_for(page)}, headers={"Origin": self.url})


@contextmanager
def serving(world, *arguments, proxy=None, program=(BIN / "athena-mcp",), **env):
    command = [*program, "--transport", "http", "--port", "0", *(("--public-url", proxy.url) if proxy else ())]
    log = world.root / f"server-{secrets.token_hex(4)}.log"
    with log.open("w") as file:
        process = subprocess.Popen(
            [*command, *arguments], env=world.env | env, cwd="/", stdin=subprocess.DEVNULL, stdout=file, stderr=file
        )
    try:
        served = Served(process, log, proxy)
        with served.http:
            yield served
    finally:
        process.terminate()
        try:
            process.wait(20)
        finally:
            process.kill()
    assert "Traceback" not in log.read_text(), log.read_text()


class _Forward(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.target)) as server, suppress(OSError):
            server.request(self.command, self.path, body, dict(self.headers) | self.server.added)
            response = server.getresponse()
            content = response.read()
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() not in ("content-length", "transfer-encoding"):
                    self.send_header(name, value)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)
            return
        self.close_connection = True

    do_GET = do_POST = do_DELETE = do_OPTIONS = forward

    def handle(self):
        with suppress(ConnectionError):
            super().handle()


@contextmanager
def buffering_proxy(added=None):
    """Like a tunnel, it passes the public Host on, and nothing of a reply until all of it has come."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Forward) as proxy:
        proxy.url, proxy.added = f"http://localhost:{proxy.server_port}", added or {}
        threading.Thread(target=proxy.serve_forever, args=(0.02,)).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


class Connector:
    """An OAuth client that takes one step at a time, and can get any of them wrong. It follows no redirect."""

    def __init__(self, served, **metadata):
        self.served, self.verifier = served, secrets.token_urlsafe(48)
        self.registered = served.http.post("/register", json={"redirect_uris": [CALLBACK], **metadata})
        self.identity = {name: self.registered.json().get(name) for name in ("client_id", "client_secret")}

    def authorize(self, **changes):
        challenge = urlsafe_b64encode(hashlib.sha256(self.verifier.encode()).digest()).decode().rstrip("=")
        asked = {
            "client_id": self.identity["client_id"],
            "response_type": "code",
            "redirect_uri": CALLBACK,
            "code_challenge": challenge,
            "code_challenge_method": "S256",
            "resource": f"{self.served.url}/mcp",
            "state": "a&b",
        }
        return self.served.http.get("/authorize", params=asked | changes)

    def page(self, **changes):
        return self.authorize(**changes).headers["location"]

    def code(self, **changes):
        return query_of(self.served.allow(self.page(**changes)))["code"]

    def exchange(self, code, **changes):
        form = {"grant_type": "authorization_code", "code_verifier": self.verifier, "redirect_uri": CALLBACK}
        return self._ask(form | {"code": code} | changes)

    def refresh(self, tokens, **changes):
        return self._ask({"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]} | changes)

    def _ask(self, form):
        return self.served.http.post("/token", data=self.identity | form).json()
