import json

import pytest

from tests.router.scripts import BUGGY, CHECK, CRASH, ECHO, FIX, steps

FAILED = ("agent", "failed", "verification_failed")


@pytest.fixture
def run(world):
    world.write(BUGGY, commit=True)
    return lambda *attempts, **more: world.server().call("run_combo", **world.work(*attempts, **more))


def test_an_agent_is_shown_the_evidence_and_repairs_and_litter_is_not_its_change(world, run):
    world.write({"test_litter.py": "open('report.txt', 'w').write('litter')"})
    world.agent("agent", f"if '13 != 7' in prompt: {FIX}\nprint('Done.')")
    result = run("agent", verification=CHECK)
    assert steps(result) == [FAILED, ("agent", "completed", None)]
    assert (result["changes"], result["attempts"][1]["repair"]) == ({"modified": ["cart.py"]}, 1)
    assert (world.project / "report.txt").exists()


@pytest.mark.parametrize(("script", "tries"), [("print('Done.')", 2), ("open('notes', 'a').write('x')", 4)])
def test_repairs_stop_at_the_limit_or_when_nothing_changes(world, run, script, tries):
    world.agent("agent", script)
    assert steps(run("agent", verification=CHECK | {"max_repairs": 3})) == [FAILED] * tries


def test_a_false_claim_alone_fails_the_run_but_spends_no_second_provider(world, run):
    world.agent("agent", "print('All tests pass.')")
    world.agent("second", FIX)
    result = run("agent", "second")
    assert steps(result) == [FAILED, FAILED]
    assert result["attempts"][-1]["fallback"] == {"outcome": "deny", "reason": "own_claim_failed"}


def test_a_check_that_cannot_run_fails_the_run_and_blames_nobody(world, run):
    world.configure(policy={"check_commands": ["no-such-checker"]})
    world.agent("agent", FIX)
    world.agent("second", FIX)
    result = run("agent", "second", verification={"commands": ["no-such-checker"]})
    assert (result["state"], result["verification"]["verdict"], len(result["attempts"])) == (
        "failed",
        "inconclusive",
        1,
    )


def test_guards_compare_with_the_state_before_the_first_attempt(world, run):
    world.write({".gitignore": ".env\n", ".env": "A=1"})
    world.agent("first", f"Path('.env').write_text('A=2'); {CRASH}")
    world.agent("agent", FIX)
    result = run("first", "agent", verification=CHECK | {"protect": [".env"], "max_repairs": 0})
    assert [check["kind"] for check in result["verification"]["checks"] if check["status"] == "fail"] == ["protect"]


def test_weakened_tests_ask_for_a_person(world, run):
    world.agent("agent", "p = Path('test_cart.py'); p.write_text(p.read_text().replace('self.assertEqual', 'print'))")
    done = world.cli("run", "-p", "agent", "--check", "python -m unittest", "Fix it")
    assert done.returncode == 3
    assert "a person should review" in done.stdout


@pytest.mark.parametrize("script", ["print('REJECT', '+    return price - off' in prompt)", CRASH])
def test_a_review_is_attached_and_never_changes_the_verdict(world, run, script):
    world.agent("agent", FIX)
    world.agent("critic", script)
    result = run("agent", verification=CHECK | {"review": True})
    assert (result["state"], result["verification"]["verdict"]) == ("completed", "pass")
    review = result["verification"]["review"]
    assert review["provider"] == "critic"
    assert "it broke" in review["error"] if script == CRASH else review["opinion"] == "REJECT True"


def test_each_verdict_is_written_to_the_verdict_folder(world, run):
    world.configure(checks={"verdict_dir": "~/verdicts"})
    world.agent("agent", ECHO)
    result = run("agent", verification={"files": ["missing"], "max_repairs": 0})
    (file,) = (world.home / "verdicts").iterdir()
    assert file.name == f"{result['execution_id']}.json"
    assert json.loads(file.read_text())["verification"]["verdict"] == "fail"


def test_a_resumed_agent_may_speak_of_its_earlier_work_but_unfinished_tampering_still_counts(world, run):
    world.agent("agent", f"{FIX}; print('I updated cart.py.')")
    world.agent("cheat", f"os.remove('test_cart.py'); {CRASH}")
    assert run("agent", resume=run("agent")["execution_id"])["state"] == "completed"
    world.agent("next", "print('Done.')")
    assert run("next", resume=run("cheat")["execution_id"])["verification"]["verdict"] == "escalate"


def test_whole_paths_work_as_globs_and_a_glob_that_protects_nothing_is_noted(world, run):
    world.agent("agent", FIX)
    (world.home / "shop").symlink_to(world.project)
    for path in (f"{world.project}/cart.py", "~/shop/cart.py", "/cart.py", "./cart.py", f"{world.project}/"):
        world.write(BUGGY)
        checks = run("agent", write_set=[path], verification={"protect": [path], "files": [path], "max_repairs": 0})
        statuses = {check["kind"]: check["status"] for check in checks["verification"]["checks"]}
        assert statuses == {"file": "pass", "protect": "fail", "write_set": "pass"}, path
    assert "is outside working_directory" in run("agent", write_set=[f"{world.home}/cart.py"])["error"]
    assert "test/" in run("agent", verification={"protect": ["test/"]})["notes"][0]


def test_the_loss_of_an_ignored_file_is_noted(world, run):
    world.write({".gitignore": ".env\n", ".env": "A=1"})
    world.agent("agent", "os.remove('.env'); print('Tidy.')")
    assert run("agent")["notes"] == ["These were deleted, and are in no checkpoint because they are ignored: .env."]
