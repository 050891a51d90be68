import json
import subprocess
import sys

import pytest

from tests.bridge.scenario import work_on_a_project
from tests.world import BIN

ADMIN = {"mode": "admin", "admin_ack": "I_UNDERSTAND_FULL_PC_ACCESS"}


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_client_creates_edits_and_tests_a_project(world, mode):
    world.configure(bridge={"workspace": str(world.project), "allow_shell": True})
    async with world.client("--tools", "bridge", mode=mode) as client:
        await work_on_a_project(client)
    assert not world.survivors()


def test_tools_that_are_off_are_not_listed(bridge):
    files = bridge(allow_docker=True)
    assert len(files.tools()) == 12
    assert "allow_shell" in files.error("run_command", command="ls")
    assert len(bridge(allow_shell=True).tools()) == 20
    assert {"run_combo", "read_file"} <= bridge("all").tools().keys()


def test_the_whole_list_is_small_and_flat(bridge):
    tools = (client := bridge(**ADMIN, allow_docker=True)).tools()
    assert client.wire.last_bytes <= 12_000
    assert len(tools) == 21
    assert not any(f'"{word}"' in json.dumps(tools) for word in ("anyOf", "$ref", "default"))
    for tool in tools.values():
        properties = tool["inputSchema"].get("properties", {})
        assert all(isinstance(each["type"], str) for each in properties.values())
        assert ("confirm_token" in properties) != tool["annotations"]["readOnlyHint"]


def start(world, **env):
    command = [BIN / "athena-mcp", "--tools", "bridge"]
    return subprocess.run(command, env=world.env | env, input="", capture_output=True, text=True)


@pytest.mark.parametrize(
    ("env", "dotenv", "message"),
    [
        ({"BRIDGE_MODE": "admin"}, b"", "I_UNDERSTAND_FULL_PC_ACCESS"),
        ({"BRIDGE_MODE": "admin", "BRIDGE_ADMIN_ACK": "i_understand_full_pc_access"}, b"", "admin_ack"),
        ({"BRIDGE_ALOW_SHELL": "1"}, b"", 'Did you mean "allow_shell"'),
        ({"BRIDGE_WORKSPACE": "~"}, b"", "In safe mode the workspace cannot be"),
        ({}, b"BRIDGE_APROVAL=local", 'Did you mean "approval"'),
        ({}, b"BRIDGE_APPROVAL: local", "line 1"),
        ({}, b"# mine\n\nPORT=3000", "line 3"),
        ({}, b"BRIDGE_WORKSPACE=relative", "must be absolute"),
        ({}, "BRIDGE_APPROVAL=local".encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_settings_stop_the_start(world, env, dotenv, message):
    (world.root / ".env").write_bytes(dotenv)
    done = start(world, **env)
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr


def test_the_environment_beats_the_dotenv_which_beats_the_file(world, bridge):
    (world.root / ".env").write_bytes(
        b"\xef\xbb\xbfBRIDGE_APPROVAL=local\r\nBRIDGE_ALLOW_SHELL=true\r\nBRIDGE_ALLOW_COMMANDS=sh, curl\r\n"
    )
    info = bridge(env={"BRIDGE_APPROVAL": "confirm"}, allow_shell=False)("get_workspace_info")
    assert (info["approval"], info["terminal"], info["allow_commands"]) == ("confirm", True, ["sh", "curl"])


def test_the_agents_server_imports_none_of_the_bridge(world):
    script = """
import anyio, sys
from athena.mcp_server.core import open_core
async def main():
    async with open_core("agents") as core:
        core.router()
anyio.run(main)
print([name for name in sys.modules if name.startswith(("athena.bridge", "pydantic_settings"))])
"""
    assert subprocess.check_output([sys.executable, "-c", script], env=world.env, text=True) == "[]\n"


def test_every_action_is_audited_without_its_content(world, bridge):
    client = bridge(allow_shell=True)
    client("write_file", path="a.txt", content="private words")
    client("read_file", path="a.txt")
    client("run_command", command="echo private words")
    client.error("read_file", path="../config.toml")
    client.error("run_command", command="ls | wc")
    log = world.cli("audit", "--kind", "bridge", "--json").stdout
    assert [(entry["subject"], entry["reason"]) for entry in map(json.loads, log.splitlines())] == [
        ("write_file", "auto_approved"),
        ("read_file", "no_side_effect"),
        ("run_command", "auto_approved"),
        ("read_file", "outside_workspace"),
        ("run_command", "needs_shell"),
    ]
    assert b"private words" not in world.stored()


def test_nothing_is_done_that_cannot_be_recorded(world, bridge):
    world.state.mkdir()
    (world.state / "athena.db").write_bytes(b"not a database" * 100)
    assert "registry" in bridge().error("write_file", path="a", content="")
    assert not (world.project / "a").exists()


def test_an_agent_that_athena_started_is_held_to_max_depth(world, bridge):
    client = bridge(env={"ATHENA_EXECUTION": "ex_outer/1/"})
    assert "max_depth" in client.error("list_dir")
    world.configure(policy={"max_depth": 1})
    assert client("list_dir")["total"] == 0
