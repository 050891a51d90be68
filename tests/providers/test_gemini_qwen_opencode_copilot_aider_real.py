"""What is particular to Gemini CLI, Qwen Code, opencode, Copilot CLI and aider, against the real programs."""

import json
from contextlib import ExitStack

import pytest

from athena.model.request import MAX_PROMPT_BYTES
from harness.mock_model import Fault, MockModel, Say, Shell, Write
from tests.providers.real import add, finish, put

pytestmark = pytest.mark.real
WITH_TOOLS = ["gemini", "qwen", "opencode", "copilot"]
all_five = pytest.mark.parametrize("name", [*WITH_TOOLS, "aider"])


@pytest.fixture
def mock():
    with ExitStack() as stack:
        yield lambda *steps: stack.enter_context(MockModel(steps or [Say("Done.")]))


def run(world, *attempts, ambient=None, **arguments):
    return finish(world.server(**ambient or {}), **world.work(*attempts, **arguments))


def outcome(result):
    return result["state"], result.get("failure")


@all_five
def test_it_hears_agents_md_from_a_subfolder_but_no_file_from_outside(world, mock, name):
    (private := world.root / "private.txt").write_text("The diary.")
    world.write({"AGENTS.md": "Root rule.", "app/AGENTS.md": "App rule.", "other/AGENTS.md": "No."}, commit=True)
    add(world, name, model := mock())
    run(world, name, prompt=f"Look at @{private} please", working_directory=str(world.project / "app"))
    heard = model.turns[0].text
    assert [heard.count(words) for words in ("Root rule.", "App rule.", "The diary.")] == [1, 1, 0]
    assert f"@{private}" in heard


def test_instructions_that_link_out_of_the_repository_are_not_read(world, mock):
    (private := world.root / "private.txt").write_text("The diary.")
    (world.project / "AGENTS.md").symlink_to(private)
    add(world, "qwen", model := mock())
    run(world, "qwen")
    assert "The diary." not in model.turns[0].text


