import json
import subprocess
import sys

import pytest

from harness.agents import AGENTS, NotInstalledError, mocked_agent, programs
from harness.mock_model import CallMcp, MockModel, Say, Shell, Write

FLAGS = {
    "claude": "-p --permission-mode acceptEdits --allowedTools Bash,mcp__echo",
    "codex": "exec -s danger-full-access",
    "gemini": "--skip-trust --approval-mode yolo",
    "opencode": "run",
    "qwen": "--approval-mode yolo",
    "copilot": "--no-auto-update --allow-all-tools",
    "aider": "--message-file /dev/stdin --yes-always --no-pretty --no-check-update --no-analytics "
    "--no-show-release-notes --no-show-model-warnings --map-tokens 0",
}
ECHO_SERVER = """
from mcp.server import MCPServer
server = MCPServer("echo")
@server.tool()
def shout(text: str) -> str:
    return text.upper()
server.run()
"""


@pytest.fixture
def repository(tmp_path):
    path = tmp_path / "repository"
    path.mkdir()
    (path / "old.txt").write_text("old\n")
    for command in ("init -q", "add old.txt", "-c user.name=t -c user.email=t@example.com commit -qm first"):
        subprocess.run(["git", *command.split()], cwd=path, check=True)
    return path


def ask(name, model, repository, *flags):
    agent = mocked_agent(name, repository.parent / "home", model.url)
    done = subprocess.run(
        [*agent.command, *FLAGS[name].split(), *flags, "--model", agent.model],
        input="Do the task.",
        cwd=repository,
        env=agent.env,
        capture_output=True,
        text=True,
        timeout=150,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.real
@pytest.mark.parametrize("name", AGENTS)
def test_the_cli_follows_the_script(name, repository):
    script = [Write("new.txt", "new\n"), Write("old.txt", "changed\n"), Shell("touch ran"), Say("All finished.")]
    with MockModel(script) as model:
        output = ask(name, model, repository)

    assert "Do the task." in model.turns[0].text
    assert "All finished." in output
    assert (repository / "new.txt").read_text() == "new\n"
    assert (repository / "old.txt").read_text() == "changed\n"
    # aider only prints a command, and asks once more after adding old.txt to its chat.
    assert (repository / "ran").exists() == (name != "aider")
    assert len(model.turns) == (2 if name == "aider" else len(script))


@pytest.mark.real
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_the_cli_calls_an_mcp_tool(name, repository, tmp_path):
    server = tmp_path / "echo.py"
    server.write_text(ECHO_SERVER)
    flags = {
        "claude": [
            "--mcp-config",
            json.dumps({"mcpServers": {"echo": {"command": sys.executable, "args": [str(server)]}}}),
        ],
        "codex": [
            "-c",
            f'mcp_servers.echo={{command="{sys.executable}",args=["{server}"],'
            'required=true,default_tools_approval_mode="approve"}',
        ],
    }
    with MockModel([CallMcp("echo", "shout", {"text": "quiet words"}), Say("Done.")]) as model:
        ask(name, model, repository, *flags[name])

    assert "QUIET WORDS" in model.turns[1].text


def test_a_missing_cli_is_an_error_that_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "ROOT", tmp_path)
    with pytest.raises(NotInstalledError, match=r"python -m harness\.agents install"):
        mocked_agent("claude", tmp_path / "home", "http://127.0.0.1:1")
