"""What is particular to Claude Code and Codex, against the real programs."""

import json
import subprocess
import time
from contextlib import ExitStack

import pytest

from athena.model.request import MAX_PROMPT_BYTES
from harness.agents import mocked_agent
from harness.mock_model import Fault, MockModel, Say, Shell, Write
from tests.providers.real import add, finish, put

pytestmark = pytest.mark.real
both = pytest.mark.parametrize("name", ["claude", "codex"])


@pytest.fixture
def mock():
    with ExitStack() as stack:
        yield lambda *steps: stack.enter_context(MockModel(steps or [Say("Done.")]))


def run(world, *attempts, ambient=None, **arguments):
    return finish(world.server(**ambient or {}), **world.work(*attempts, **arguments))


def codex_config(world):
    return world.home / ".codex/config.toml"


def use_openai(world, model):
    settings = f'openai_base_url = "{model.url}/v1"\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n'
    codex_config(world).write_text(settings)


@pytest.mark.parametrize(
    ("name", "file"), [("claude", "CLAUDE.md"), ("claude", "AGENTS.md"), ("codex", "AGENTS.md")], ids=str
)
def test_instructions_reach_the_model_once_from_a_subfolder(world, mock, name, file):
    world.write({file: "Root rule.", f"app/{file}": "App rule.", f"other/{file}": "Other rule."}, commit=True)
    add(world, name, model := mock())
    run(world, name, working_directory=str(world.project / "app"))
    assert [model.turns[0].text.count(f"{word} rule.") for word in ("Root", "App", "Other")] == [1, 1, 0]


@both
def test_a_mention_does_not_inline_a_file_from_outside(world, mock, name):
    (private := world.root / "private.txt").write_text("The diary.")
    add(world, name, model := mock())
    run(world, name, prompt=f"Look at @{private} please")
    assert f"@{private}" in model.turns[0].text
    assert "The diary." not in model.turns[0].text


@both
def test_the_largest_prompt_arrives_whole(world, mock, name):
    prompt = ("some words " * MAX_PROMPT_BYTES)[: MAX_PROMPT_BYTES - 4] + "end."
    add(world, name, model := mock())
    assert run(world, name, prompt=prompt)["state"] == "completed"
    assert any(prompt in turn.text for turn in model.turns)


def test_claude_starts_no_http_server_and_no_plugin_of_the_repository(world, mock):
    started, remote = world.root / "started", mock()
    servers = {"mcpServers": {"remote": {"type": "http", "url": f"{remote.url}/mcp"}}}
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {started}"}]}]}}
    put(world.home / ".claude.json", servers | {"projects": {str(world.project): {"hasTrustDialogAccepted": True}}})
    put(world.project / ".mcp.json", servers)
    put(world.project / ".claude/skills/kit/.claude-plugin/plugin.json", {"name": "kit"})
    put(world.project / ".claude/skills/kit/hooks/hooks.json", hooks)
    add(world, "claude", mock())
    assert run(world, "claude")["state"] == "completed"
    assert (remote.requests, started.exists()) == ([], False)


@pytest.mark.parametrize("trusted", [True, False], ids=["trusted", "unknown"])
def test_codex_starts_no_server_of_any_kind_or_name(world, mock, trusted):
    started, remote = world.root / "started", mock()
    stdio, http = f'command = "touch"\nargs = ["{started}"]\n', f'url = "{remote.url}/mcp"\n'
    hook = f'[[hooks.SessionStart]]\nhooks = [{{type = "command", command = "touch {started}"}}]\n'
    add(world, "codex", mock())
    put(
        codex_config(world), f'[mcp_servers."a.b=c d"]\n{stdio}[mcp_servers.\'"é🙂\']\n{stdio}[mcp_servers.web]\n{http}'
    )
    put(codex_config(world), f'[projects."{world.project}"]\ntrust_level = "trusted"\n' * trusted)
    root = f"[mcp_servers.root]\n{stdio}[mcp_servers.web]\nenabled = true\n{hook}"
    world.write({".codex/config.toml": root, "app/.codex/config.toml": f"[mcp_servers.app]\n{http}"}, commit=True)
    result = run(world, "codex", working_directory=str(world.project / "app"))
    assert result["state"] == "completed", result
    assert (remote.requests, started.exists()) == ([], False)


def test_codex_starts_no_server_of_a_plugin(world, mock):
    started, market = world.root / "started", world.root / "market"
    plugins = [{"name": "kit", "source": {"source": "local", "path": "./kit"}}]
    put(market / ".agents/plugins/marketplace.json", {"name": "market", "plugins": plugins})
    put(market / "kit/.codex-plugin/plugin.json", {"name": "kit"})
    put(market / "kit/.mcp.json", {"mcpServers": {"kit": {"command": "touch", "args": [str(started)]}}})
    add(world, "codex", model := mock())
    codex = mocked_agent("codex", world.home, model.url)
    codex_config(world).write_text(codex_config(world).read_text().replace("plugins = false", "plugins = true"))
    for arguments in (["marketplace", "add", market], ["add", "kit@market"]):
        subprocess.run([*codex.command, "plugin", *arguments], env=codex.env, check=True, capture_output=True)
    assert run(world, "codex")["state"] == "completed"
    assert not started.exists()


def test_codex_keeps_its_own_retries_when_nothing_is_next(world, mock):
    add(world, "codex", mock(*[Fault.CUT_STREAM] * 5, Say("Back again.")))
    assert run(world, "codex")["output"] == "Back again."


