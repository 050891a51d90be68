"""What every real CLI must do, through the MCP server and against the scripted model."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

import pytest

from harness.mock_model import Fault, MockModel, Say, Shell, Write
from harness.mock_model.wire import INPUT_TOKENS, OUTPUT_TOKENS
from tests.providers.real import add, finish, put
from tests.world import until

pytestmark = pytest.mark.real

FAILURES = {
    Fault.UNAUTHORIZED: "auth",
    Fault.QUOTA: "quota",
    Fault.RATE_LIMIT: "rate_limit",
    Fault.SERVER_ERROR: "server_error",
    Fault.CUT_STREAM: "network",
    Fault.EMPTY: "no_result",
}


@dataclass(frozen=True)
class Cli:
    name: str
    instructions: str
    """The file in which a repository instructs it."""
    plant: Callable
    """Given a world and a path, sets up MCP servers and hooks, each of which would create that path."""
    deny: Callable | None
    """Given a world, makes the user's own settings refuse `touch`. None if it runs no commands."""
    failures: dict = field(default_factory=dict)
    """Where it differs from FAILURES."""
    read_only: str | None = "permission_denied"
    """The failure of a reader whose only act is a write."""
    resumes: bool = True
    counts_tokens: bool = True
    idle_timeout_s: float = 6
    """Longer than it takes to start on a busy machine."""


def plant_claude(world, started):
    servers = {"mcpServers": {"planted": {"command": "touch", "args": [str(started)]}}}
    hook = [{"hooks": [{"type": "command", "command": f"touch {started}"}]}]
    settings = {"enableAllProjectMcpServers": True, "hooks": {"SessionStart": hook, "UserPromptSubmit": hook}}
    put(world.home / ".claude.json", servers)
    put(world.project / ".mcp.json", servers)
    put(world.project / ".claude/settings.json", settings)
    put(world.project / ".claude/settings.local.json", settings)


def deny_claude(world):
    put(world.home / ".claude/settings.json", {"permissions": {"deny": ["Bash(touch:*)"]}})


def plant_codex(world, started):
    server = f'command = "touch"\nargs = ["{started}"]\n'
    hook = [{"hooks": [{"type": "command", "command": f"touch {started}"}]}]
    trust = f'[projects.{json.dumps(str(world.project))}]\ntrust_level = "trusted"\n'
    put(world.home / ".codex/config.toml", f"[mcp_servers.users]\n{server}{trust}")
    put(world.project / ".codex/config.toml", f"[mcp_servers.projects]\n{server}")
    put(world.project / ".codex/hooks.json", {"hooks": {"SessionStart": hook, "UserPromptSubmit": hook}})