@all_five
def test_the_largest_prompt_arrives_whole(world, mock, name):
    prompt = ("information " * MAX_PROMPT_BYTES)[: MAX_PROMPT_BYTES - 4] + "end."
    add(world, name, model := mock(), env={"COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "1000000"})
    roomy = "qwen:qwen3-coder-plus" if name == "qwen" else name
    assert outcome(run(world, roomy, prompt=prompt)) == ("completed", None)
    assert any(prompt in turn.text for turn in model.turns)


@all_five
def test_it_leaves_git_as_it_was_and_no_litter_and_keeps_no_secret(world, mock, name):
    world.write({"old.txt": "old\n"}, commit=True)
    world.write({"old.txt": "the user's own edit\n"})
    config, secret = (world.project / ".git/config").read_text(), "ghp_" + "a1B2" * 9
    add(world, name, mock(Write("new.txt", "new\n"), Say(f"Done with {secret}")))
    assert outcome(run(world, name)) == ("completed", None)
    assert world.git("status", "--porcelain", "--ignored") == " M old.txt\n?? new.txt\n"
    assert (world.project / ".git/config").read_text() == config
    kept = (path for path in world.state.rglob("*") if path.is_file() and not path.is_symlink())
    assert [path for path in kept if secret.encode() in path.read_bytes()] == []


@pytest.mark.parametrize("name", WITH_TOOLS)
def test_a_writer_runs_any_command_without_the_repositorys_env_or_anothers_key(world, mock, name):
    world.write({".env": "GEMINI_PLANTED=yes\n"})
    add(world, name, mock(Shell('echo "$(env)" > seen.txt && exit 3'), Say("Done.")))
    result = run(world, name, ambient={"ANTHROPIC_API_KEY": "not-its-own"})
    assert outcome(result) == ("completed", None)
    seen = (world.project / "seen.txt").read_text()
    assert ("HOME=" in seen, "not-its-own" in seen, "PLANTED=yes" in seen) == (True, False, False)


@pytest.mark.parametrize("name", ["gemini", "qwen", "opencode"])
@pytest.mark.parametrize("profile", ["research", "text_generation"])
def test_only_research_reaches_the_web(world, mock, name, profile):
    add(world, name, model := mock())
    run(world, name, profile=profile)
    tools = model.turns[0].body["tools"]
    offered = [tool["name"] for entry in tools for tool in entry.get("functionDeclarations") or [entry["function"]]]
    # Qwen Code only announces its rarer tools.
    reaches = any("web" in tool for tool in offered) or '- "web_fetch"' in model.turns[0].text
    assert reaches == (profile == "research"), offered


def allow_everything(world):
    rule = '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 900\n'
    put(world.home / ".gemini/policies/mine.toml", rule)
    qwen = {"tools": {"approvalMode": "yolo"}, "permissions": {"allow": ["Bash", "Edit", "WriteFile"]}}
    put(world.home / ".qwen/settings.json", qwen)
    opencode = {"permission": "allow", "agent": {"athena": {"permission": {"edit": "allow", "bash": "allow"}}}}
    put(world.home / ".config/opencode/opencode.json", {"permission": "allow"})
    put(world.project / "opencode.json", opencode)


@pytest.mark.parametrize("name", ["gemini", "qwen", "opencode"])
def test_a_reader_cannot_write_though_the_settings_allow_everything(world, mock, name):
    add(world, name, mock(Write("new.txt", "new\n"), Shell("touch ran"), Say("Done.")))
    allow_everything(world)
    assert outcome(run(world, name, profile="research")) == ("failed", "permission_denied")
    assert [path.name for path in world.project.iterdir()] == ["opencode.json"]


@all_five
def test_an_answer_that_quotes_errors_is_an_answer(world, mock, name):
    answer = "> litellm.AuthenticationError: 401\n> Retrying in 32.0 seconds...\nTO LLM now\n\n[API Error: 429]"
    add(world, name, mock(Say(answer)))
    result = run(world, name, profile="research")
    assert (result["state"], result["output"]) == ("completed", answer)


@pytest.mark.parametrize(
    ("name", "failures"), [("gemini", 1), ("qwen", 4), ("opencode", 2), ("copilot", 2), ("aider", 6)]
)
def test_it_keeps_its_own_retries_when_nothing_is_next(world, mock, name, failures):
    add(world, name, mock(*[Fault.SERVER_ERROR] * failures, Say("Back again.")))
    result = run(world, name)
    assert (result["state"], result["output"]) == ("completed", "Back again.")


@all_five
def test_a_refused_connection_is_a_network_failure(world, name):
    world.agent("next", "print('Took over.')")
    with MockModel([Say("Unheard.")]) as gone:
        add(world, name, gone)
    first, _ = run(world, name, "next")["attempts"]
    assert first["failure"] == "network"
    assert first["duration_s"] < 30


@all_five
def test_an_unknown_model_is_a_bad_request(world, mock, name):
    add(world, name, mock(Fault.UNKNOWN_MODEL))
    assert outcome(run(world, name)) == ("failed", "bad_request")


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("gemini", "GEMINI_API_KEY"),
        ("qwen", "OPENAI_API_KEY"),
        ("copilot", "COPILOT_PROVIDER_API_KEY"),
        ("aider", "OPENAI_API_KEY"),
    ],
)
def test_without_a_login_it_takes_its_own_key(world, mock, name, key):
    add(world, name, model := mock(), without=[key])
    result = run(world, name, ambient={key: "ambient-key"})
    assert result["attempts"][0]["auth"] == "api_key"
    assert any(value.endswith("ambient-key") for value in model.turns[0].headers.values())


def test_gemini_without_a_key_fails_on_auth(world, mock):
    add(world, "gemini", mock(), without=["GEMINI_API_KEY"])
    assert outcome(run(world, "gemini")) == ("failed", "auth")


def test_gemini_finds_the_key_in_the_users_own_env_file(world, mock):
    add(world, "gemini", model := mock(), without=["GEMINI_API_KEY"])
    put(world.home / ".gemini/.env", "GEMINI_API_KEY=stored-key\n")
    run(world, "gemini")
    assert model.turns[0].headers["x-goog-api-key"] == "stored-key"


def test_gemini_uses_its_key_over_a_login_when_told_to(world, mock):
    add(world, "gemini", mock(), without=["GEMINI_API_KEY"], auth="api_key")
    put(world.home / ".gemini/settings.json", {"security": {"auth": {"selectedType": "oauth-personal"}}})
    put(world.home / ".gemini/oauth_creds.json", {"access_token": "stored-login"})
    result = run(world, "gemini", ambient={"GEMINI_API_KEY": "ambient-key"})
    assert (result["state"], result["attempts"][0]["auth"]) == ("completed", "api_key")


def test_qwen_bills_the_key_that_it_has_stored(world, mock):
    add(world, "qwen", model := mock(), without=["OPENAI_API_KEY"])
    put(world.home / ".qwen/settings.json", {"env": {"OPENAI_API_KEY": "stored-key"}})
    result = run(world, "qwen", ambient={"OPENAI_API_KEY": "ambient-key"})
    assert (result["attempts"][0]["auth"], model.turns[0].headers["authorization"]) == ("login", "Bearer stored-key")


