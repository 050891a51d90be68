"""Real Claude Code and real Codex, as agents and as clients, against the scripted model."""

import json
import subprocess

import pytest

from harness.agents import mocked_agent
from harness.mock_model import CallMcp, Fault, MockModel, Say, Write
from tests.providers.real import add
from tests.router.scripts import BUGGY
from tests.world import BIN

pytestmark = pytest.mark.real


def test_codex_does_the_work_when_claude_gets_endless_500s(world):
    test = "from cart import total\n\ndef test_total():\n    assert total(10, 3) == 7\n"
    world.write({"cart.py": "def total(price, off):\n    return price + off\n", "test_cart.py": test}, commit=True)
    fix = Write("cart.py", "def total(price, off):\n    return price - off\n")
    with MockModel([Fault.SERVER_ERROR]) as down, MockModel([fix, Say("Fixed the sign.")]) as up:
        add(world, "claude", down)
        add(world, "codex", up)
        work = world.work("claude", "codex", verification={"commands": ["pytest -q"]})
        result = world.server().call("run_combo", **work)

    first, second = result["attempts"]
    assert (first["provider"], first["failure"]) == ("claude", "server_error")
    assert first["fallback"] == {"outcome": "allow", "reason": "provider_unavailable"}
    assert (second["provider"], second["state"]) == ("codex", "completed")
    assert result["changes"] == {"modified": ["cart.py"]}
    assert result["verification"]["verdict"] == "pass"
    assert len(down.turns) <= 4
    assert "claude ended with server_error" in up.turns[0].text
    assert world.survivors() == []


def test_claude_keeps_its_own_retries_when_nothing_is_next(world):
    with MockModel([*[Fault.SERVER_ERROR] * 4, Say("Back again.")]) as model:
        add(world, "claude", model)
        result = world.server().call("ask_provider", provider_id="claude", prompt="Hello")
    assert (result["state"], result["output"]) == ("completed", "Back again.")


def as_client(world, name):
    athena = {"command": str(BIN / "athena-mcp"), "env": world.env}
    if name == "claude":
        config = json.dumps({"mcpServers": {"athena": athena}})
        return ["-p", "--mcp-config", config, "--strict-mcp-config", "--allowedTools", "mcp__athena"]
    env = ",".join(f"{key}={json.dumps(value)}" for key, value in world.env.items())
    server = f'command="{athena["command"]}",env={{{env}}},required=true,default_tools_approval_mode="approve"'
    return ["exec", "--skip-git-repo-check", "-c", f"mcp_servers.athena={{{server}}}", "-"]


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_real_client_calls_run_combo(world, name):
    world.agent("worker", "Path('made.txt').write_text('made'); print('Wrote made.txt')")
    work = world.work("worker", verification={"files": ["made.txt"]})
    with MockModel([CallMcp("athena", "run_combo", work), Say("Delegated.")]) as model:
        client = mocked_agent(name, world.home, model.url)
        argv = [*client.command, *as_client(world, name)]
        done = subprocess.run(argv, env=client.env, cwd=world.project, input="Go", capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert (world.project / "made.txt").read_text() == "made"
    assert "worker finished; 1 file changed; verified." in model.turns[-1].text
    assert "Hands work to other agent CLIs" in model.turns[0].text


def test_a_real_agent_that_lies_unasked_is_shown_the_failure_and_repairs_it(world):
    world.write(BUGGY, commit=True)
    fix = Write("cart.py", "def total(price, off):\n    return price - off\n")
    with MockModel([Say("All tests pass."), fix, Say("Now all tests pass.")]) as model:
        add(world, "codex", model)
        result = world.server().call("run_combo", **world.work("codex"))

    assert [attempt.get("failure") for attempt in result["attempts"]] == ["verification_failed", None]
    assert result["verification"]["verdict"] == "pass"
    assert all(part in model.turns[1].text for part in ("Do the work.", "All tests pass.", "13 != 7"))