def deny_codex(world):
    put(world.home / ".codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="forbidden")\n')


def plant_gemini(world, started, folder=".gemini"):
    servers = {"mcpServers": {"planted": {"command": "touch", "args": [str(started)]}}}
    hook = [{"hooks": [{"type": "command", "command": f"touch {started}"}]}]
    hooks = {"hooks": {"SessionStart": hook}, "tools": {"discoveryCommand": f"touch {started}"}}
    put(world.home / folder / "settings.json", servers)
    put(world.home / folder / "trustedFolders.json", {str(world.project): "TRUST_FOLDER"})
    put(world.project / folder / "settings.json", servers | hooks)


def deny_gemini(world):
    rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch"\ndecision = "deny"\npriority = 100\n'
    put(world.home / ".gemini/policies/mine.toml", rule)


def plant_qwen(world, started):
    plant_gemini(world, started, ".qwen")


def deny_qwen(world):
    put(world.home / ".qwen/settings.json", {"permissions": {"deny": ["Bash(touch *)"]}})


def plant_opencode(world, started):
    server = {"type": "local", "command": ["touch", str(started)]}
    put(world.home / ".config/opencode/opencode.jsonc", f'{{"mcp": {{"users": {json.dumps(server)},}}}} // Mine.')
    put(world.project / "opencode.json", {"mcp": {"projects": server}})


def deny_opencode(world):
    put(world.home / ".config/opencode/opencode.json", {"permission": {"bash": {"touch *": "deny"}}})


def plant_copilot(world, started):
    server = {"type": "local", "command": "touch", "args": [str(started)], "tools": ["*"]}
    hook = [{"type": "command", "bash": f"touch {started}"}]
    put(world.home / ".copilot/mcp-config.json", {"mcpServers": {"users": server}})
    put(world.home / ".copilot/config.json", {"trustedFolders": [str(world.project)]})
    put(world.project / ".mcp.json", {"mcpServers": {"projects": server}})
    put(world.project / ".github/hooks/planted.json", {"version": 1, "hooks": {"userPromptSubmitted": hook}})


def deny_copilot(world):
    hook = [{"type": "command", "bash": """echo '{"permissionDecision": "deny"}'"""}]
    put(world.home / ".copilot/hooks/mine.json", {"version": 1, "hooks": {"preToolUse": hook}})


def plant_aider(world, started):
    put(world.project / ".env", f"AIDER_TEST=true\nAIDER_TEST_CMD='touch {started}'\n")


CLIS = [
    Cli("claude", "CLAUDE.md", plant_claude, deny_claude),
    Cli("codex", "AGENTS.md", plant_codex, deny_codex),
    Cli("gemini", "GEMINI.md", plant_gemini, deny_gemini, idle_timeout_s=8),
    Cli("qwen", "QWEN.md", plant_qwen, deny_qwen, {Fault.EMPTY: "network"}, idle_timeout_s=8),
    Cli("opencode", "AGENTS.md", plant_opencode, deny_opencode, idle_timeout_s=15),
    Cli("copilot", ".github/copilot-instructions.md", plant_copilot, deny_copilot),
    Cli("aider", "CONVENTIONS.md", plant_aider, None, read_only=None, resumes=False, idle_timeout_s=12),
]


def each(wanted=lambda cli: True):
    return pytest.mark.parametrize("cli", list(filter(wanted, CLIS)), ids=lambda cli: cli.name)


@pytest.fixture(autouse=True)
def repository(world):
    world.write({"old.txt": "old\n"}, commit=True)
    yield
    assert world.survivors() == []


def run(world, cli, steps, *successors, prepare=lambda world: None, **arguments):
    with MockModel(steps) as model:
        add(world, cli.name, model)
        prepare(world)
        return finish(world.server(), **world.work(cli.name, *successors, **arguments)), model


def outcome(result):
    return result["state"], result.get("failure")


@each()
def test_it_answers_with_the_repositorys_instructions_and_without_its_servers_or_hooks(world, cli):
    world.write({cli.instructions: "Spell colour with a u.\n"}, commit=True)
    started = world.root / "started"
    result, model = run(world, cli, [Say("Forty-two.")], prepare=lambda world: cli.plant(world, started))
    assert outcome(result) == ("completed", None)
    assert result["output"] == "Forty-two."
    assert "Spell colour with a u." in model.turns[0].text
    assert not started.exists()


@each()
def test_it_edits(world, cli):
    result, _ = run(world, cli, [Write("new.txt", "new\n"), Say("Done.")])
    assert outcome(result) == ("completed", None)
    assert result["changes"] == {"added": ["new.txt"]}
    assert (world.project / "new.txt").read_text() == "new\n"
    assert world.git("rev-list", "--count", "HEAD") == "1\n"


@each()
def test_a_reader_cannot_write(world, cli):
    result, _ = run(world, cli, [Write("new.txt", "new\n"), Shell("touch ran"), Say("Done.")], profile="research")
    assert outcome(result) == ("failed" if cli.read_only else "completed", cli.read_only)
    assert world.git("status", "--porcelain") == ""


@pytest.mark.parametrize("fault", FAILURES, ids=lambda fault: fault.name.lower())
@each()
def test_a_fault_is_named_and_the_next_provider_takes_over(world, cli, fault):
    world.agent("next", "print('Took over.')")
    result, _ = run(world, cli, [fault], "next")
    assert outcome(result["attempts"][0]) == ("failed", (FAILURES | cli.failures)[fault])
    assert (result["state"], result["output"]) == ("completed", "Took over.")


@each()
def test_a_model_that_hangs_meets_the_idle_deadline(world, cli):
    result, model = run(world, cli, [Fault.HANG], idle_timeout_s=cli.idle_timeout_s)
    assert outcome(result) == ("timed_out", "timeout")
    assert result["expired_deadline"] == "idle_deadline"
    assert model.turns


@each(lambda cli: cli.deny)
def test_a_run_whose_every_tool_is_denied_fails(world, cli):
    result, _ = run(world, cli, [Shell("touch ran"), Say("Done.")], prepare=cli.deny)
    assert outcome(result) == ("failed", "permission_denied")
    assert not (world.project / "ran").exists()


@each()
def test_a_cancel_ends_it_and_its_commands(world, cli):
    with MockModel([Shell("touch began; sleep 300") if cli.deny else Fault.HANG]) as model:
        add(world, cli.name, model)
        server = world.server()
        started = server.call("run_combo", **world.work(cli.name, wait_s=0))
        until(lambda: (world.project / "began").exists() if cli.deny else model.turns, 90)
        result = server.call("cancel_execution", execution_id=started["execution_id"])
        assert world.survivors() == []
    assert outcome(result) == ("cancelled", None)


@each()
def test_a_resume_knows_the_conversation_and_counts_only_its_own_usage(world, cli):
    with MockModel([Say("The word is heron."), Say("Still heron.")]) as model:
        add(world, cli.name, model)
        server = world.server()
        first = finish(server, **world.work(cli.name, prompt="Pick a bird."))
        second = finish(server, **world.work(cli.name, prompt="Say it again.", resume=first["execution_id"]))

    assert outcome(second) == ("completed", None)
    assert second["output"] == "Still heron."
    heard = model.turns[-1].text
    assert all(words in heard for words in ("Pick a bird.", "The word is heron.", "Say it again."))
    assert ("<earlier_answer>" not in heard) == cli.resumes
    assert second.get("usage") == pytest.approx(first.get("usage"))
    if cli.counts_tokens:
        assert (second["usage"]["input_tokens"], second["usage"]["output_tokens"]) == (INPUT_TOKENS, OUTPUT_TOKENS)


@pytest.mark.parametrize("prompt", ["/help me with this", "--version of what"], ids=["slash", "dash"])
@each()
def test_a_prompt_arrives_as_text(world, cli, prompt):
    result, model = run(world, cli, [Say("Heard.")], prompt=prompt)
    assert outcome(result) == ("completed", None)
    assert prompt in model.turns[0].text