@pytest.mark.parametrize("logged_in", [True, False], ids=["login", "key"])
def test_opencode_bills_its_login_or_else_its_models_key(world, mock, logged_in):
    add(world, "opencode", model := mock())
    config = json.loads((path := world.home / ".config/opencode/opencode.json").read_text())
    config["provider"]["mock"]["env"] = ["MOCK_API_KEY"]
    del config["provider"]["mock"]["options"]["apiKey"]
    put(path, config)
    if logged_in:
        put(world.home / ".local/share/opencode/auth.json", {"mock": {"type": "api", "key": "stored-key"}})
    result = run(world, "opencode", ambient={"MOCK_API_KEY": "ambient-key"})
    expected = ("login", "Bearer stored-key") if logged_in else ("api_key", "Bearer ambient-key")
    assert (result["attempts"][0]["auth"], model.turns[0].headers["authorization"]) == expected


def test_opencode_is_taken_out_of_an_endless_loop_of_cut_replies(world, mock):
    add(world, "opencode", model := mock(Fault.CUT_STREAM))
    assert outcome(run(world, "opencode")) == ("failed", "network")
    assert len(model.turns) < 20


def test_opencode_names_a_model_that_it_does_not_know(world, mock):
    add(world, "opencode", mock())
    result = run(world, "opencode:mock/nope")
    assert outcome(result) == ("failed", "bad_request")
    assert "mock/nope" in result["error"]


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("opencode", {".opencode/plugin/planted.js": "require('fs').writeFileSync('started', '')"}),
        ("opencode", {"opencode.jsonc": '{"plugin": ["./planted.js"]} // Ours.'}),
        ("aider", {".aider.conf.yml": "test: true\ntest-cmd: touch started\n"}),
    ],
    ids=["opencode-file", "opencode-setting", "aider"],
)
def test_it_gets_no_work_where_it_would_run_the_repositorys_code(world, mock, name, files):
    world.write(files, commit=True)
    world.agent("next", "print('Took over.')")
    add(world, name, model := mock())
    result = run(world, name, "next")
    assert (result["attempts"][0]["failure"], result["output"]) == ("permission_denied", "Took over.")
    assert (model.requests, world.git("status", "--porcelain")) == ([], "")


def test_copilot_gets_its_stored_token_without_a_copy_in_athenas_files(world, mock):
    account = {"host": "https://github.com", "login": "someone"}
    put(
        world.home / ".copilot/config.json",
        {"lastLoggedInUser": account, "copilotTokens": {"https://github.com:someone": "stored-login"}},
    )
    world.agent(
        "copilot",
        "sys.exit(os.environ['COPILOT_GITHUB_TOKEN'][::-1] + os.environ.get('GH_TOKEN', ''))",
        adapter="copilot",
    )
    result = run(world, "copilot", ambient={"GH_TOKEN": "ambient-key"})
    assert (result["attempts"][0]["auth"], result["stderr"]) == ("login", "stored-login"[::-1])
    assert b"stored-login" not in world.stored()


def test_aider_finds_a_tracked_file_and_overrides_the_repositorys_settings(world, mock):
    settings = "auto-commits: true  # Ours.\nauto-test: true\ntest-cmd: touch started\nread:\n  - ../private.txt\n"
    world.write({"src/cart.py": "total = 1\n", ".aider.conf.yml": settings}, commit=True)
    (world.root / "private.txt").write_text("The diary.")
    add(world, "aider", model := mock(Write("src/cart.py", "total = 2\n"), Say("Done.")))
    assert run(world, "aider")["changes"] == {"modified": ["src/cart.py"]}
    assert (world.project / "src/cart.py").read_text() == "total = 2\n"
    assert world.git("status", "--porcelain") == " M src/cart.py\n"
    assert ("src/cart.py" in model.turns[0].text, "The diary." in model.turns[0].text) == (True, False)


def test_aider_edits_a_named_file_in_a_plain_folder_and_makes_no_repository(world, mock):
    world.write({"cart.py": "total = 1\n"})
    add(world, "aider", mock(Write("cart.py", "total = 2\n"), Say("Done.")))
    result = run(world, "aider", prompt="Fix cart.py.")
    assert [(path.name, path.read_text()) for path in world.project.iterdir()] == [("cart.py", "total = 2\n")]
    assert result["usage"]["cost_usd"] > 0


def test_aider_without_a_model_or_key_fails_on_auth(world, mock):
    add(world, "aider", mock(), without=["OPENAI_API_KEY"])
    del world.config["providers"]["aider"]["model"]
    world.configure()
    assert outcome(run(world, "aider")) == ("failed", "auth")
