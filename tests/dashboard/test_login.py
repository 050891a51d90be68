import socket
from urllib.parse import urlsplit

import httpx2
import pexpect
import psutil
import pytest

from athena.dashboard import Dashboard
from athena.model.errors import AthenaError
from tests.world import BIN

PAGES = ("", "executions", "tasks", "providers", "configuration", "static/live.js", "nowhere")


def test_every_request_needs_the_login(visitor):
    assert [visitor.get(path).status_code for path in PAGES] == [200] * 6 + [404]
    name = next(iter(visitor.client.cookies))
    visitor.client.cookies.clear()
    for cookie in ({}, {"Cookie": f"{name}=guess"}):
        for url in (*(visitor.base + path for path in PAGES), visitor.origin, f"{visitor.origin}/login?key=é"):
            refused = visitor.client.get(url, headers=cookie)
            assert refused.status_code == 401
            assert urlsplit(visitor.base).path not in refused.text
    assert visitor.post("providers/claude/clear").status_code == 401


def test_the_link_works_once_and_is_kept_nowhere(world, dashboard, link, client):
    key = link.partition("key=")[2]
    assert key.encode() not in b"".join(path.read_bytes() for path in world.root.rglob("*") if path.is_file())
    process = psutil.Process(dashboard.pid)
    assert key not in repr((process.cmdline(), process.environ(), [each.cmdline() for each in process.children()]))
    assert [client.get(link).status_code for _ in range(2)] == [303, 401]


def test_a_terminal_is_given_the_next_link(world, client):
    with pexpect.spawn(str(BIN / "athena"), ["dashboard"], env=world.env, encoding="utf-8") as terminal:
        for _ in range(2):
            terminal.expect(r"(http://\S+)\r\n")
            assert client.get(terminal.match[1]).status_code == 303
        terminal.sendintr()
        terminal.expect(pexpect.EOF)
    assert terminal.exitstatus == 0


def test_the_cookie_is_confined_to_a_path_that_the_link_does_not_give_away(link, client):
    login = client.get(link)
    path = login.headers["location"]
    assert len(path) > 20
    assert path.strip("/") not in link
    assert {"HttpOnly", f"Path={path}", "SameSite=strict"} <= set(login.headers["set-cookie"].split("; "))


def test_a_change_needs_the_token_and_the_origin(visitor):
    url, good = visitor.base + "providers/claude/clear", visitor.headers
    other_port = f"http://127.0.0.1:{urlsplit(url).port + 1}"
    bad = [{name: value} for name, value in good.items()]
    bad += [good | {"X-CSRF-Token": "guess"}, good | {"Origin": other_port}, good | {"Origin": "null"}]
    assert [visitor.client.post(url, headers=headers).status_code for headers in bad] == [403] * 5
    assert visitor.client.get(visitor.base, headers={"Origin": other_port}).status_code == 403
    assert visitor.client.get(url).status_code == 405
    assert visitor.client.post(url, headers=good).text == "claude was not cooling down."


def test_another_host_name_is_refused_and_does_not_spend_the_link(link, client):
    for host in ("rebound.example", "localhost"):
        assert client.get(link, headers={"Host": f"{host}:{urlsplit(link).port}"}).status_code == 403
    assert client.get(link).status_code == 303


def test_every_answer_has_the_strict_policy(visitor):
    for answer in (*map(visitor.get, PAGES), visitor.client.get(visitor.origin)):
        policy = answer.headers["content-security-policy"]
        assert all(part in policy for part in ("default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"))
        assert "unsafe" not in policy
        assert answer.headers["cache-control"] == "no-store"


def test_it_listens_on_loopback_only(dashboard, link):
    listening = [each.laddr for each in psutil.Process(dashboard.pid).net_connections() if each.status == "LISTEN"]
    assert listening == [("127.0.0.1", urlsplit(link).port)]


def test_an_agent_cannot_open_a_dashboard(world):
    world.agent("sly", "print(subprocess.run(['athena', 'dashboard'], capture_output=True, text=True, timeout=30))")
    output = world.cli_json("run", "-p", "sly", "Go")["output"]
    assert "cannot answer for a person" in output
    assert "http://" not in output


def test_a_port_in_use_is_named(world):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = world.cli("dashboard", "--port", taken.getsockname()[1])
    assert done.returncode == 1
    assert "already in use. Choose another" in done.stderr


def test_as_a_library_it_starts_and_shuts_down(world, client, monkeypatch):
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    dashboard = Dashboard()
    try:
        home = client.get(dashboard.start(), follow_redirects=True)
    finally:
        dashboard.shutdown()
    assert "No agent is working" in home.text
    with pytest.raises(httpx2.ConnectError):
        client.get(home.url)
    with dashboard:
        assert client.get(home.url).status_code == 401

    (world.state / "athena.db").write_text("not a database " * 100)
    with pytest.raises(AthenaError, match="cannot be used"):
        dashboard.start()
