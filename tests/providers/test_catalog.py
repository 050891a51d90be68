"""Which program a provider is, and which credentials it gets."""

import os

import pytest

from athena.config import Config
from athena.providers import discovery
from athena.providers.catalog import choose
from tests.providers.real import put

AMBIENT = {
    "ANTHROPIC_API_KEY": "anthropic",
    "OPENAI_API_KEY": "openai",
    "AWS_SECRET_ACCESS_KEY": "aws",
    "GOOGLE_APPLICATION_CREDENTIALS": "google",
    "ROUTER_KEY": "router",
    "CLAUDE_CODE_MESSAGING_TOKEN": "parent",
}
CLAUDE_LOGIN = {".claude/.credentials.json": {"claudeAiOauth": {"accessToken": "stored"}}}
CODEX_LOGIN = {".codex/auth.json": {"tokens": {}}}
ROUTER = 'model_provider = "router"\n[model_providers.router]\nenv_key = "ROUTER_KEY"\n'


@pytest.fixture
def machine(world, monkeypatch):
    """This process sees only the world: its home, and a PATH of one empty folder."""
    monkeypatch.setattr(os, "environ", {"HOME": str(world.home), "PATH": str(world.root / "tmp"), **AMBIENT})
    monkeypatch.setattr(discovery, "_USUAL", [folder for folder in discovery._USUAL if folder.startswith("~")])
    return world


def provider(name, **settings):
    return choose(name, Config.parse({"providers": {name: settings}}))


def program(path, script=""):
    put(path, script or "#!/bin/sh\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize(
    ("name", "files", "settings", "billing", "given"),
    [
        ("claude", {}, {}, "api_key", ["anthropic"]),
        ("claude", CLAUDE_LOGIN, {}, "login", []),
        ("claude", {".claude.json": {"oauthAccount": {"accountUuid": "1"}}}, {}, "login", []),
        ("claude", {".claude.json": "[broken", ".claude/settings.json": {"env": 1}}, {}, "api_key", ["anthropic"]),
        ("claude", CLAUDE_LOGIN, {"auth": "api_key"}, "api_key", ["anthropic"]),
        ("claude", CLAUDE_LOGIN, {"pass_env": ["ANTHROPIC_*"]}, "api_key", ["anthropic"]),
        ("claude", CLAUDE_LOGIN, {"env": {"CLAUDE_CONFIG_DIR": "~/.second"}}, "api_key", ["anthropic"]),
        ("claude", {}, {"auth": "login"}, None, []),
        ("claude", CLAUDE_LOGIN, {"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}, "api_key", ["aws"]),
        ("claude", CLAUDE_LOGIN, {"env": {"CLAUDE_CODE_USE_BEDROCK": 0}}, "login", []),
        ("claude", {".claude/settings.json": {"env": {"CLAUDE_CODE_USE_VERTEX": "1"}}}, {}, "api_key", ["google"]),
        ("codex", {}, {}, "api_key", ["openai"]),
        ("codex", CODEX_LOGIN, {}, "login", []),
        ("codex", {".codex/config.toml": 'cli_auth_credentials_store = "keyring"'}, {}, "login", []),
        ("codex", CODEX_LOGIN | {".codex/config.toml": ROUTER}, {}, "api_key", ["router"]),
        ("codex", {".codex/config.toml": 'model_provider = "ollama"'}, {}, None, []),
        ("mine", {}, {"adapter": "text", "command": ["mine"]}, None, []),
    ],
)
def test_a_login_wins_and_otherwise_a_provider_gets_only_its_own_key(machine, name, files, settings, billing, given):
    for path, content in files.items():
        put(machine.home / path, content)
    chosen = provider(name, **settings)
    assert (chosen.billing, [value for key, value in chosen.env.items() if key in AMBIENT]) == (billing, given)


def test_a_login_is_not_sent_to_the_gateway_of_a_withheld_key(machine):
    os.environ["ANTHROPIC_BASE_URL"] = "https://gateway.example"
    assert "ANTHROPIC_BASE_URL" in provider("claude").env
    put(machine.home / ".claude/.credentials.json", {"claudeAiOauth": {}})
    assert "ANTHROPIC_BASE_URL" not in provider("claude").env
    del os.environ["ANTHROPIC_API_KEY"]
    assert "ANTHROPIC_BASE_URL" in provider("claude").env


def test_a_new_key_or_login_is_a_new_identity(machine):
    identities = [provider("codex").identity(), provider("codex").identity()]
    os.environ["OPENAI_API_KEY"] = "another"
    identities.append(provider("codex").identity())
    put(machine.home / ".codex/auth.json", {"tokens": {}})
    assert len({*identities, provider("codex").identity()}) == 3


@pytest.mark.parametrize(
    "folder",
    [
        ".local/bin",
        ".volta/bin",
        ".nvm/versions/node/v22.1.0/bin",
        ".local/share/fnm/node-versions/v22.1.0/installation/bin",
        "Library/Application Support/fnm/node-versions/v22.1.0/installation/bin",
    ],
)
def test_a_cli_is_found_where_installers_put_it(machine, folder):
    assert provider("codex").command is None
    path = program(machine.home / folder / "codex")
    assert provider("codex").command == (path,)


def test_the_newest_version_wins_and_path_wins_over_that(machine):
    paths = [program(machine.home / f".nvm/versions/node/{version}/bin/codex") for version in ("v9.0.0", "v22.1.0")]
    assert provider("codex").command == (paths[1],)
    on_path = program(machine.root / "tmp/codex")
    assert provider("codex").command == (on_path,)


@pytest.mark.parametrize(("beside", "expected"), [(True, "v20.0.0"), (False, "v22.0.0")])
def test_a_cli_gets_the_node_beside_it_or_else_the_newest(machine, beside, expected):
    versions = machine.home / ".nvm/versions/node"
    for version in ("v20.0.0", "v22.0.0"):
        program(versions / version / "bin/node")
    program(versions / "v20.0.0/bin/codex" if beside else machine.home / ".local/bin/codex")
    path = provider("codex").env["PATH"].split(os.pathsep)
    assert discovery.find(["node"], path) == str(versions / expected / "bin/node")


def test_a_relative_path_entry_finds_nothing_in_the_workspace(machine, monkeypatch):
    program(machine.project / "codex")
    monkeypatch.chdir(machine.project)
    os.environ["PATH"] = ".:"
    assert provider("codex").command is None


def test_under_a_thin_path_an_agent_and_its_interpreter_start_only_when_asked(world):
    started, tools = world.root / "started", world.home / ".nvm/versions/node/v22.1.0/bin"
    answer = '{"type": "result", "result": "Hello."}'
    program(tools / "node", f"#!/bin/sh\n: > {started}\necho '{answer}'\n")
    program(tools / "claude", "#!/usr/bin/env node\n")
    world.configure(discovery={"search_paths": [str(tools)]}, providers={"claude": {}}, policy={"sandbox": "off"})
    server = world.server(PATH=str(world.root / "bin"))
    server.ask("tools/list")
    assert not started.exists()
    assert server.call("ask_provider", provider_id="claude", prompt="Hello")["output"] == "Hello."
