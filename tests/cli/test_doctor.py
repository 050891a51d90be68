import json
import sys

import anyio
import pytest

from athena.cli import doctor
from athena.config import Config
from athena.model.errors import AthenaError


def examine(world):
    done = world.cli("doctor", "--json")
    return done.returncode, {check["subject"]: check for check in json.loads(done.stdout)["checks"]}


def test_a_healthy_setup_passes_and_starts_no_unknown_program(world):
    world.agent("codex", "print('codex-cli 1.2.3')", adapter="codex", env={"CODEX_API_KEY": "made-up-key"})
    world.agent("mine", f"Path('{world.root}/started').touch()")
    code, checks = examine(world)
    assert code == 0
    assert {checks[name]["status"] for name in ("configuration", "state", "git", "codex", "mine")} == {"pass"}
    assert checks["codex"]["detail"] == f"{sys.executable}, codex-cli 1.2.3, API key"
    assert not (world.root / "started").exists()


def test_each_problem_comes_with_its_fix(world):
    world.agent("claude", "print('2.0')", adapter="claude")
    secret = {"CODEX_API_KEY": "made-up-key"}
    world.agent("codex", "sys.exit('no node for ' + os.environ['CODEX_API_KEY'])", adapter="codex", env=secret)
    world.configure(providers={"gone": {"adapter": "text", "command": ["nowhere"]}})
    code, checks = examine(world)
    assert code == 1
    assert (checks["claude"]["status"], checks["claude"]["fix"]) == ("warn", 'Run "claude auth login".')
    assert checks["codex"]["detail"].endswith("exited with 1: no node for [redacted]")
    assert (checks["gone"]["status"], checks["gone"]["detail"]) == ("fail", "nowhere was not found")
    assert all(check["fix"] for check in checks.values() if check["status"] == "fail")


def test_with_no_provider_it_says_where_it_looked(world):
    done = world.cli("doctor")
    assert done.returncode == 1
    assert "providers: none can be used" in done.stdout
    assert f"Looked for programs in {world.root / 'bin'}" in done.stdout


def test_it_goes_on_past_a_broken_configuration_state_folder_and_git(world):
    world.config_file.write_text("[polcy]\n")
    world.state.write_text("a file")
    (world.root / "bin/git").unlink()
    (world.root / "bin/git").touch(0o755)
    code, checks = examine(world)
    assert code == 1
    assert {checks[name]["status"] for name in ("configuration", "state", "git")} == {"fail"}
    assert "polcy" in checks["configuration"]["detail"]


def test_a_program_that_never_answers_is_ended(world, monkeypatch):
    monkeypatch.setattr(doctor, "_VERSION_TIMEOUT_S", 0.5)
    with pytest.raises(AthenaError, match="did not give its version"):
        anyio.run(doctor._version, [sys.executable, "-c", "while True: print('y' * 999)", world.tag], {}, Config())
    assert world.survivors() == []


def test_a_pause_is_mentioned(world):
    assert "Nothing was running" in world.cli("stop").stdout
    assert "--resume" in examine(world)[1]["stop"]["fix"]