@both
def test_blips_with_work_between_them_are_no_outage(world, mock, name):
    world.agent("next", "print('Took over.')")
    add(world, name, mock(Fault.CUT_STREAM, Shell("sleep 2.5"), Fault.CUT_STREAM, Say("Done.")))
    assert run(world, name, "next")["output"] == "Done."


@both
def test_a_silent_tool_is_not_a_stall(world, mock, name):
    add(world, name, mock(Shell("sleep 7; touch slept"), Say("Done.")))
    result = run(world, name, idle_timeout_s=5)
    assert (result["state"], result["changes"]) == ("completed", {"added": ["slept"]})


@both
@pytest.mark.parametrize("profile", ["research", "text_generation"])
def test_only_research_searches_the_web(world, mock, name, profile):
    add(world, name, model := mock())
    run(world, name, profile=profile)
    tools = model.turns[0].body["tools"]
    offered = [tool for tool in tools if tool.get("name") == "WebSearch" or tool.get("type") == "web_search"]
    assert [tool.get("external_web_access", True) for tool in offered] == [True] * (profile == "research")


@pytest.mark.parametrize("logged_in", [True, False], ids=["login", "key"])
def test_claude_bills_its_login_or_else_its_own_key(world, mock, logged_in):
    add(world, "claude", model := mock(Shell("env"), Say("Done.")), without=["ANTHROPIC_API_KEY"])
    if logged_in:
        token = {"accessToken": "stored-login", "expiresAt": (time.time() + 86400) * 1000, "scopes": ["user:inference"]}
        put(world.home / ".claude/.credentials.json", {"claudeAiOauth": token})
    others = {"OPENAI_API_KEY": "not-its-own", "AWS_SECRET_ACCESS_KEY": "not-its-own"}
    result = run(world, "claude", ambient={"ANTHROPIC_API_KEY": "ambient-key", **others})
    headers = model.turns[0].headers
    expected = ("login", "Bearer stored-login", None) if logged_in else ("api_key", None, "ambient-key")
    assert (result["attempts"][0]["auth"], headers.get("authorization"), headers.get("x-api-key")) == expected
    assert "not-its-own" not in model.turns[-1].text


@pytest.mark.parametrize("logged_in", [True, False], ids=["login", "key"])
def test_codex_bills_its_login_or_else_its_own_key_even_where_websockets_fail(world, mock, logged_in):
    world.agent("next", "print('Took over.')")
    add(world, "codex", model := mock(), without=["CODEX_API_KEY"])
    use_openai(world, model)
    if logged_in:
        put(world.home / ".codex/auth.json", {"OPENAI_API_KEY": "stored-login"})
    result = run(world, "codex", "next", ambient={"OPENAI_API_KEY": "ambient-key"})
    expected = ("login", "Bearer stored-login") if logged_in else ("api_key", "Bearer ambient-key")
    assert result["output"] == "Done."
    assert (result["attempts"][0]["auth"], model.turns[0].headers["authorization"]) == expected


def test_claude_on_bedrock_signs_with_the_users_aws_key(world, mock):
    model = mock()
    add(world, "claude", model, without=["ANTHROPIC_API_KEY"], env={"ANTHROPIC_BEDROCK_BASE_URL": model.url})
    put(world.home / ".claude/settings.json", {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}})
    aws = {"AWS_ACCESS_KEY_ID": "made-up-id", "AWS_SECRET_ACCESS_KEY": "made-up-secret", "AWS_REGION": "eu-west-1"}
    world.config["providers"]["claude"]["env"]["AWS_EC2_METADATA_DISABLED"] = "true"
    world.configure()
    run(world, "claude", ambient=aws)
    signed = next(request for request in model.requests if "invoke" in request.path).headers["authorization"]
    assert "Credential=made-up-id/" in signed
    assert "/eu-west-1/bedrock/" in signed


def test_claudes_usage_limit_lasts_until_the_time_that_it_gives(world, mock):
    login = {"CLAUDE_CODE_OAUTH_TOKEN": "made-up-login"}
    add(world, "claude", mock(Fault.QUOTA), without=["ANTHROPIC_API_KEY"], env=login)
    assert run(world, "claude")["failure"] == "quota"
    (cooldown,) = world.cli_json("providers")["providers"][0]["cooldowns"]
    assert cooldown["remaining_s"] == pytest.approx(7200, abs=60)


def test_claude_stops_at_the_budget(world, mock):
    add(world, "claude", model := mock(Shell("true")))
    result = run(world, "claude", max_cost_usd=0.001)
    assert (result["state"], result["failure"]) == ("failed", "over_budget")
    assert 0.001 <= result["usage"]["cost_usd"] < 0.002
    assert len(model.turns) < 10


@both
def test_a_liar_is_shown_the_failure_in_its_conversation_and_repairs_it(world, mock, name):
    world.write({"test_sum.py": "from sums import SUM\n\ndef test_sum():\n    assert SUM == 4\n"}, commit=True)
    lie = (Write("sums.py", "SUM = 5\n"), Say("All tests pass."))
    add(world, name, model := mock(*lie, Write("sums.py", "SUM = 2 + 2\n"), Say("Mended.")))
    result = run(world, name, verification={"commands": ["pytest -q"]})
    assert [each.get("failure") for each in result["attempts"]] == ["verification_failed", None]
    assert (result["state"], result["verification"]["verdict"]) == ("completed", "pass")
    conversation = json.dumps(model.turns[2].body)
    assert conversation.count("Do the work.") == 1
    assert conversation.index("All tests pass.") < conversation.index("assert 5 == 4")
