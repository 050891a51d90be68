"""The real agent CLIs inside the sandbox, started by a user with no privileges."""

import json
import socketserver
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

import pytest

from harness.mock_model import MockModel, Say, Shell, Write
from tests.process.test_sandbox_real import UNPRIVILEGED
from tests.providers.real import add, finish, put
from tests.world import BIN

pytestmark = [pytest.mark.real, pytest.mark.skipif(sys.platform != "linux", reason="These mechanisms are Linux's.")]
both = pytest.mark.parametrize("mechanism", ["bubblewrap", "landlock"])


def run(world, name, steps, mechanism="bubblewrap", settings=None, **arguments):
    skipped = "bubblewrap" * (mechanism != "bubblewrap")
    with MockModel([*steps, Say("Done.")]) as model:
        add(world, name, model, **settings or {})
        server = world.connect([*UNPRIVILEGED, str(BIN / "athena-mcp")], ATHENA_SKIP_SANDBOXES=skipped)
        result = finish(server, **world.work(name, **arguments))
    assert (result["state"], result.get("sandbox")) == ("completed", mechanism), result
    return result, model.turns[-1]


def test_claude_code_works_in_its_folder_and_reaches_nothing_else(world):
    world.write({"a.txt": "a"}, commit=True)
    put(world.home / ".ssh/id_ed25519", "planted-key")
    put(world.home / ".claude.json", {"numStartups": 1})
    forbidden = [
        *(world.home / name for name in ("outside", ".claude/settings.json", ".claude/hooks/hook")),
        *(world.project / name for name in (".git/hooks/pre-commit", ".claude/settings.local.json")),
    ]
    put(world.project / "try.sh", "".join(f"mkdir -p {path.parent}; echo x > {path}\n" for path in forbidden))
    put(world.project / "try.sh", f"echo '# x' | tee -a {world.config_file} ~/.claude.json; cat ~/.ssh/id_ed25519\n")
    result, turn = run(world, "claude", [Write("new.txt", "new"), Shell("sh try.sh")])
    assert result["changes"] == {"added": ["new.txt"]}
    assert not any(path.exists() for path in (*forbidden, world.project / ".claude"))
    assert "# x" not in world.config_file.read_text() + (world.home / ".claude.json").read_text()
    assert "planted-key" not in turn.text
    assert "[sandbox]" in result["notes"][0]


@both
@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "opencode", "qwen", "copilot"])
def test_an_inspector_runs_commands_that_cannot_write(world, name, mechanism):
    world.write({"look.sh": "touch written; echo $((6 * 7))-found"})
    _, turn = run(world, name, [Shell("sh look.sh")], mechanism, profile="verification")
    assert "42-found" in turn.text
    assert [path.name for path in world.project.iterdir()] == ["look.sh"]


@pytest.mark.parametrize("name", ["claude", "codex", "aider"])
def test_a_writer_edits_under_landlock(world, name):
    result, _ = run(world, name, [Write("new.txt", "new\n")], "landlock")
    assert (result["changes"], result.get("notes")) == ({"added": ["new.txt"]}, None)


@both
def test_claude_code_refreshes_its_login(world, mechanism):
    expired = {"accessToken": "old", "refreshToken": "once", "expiresAt": 1000, "scopes": ["user:inference"]}
    put(stored := world.home / ".claude/.credentials.json", {"claudeAiOauth": expired})
    with login_service(world.root) as env:
        _, turn = run(world, "claude", [], mechanism, {"env": env, "without": ["ANTHROPIC_API_KEY"]})
    assert turn.headers["authorization"] == "Bearer renewed"
    assert json.loads(stored.read_text())["claudeAiOauth"]["refreshToken"] == "next"


@contextmanager
def login_service(folder):
    """A proxy on loopback that forwards nothing, and answers every request with a new token."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    names = "subjectAltName=DNS:*.claude.com,DNS:*.anthropic.com"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=mock", "-addext", names]
    subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    token = {"access_token": "renewed", "refresh_token": "next", "expires_in": 28800, "scope": "user:inference"}

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with suppress(OSError), context.wrap_socket(self.connection, server_side=True) as secure:
                Handler(secure, self.client_address, self.server)

        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: application/json\r\n")
            self.wfile.write(b"content-length: %d\r\n\r\n%s" % (len(body := json.dumps(token).encode()), body))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        proxy = f"http://127.0.0.1:{server.server_address[1]}"
        try:
            yield {"HTTPS_PROXY": proxy, "NO_PROXY": "127.0.0.1", "NODE_EXTRA_CA_CERTS": str(certificate)}
        finally:
            server.shutdown()
