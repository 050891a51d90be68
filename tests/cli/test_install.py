import codecs
import json
import subprocess
import sys
import tomllib

import pytest

from harness.agents import mocked_agent
from harness.mock_model import MockModel, Say
from tests.providers.real import put
from tests.world import BIN

COMMAND = str(BIN / "athena-mcp")
SETTINGS = "Library/Application Support" if sys.platform == "darwin" else ".config"
FILES = {
    "claude-desktop": f"{SETTINGS}/Claude/claude_desktop_config.json",
    "claude-code": ".claude.json",
    "codex": ".codex/config.toml",
    "cursor": ".cursor/mcp.json",
    "gemini": ".gemini/settings.json",
}
TOML = '# Mine.\nmodel = "é"  # Fast.\n\n[mcp_servers.db]\ncommand = "db"\nenv = { PIN = "hunter2" }\n\n[tui]\nx = 1\n'
JSON = '{\n\t"theme": "é \\ud83d",\n\t"mcpServers": {\n\t\t"db": {\n\t\t\t"command": "hunter2"\n\t\t}\n\t}\n}\n'
both_formats = pytest.mark.parametrize(("client", "text"), [("codex", TOML), ("cursor", JSON)], ids=["toml", "json"])


def existing(world, client, content):
    (path := world.home / FILES[client]).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def servers(path):
    text = path.read_text("utf-8-sig")
    return tomllib.loads(text)["mcp_servers"] if path.suffix == ".toml" else json.loads(text)["mcpServers"]


@pytest.mark.parametrize("client", FILES)
def test_it_creates_the_clients_file_with_absolute_paths(world, client):
    assert world.cli_json("install", client)["changed"]
    env = {name: world.env[name] for name in ("ATHENA_CONFIG", "ATHENA_STATE_DIR")}
    assert servers(world.home / FILES[client]) == {"athena": {"command": COMMAND, "env": env}}


@both_formats
@pytest.mark.parametrize(("mark", "newline"), [(b"", b"\n"), (codecs.BOM_UTF8, b"\r\n")], ids=["unix", "windows"])
def test_every_other_line_stays_and_a_repeat_changes_nothing(world, client, text, mark, newline):
    path = existing(world, client, before := mark + text.encode().replace(b"\n", newline))
    done = world.cli("install", client)
    after = path.read_bytes()
    remaining = iter(after.split(newline))
    assert all(line in remaining for line in before.split(newline))
    assert after.count(b"\n") == after.count(newline)
    assert list(servers(path)) == ["db", "athena"]
    assert COMMAND in done.stdout
    assert "hunter2" not in done.stdout + done.stderr

    assert "already registered" in world.cli("install", client).stdout
    assert sorted(file.read_bytes() for file in path.parent.iterdir()) == sorted([before, after])


def test_a_link_and_its_files_mode_stay_and_the_backup_is_private(world):
    put(real := world.home / "dotfiles/claude.json", {"theme": "dark"})
    real.chmod(0o640)
    (link := world.home / ".claude.json").symlink_to(real)
    backup = world.home / world.cli_json("install", "claude-code")["backup"]
    assert link.is_symlink()
    assert "athena" in servers(real)
    assert (real.stat().st_mode & 0o777, backup.stat().st_mode & 0o777) == (0o640, 0o600)


@both_formats
def test_a_dry_run_shows_the_change_and_makes_none(world, client, text):
    path = existing(world, client, text)
    assert COMMAND in world.cli("install", client, "--dry-run").stdout
    assert [file.read_text() for file in path.parent.iterdir()] == [text]


@pytest.mark.parametrize(
    ("client", "text"),
    [
        ("codex", 'mcp_servers = { db = { command = "db" } }\n'),
        ("codex", 'mcp_servers.db.command = "db"\nmodel = "m"\n[tui]\nx = 1'),
        ("codex", '[mcp_servers.db]\ncommand = "db"\n[tui]\n[mcp_servers.db.env]\nA = "1"'),
        ("codex", '[mcp_servers.athena]\ncommand = "old"\n[tui]\n[mcp_servers.db]\ncommand = "db"'),
        ("cursor", " \n"),
    ],
)
def test_other_layouts_work(world, client, text):
    path = existing(world, client, text)
    done = world.cli("install", client)
    assert done.returncode == 0, done.stderr
    assert servers(path)["athena"]["command"] == COMMAND
    assert ("db" in servers(path)) == ("db" in text)


@pytest.mark.parametrize("launcher", [["/old/athena-mcp"], ["uvx", "--from", "athena-mcp[acp]", "athena-mcp"]])
def test_an_earlier_entry_keeps_what_the_user_added(world, launcher):
    args = json.dumps([*launcher[1:], "--tools", "all"])
    entry = f'[mcp_servers.athena]\ncommand = "{launcher[0]}"\nargs = {args}\nenv = {{ PIN = "hunter2" }}\n'
    path = existing(world, "codex", entry)
    assert "hunter2" not in world.cli("install", "codex").stdout
    server = servers(path)["athena"]
    assert (server["command"], server["args"], server["env"]["PIN"]) == (COMMAND, ["--tools", "all"], "hunter2")


@pytest.mark.parametrize(
    ("client", "content"),
    [
        ("gemini", b'{"pin": "hunter2", // mine\n}'),
        ("gemini", b"[]"),
        ("gemini", b'{"mcpServers": ["hunter2"]}'),
        ("gemini", b'{"mcpServers": {"athena": {"url": "hunter2"}}}'),
        ("gemini", "{}".encode("utf-16")),
        ("codex", b"pin = hunter2"),
    ],
)
def test_a_file_that_it_cannot_edit_is_refused_and_left_alone(world, client, content):
    path = existing(world, client, content)
    done = world.cli("install", client)
    assert done.returncode == 1
    assert all(words in done.stderr for words in (str(path), "Nothing was changed", COMMAND))
    assert "hunter2" not in done.stderr
    assert [file.read_bytes() for file in path.parent.iterdir()] == [content]


def test_under_wsl_it_says_what_to_add_on_windows(world):
    world.env["WSL_DISTRO_NAME"] = "Ubuntu"
    assert "wsl.exe" in world.cli("install", "claude-desktop").stderr
    assert not (world.home / FILES["claude-desktop"]).exists()


@pytest.mark.real
@pytest.mark.parametrize(
    ("client", "name", "sign"),
    [("claude-code", "claude", "Connected"), ("codex", "codex", "enabled"), ("gemini", "gemini", "Connected")],
)
def test_the_real_client_lists_the_server(world, client, name, sign):
    with MockModel([Say("Unused.")]) as model:
        agent = mocked_agent(name, world.home, model.url)
        put(world.home / ".claude.json", {"projects": {str(world.project): {"hasTrustDialogAccepted": True}}})
        assert world.cli("install", client).returncode == 0
        env = {**agent.env, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
        done = subprocess.run(
            [*agent.command, "mcp", "list"], env=env, cwd=world.project, capture_output=True, text=True
        )
    assert any(COMMAND in line and sign in line for line in (done.stdout + done.stderr).splitlines()), done


def test_a_copy_in_uvs_cache_is_not_registered(world):
    (archive := world.root / "cache" / "archive-v0").mkdir(parents=True)
    (archive.parent / "CACHEDIR.TAG").touch()
    (archive / "abc").symlink_to(BIN.parent)
    command = [archive / "abc/bin/python", BIN / "athena", "install", "cursor"]
    done = subprocess.run(command, env=world.env, capture_output=True, text=True)
    assert (done.returncode, "uv tool install" in done.stderr) == (1, True), done.stderr
    assert not (world.home / FILES["cursor"]).exists()
