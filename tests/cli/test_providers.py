import pytest

from tests.providers.real import put

OUT_OF_QUOTA = 'emit(type="result", is_error=True, result="You\'ve hit your limit. Try again in 2 hours.")'


def listed(world, *arguments):
    return {entry["provider"]: entry for entry in world.cli_json("providers", *arguments)["providers"]}


@pytest.fixture
def cooling(world):
    for name in ("one", "two"):
        world.agent(name, OUT_OF_QUOTA, adapter="claude")
    world.cli("run", "Hello", "--profile", "research", "-p", "one", "-p", "two:opus")


def test_it_says_what_is_installed_and_how_it_is_paid_for(world):
    world.agent("mine", "Path('started').touch()", local=True)
    world.agent("keyed", "", adapter="codex", env={"CODEX_API_KEY": "made-up-key"})
    world.agent("bare", "", adapter="claude")
    world.configure(providers={"gone": {"adapter": "codex", "command": ["nowhere"]}, "codex": {"enabled": False}})
    found = listed(world)
    states = [found[name]["state"] for name in ("mine", "keyed", "bare", "gone", "codex")]
    assert states == ["ready", "ready", "no_credentials", "not_installed", "disabled"]
    assert (found["keyed"]["auth"], found["mine"]["local"]) == ("api_key", True)
    table = world.cli("providers").stdout
    assert found["mine"]["path"] in table
    assert "made-up-key" not in table
    assert not (world.project / "started").exists()


def test_a_cooldown_shows_its_cause_and_end_until_it_is_cleared(world, cooling):
    found = listed(world)
    assert (found["one"]["state"], found["one"]["cooldowns"][0]["failure"]) == ("cooling_down", "quota")
    assert found["one"]["cooldowns"][0]["remaining_s"] == pytest.approx(7200, abs=120)
    assert "opus quota until" in world.cli("providers").stdout
    assert [name for name, entry in listed(world, "--clear", "one").items() if "cooldowns" in entry] == ["two"]
    assert "cooldowns" not in listed(world, "--clear-all")["two"]


def test_a_new_login_ends_a_cooldown(world, cooling):
    put(world.home / ".claude/.credentials.json", {"claudeAiOauth": {"accessToken": "new"}})
    found = listed(world)["one"]
    assert (found["state"], found["auth"]) == ("ready", "login")


def test_clearing_an_unknown_provider_names_the_nearest(world):
    done = world.cli("providers", "--clear", "cluade")
    assert done.returncode == 2
    assert "claude" in done.stderr
