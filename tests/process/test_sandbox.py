"""The sandbox's rules, and what holds under whichever mechanism this machine has."""

import os
import sys

import pytest

from athena.process.sandbox import landlock, places, seatbelt
from athena.process.sandbox.checkout import with_git
from athena.process.sandbox.placeholders import occupied
from athena.process.sandbox.rules import Sandbox, lay_out, mode_of, pinned

NONE = {"ATHENA_SKIP_SANDBOXES": "bubblewrap,landlock,sandbox-exec"}
needs_landlock = pytest.mark.skipif(
    sys.platform != "linux" or landlock.abi() < landlock.OLDEST_ABI, reason="This system has no Landlock."
)


def folders(root, *names):
    for name in names:
        (root / name).mkdir(parents=True)
    return [str(root.resolve() / name) for name in names]


def test_a_longer_path_wins(tmp_path):
    state, tree, git, other = folders(tmp_path, "state", "state/tree", "state/tree/.git", "state/other")
    layout = lay_out(Sandbox("bubblewrap", writable=(tree,), read_only=(git,), hidden=(state,)))
    modes = [mode_of(f"{path}/file", layout) for path in (state, tree, git, other, "/usr")]
    assert modes == ["hidden", "write", "read", "hidden", "read"]


def test_a_link_named_like_a_protected_file_reveals_nothing(tmp_path):
    work, _, key = folders(tmp_path, "work", "ssh", "ssh/key")
    os.symlink(key, f"{work}/.mcp.json")
    sandbox = Sandbox("bubblewrap", writable=(work,), read_only=(f"{work}/.mcp.json",), hidden=(f"{tmp_path}/ssh",))
    assert mode_of(key, lay_out(sandbox)) == "hidden"


def test_the_folders_above_a_protected_path_are_pinned():
    assert list(pinned({"/": "read", "/w": "write", "/w/a/b/c": "read"})) == ["/", "/w", "/w/a", "/w/a/b", "/w/a/b/c"]


def test_a_forged_git_file_opens_no_other_repository(tmp_path):
    work, theirs, _ = folders(tmp_path, "work", "other/.git/worktrees/x", "other/.git/objects")
    (tmp_path / "work/.git").write_text(f"gitdir: {theirs}\n")
    (tmp_path / "other/.git/worktrees/x/gitdir").write_text("/elsewhere/.git\n")
    assert with_git(Sandbox("bubblewrap", writable=(work,), checkout=work)).writable == (work,)


def test_a_placeholder_stays_until_its_last_user_leaves(tmp_path):
    settings = tmp_path / "settings.json"
    first, second = occupied(str(settings)), occupied(str(settings))
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert settings.read_text() == "{}\n"
    assert not settings.exists()


def test_a_placeholder_that_a_person_filled_in_is_kept(tmp_path):
    with occupied(str(tmp_path / "config.toml")), occupied(str(tmp_path / "hooks")):
        (tmp_path / "config.toml").write_text("model = 'x'")
        (tmp_path / "hooks/pre-commit").touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["config.toml", "hooks", "pre-commit"]


def test_credentials_are_hidden_unless_a_variable_asks_for_them():
    hidden = places.secrets({"HOME": "/h"}, ["AWS_PROFILE"])
    assert "/h/.ssh" in hidden
    assert "/h/.aws" not in hidden


def test_the_macos_profile_takes_paths_as_parameters_and_exceptions_last():
    odd = '/w"))(allow default'
    _, profile, *parameters = seatbelt.arguments({"/": "read", odd: "write"}, [f"{odd}/.git/hooks"])
    assert odd not in profile
    assert parameters[:3] == [f"-DP0={odd}", f"-DP1={odd}/.git", f"-DP2={odd}/.git/hooks"]
    assert '(deny file-write* (subpath (param "P2")))' in profile.splitlines()[6]


@needs_landlock
def test_it_is_on_by_default_and_a_blocked_write_names_the_setting(world):
    (outside := world.root / "outside").mkdir()
    world.agent("writer", f"Path('{outside}/file').touch(); print('Done.')")
    server = world.server()
    blocked = server.call("run_combo", **world.work("writer"))
    assert (blocked["state"], list(outside.iterdir())) == ("failed", [])
    assert blocked["sandbox"] in ("bubblewrap", "landlock")
    assert "writable" in blocked["notes"][0]
    assert f"{outside}/file" in blocked["notes"][0]

    world.configure(sandbox={"writable": [str(outside)]})
    assert server.call("run_combo", **world.work("writer"))["state"] == "completed"


@needs_landlock
def test_a_providers_setting_opens_a_path_to_it_alone_and_not_to_checks(world):
    (outside := world.root / "outside").mkdir()
    world.agent("writer", f"Path('{outside}/agent').touch(); print('Done.')", writable=[str(outside)])
    world.configure(policy={"check_commands": ["touch"]})
    checks = {"commands": [f"touch {outside}/check"], "max_repairs": 0}
    result = world.server().call("run_combo", **world.work("writer", verification=checks))
    assert (result["failure"], os.listdir(outside)) == ("verification_failed", ["agent"])
    assert "[sandbox]" in result["notes"][0]


@needs_landlock
def test_no_setting_opens_athenas_own_files_or_a_readers_folder(world):
    world.configure(sandbox={"writable": [str(world.root), str(world.state), str(world.project)]})
    world.agent("reader", "Path('file').touch()")
    world.agent("writer", f"open('{world.config_file}', 'a')")
    world.agent("spy", f"Path('{world.state}/file').touch()")
    server = world.server()
    for name, profile in (("reader", "research"), ("writer", "code_agent"), ("spy", "code_agent")):
        assert server.call("run_combo", **world.work(name, profile=profile))["failure"] == "crashed"


@needs_landlock
def test_a_task_worker_uses_the_same_mechanism_and_confines_the_setup_command(world):
    world.write({"a.txt": "a"}, commit=True)
    world.configure(worktrees={"setup": f"sh -c 'touch ready; touch {world.root}/escaped; true'"})
    world.agent("writer", "print(os.path.exists('ready'))")
    server = world.server(ATHENA_SKIP_SANDBOXES="bubblewrap")
    task = server.call("submit_task", **world.work("writer", idempotency_key="one"))
    while task["state"] in ("queued", "running"):
        task = server.call("get_task", task_handle=task["task_handle"])
    assert (task["execution"]["sandbox"], task["execution"]["output"]) == ("landlock", "True")
    assert not (world.root / "escaped").exists()


@pytest.mark.parametrize(("policy", "env"), [("off", {}), ("auto", NONE)])
def test_without_a_sandbox_the_result_names_none(world, policy, env):
    world.configure(policy={"sandbox": policy})
    world.agent("writer", f"Path('{world.root}/file').touch(); print('Done.')")
    result = world.server(**env).call("run_combo", **world.work("writer"))
    assert (result["state"], result.get("sandbox")) == ("completed", None)


def test_required_starts_neither_an_agent_nor_a_setup_command_without_one(world):
    world.write({"a.txt": "a"}, commit=True)
    world.configure(policy={"sandbox": "required"}, worktrees={"setup": f"touch {world.root}/ran"})
    world.agent("writer", f"Path('{world.root}/ran').touch()")
    server = world.server(**NONE)
    for isolation in ("in_place", "worktree"):
        assert '"required"' in server.call("run_combo", **world.work("writer", isolation=isolation))["error"]
    assert not (world.root / "ran").exists()

    world.env |= NONE
    (line,) = (check for check in world.cli_json("doctor")["checks"] if check["subject"] == "sandbox")
    assert line["status"] == "fail"
