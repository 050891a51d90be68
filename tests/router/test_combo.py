import pytest

from tests.router.scripts import BUGGY, CHECK, CRASH, ECHO, FIX, QUOTA, SLEEP, answers, steps

RETRIES = """
for attempt, delay_ms in enumerate({delays}, 1):
    emit(type="system", subtype="api_retry", attempt=attempt, retry_delay_ms=delay_ms, error_status={status}, error="x")
    time.sleep(0.1)
time.sleep(0.5)
"""
USES_A_TOOL = "emit(type='assistant', message=dict(content=[dict(type='tool_use', id='1', name='Read', input={})]))"


def run(world, *attempts, **arguments):
    return world.server().call("run_combo", **world.work(*attempts, **arguments))


@pytest.mark.parametrize("in_git", [False, True])
def test_the_next_provider_is_told_what_was_tried_and_continues_from_the_files(world, in_git):
    world.write({"old.txt": "old", "gone.txt": "gone"}, commit=in_git)
    world.agent("first", f"Path('new.txt').write_text('new'); os.remove('gone.txt')\n{QUOTA}", adapter="claude")
    world.agent("second", "Path('old.txt').write_text('edited'); print(prompt)")
    result = run(world, "first", "second")

    assert steps(result) == [("first", "failed", "quota"), ("second", "completed", None)]
    assert result["attempts"][0]["fallback"] == {"outcome": "allow", "reason": "provider_unavailable"}
    assert result["changes"] == {"added": ["new.txt"], "modified": ["old.txt"], "deleted": ["gone.txt"]}
    assert result["output"].startswith("Do the work.")
    assert "first ended with quota" in result["output"]
    assert "added: new.txt; deleted: gone.txt" in result["output"]
    assert result["summary"].startswith(
        "second finished after first hit its usage limit; 3 files changed; not verified"
    )


def test_changes_are_seen_when_the_agent_commits_and_the_users_own_are_not_counted(world):
    world.write({"a.txt": "a\n", "mine.txt": "mine\n"}, commit=True)
    world.write({"mine.txt": "uncommitted\n"})
    commit = "subprocess.run('git -c user.name=A -c user.email=a@example.org commit -qam x'.split(), check=True)"
    world.agent("committer", f"Path('a.txt').write_text('b\\n'); {commit}; print('Committed.')")
    server = world.server()
    result = server.call("run_combo", **world.work("committer"))
    assert (result["state"], result["changes"]) == ("completed", {"modified": ["a.txt"]})
    assert "-a\n+b\n" in server.call("get_execution", execution_id=result["execution_id"], view="diff")["text"]


@pytest.mark.parametrize(
    ("profile", "script"), [("unknown", CRASH), ("workspace_mutation", SLEEP), ("local_model", CRASH)]
)
def test_aegis_can_refuse_the_fallback(world, profile, script):
    world.agent("first", script)
    world.agent("second", ECHO)
    result = run(world, "first", "second", profile=profile, attempt_timeout_s=1)
    assert [attempt["fallback"]["outcome"] for attempt in result["attempts"]] == ["deny"]
    assert result["state"] == ("timed_out" if script == SLEEP else "failed")


def test_local_work_reaches_only_local_providers(world):
    world.agent("first", CRASH, local=True)
    world.agent("cloud", ECHO)
    world.agent("second", ECHO, local=True)
    assert run(world, "first", "cloud", "second", profile="local_model")["provider"] == "second"
    assert steps(run(world, "codex", "cloud", profile="local_model"))[1] == ("cloud", "skipped", "denied")


def test_passing_over_a_missing_provider_is_no_fallback(world):
    world.configure(providers={"ghost": {"adapter": "text", "command": ["no-such-program"]}})
    world.agent("second", ECHO)
    result = run(world, "ghost", "second", profile="unknown")
    assert steps(result) == [("ghost", "skipped", "not_installed"), ("second", "completed", None)]
    assert "no-such-program was not found" in run(world, "ghost")["error"]


def test_nothing_falls_back_after_the_overall_deadline(world):
    world.agent("first", SLEEP)
    world.agent("second", ECHO)
    result = run(world, "first", "second", overall_timeout_s=1.5)
    assert (steps(result), result["expired_deadline"]) == ([("first", "timed_out", "timeout")], "overall_deadline")


def test_an_unsuccessful_run_shows_the_ends_of_its_output(world):
    world.agent("broken", CRASH)
    result = run(world, "broken")
    assert (result["failure"], result["exit_code"]) == ("crashed", 1)
    assert (result["stdout"], result["stderr"]) == ("partial", "it broke")


@pytest.mark.parametrize(
    ("script", "adapter", "failure"),
    [
        ("pass", "text", "no_result"),
        ("emit(type='system', subtype='init', session_id='s')", "claude", "no_result"),
        (answers(""), "claude", "no_result"),
        (
            answers(before="emit(type='system', subtype='permission_denied', tool_name='Write')"),
            "claude",
            "permission_denied",
        ),
        ("print('I was unable to complete this task because I have no access to the database.')", "text", "gave_up"),
        (answers("The API said: 401, you've hit your usage limit."), "claude", None),
    ],
)
def test_exit_zero_is_no_evidence_and_prose_is_no_error(world, script, adapter, failure):
    world.agent("agent", script, adapter=adapter)
    assert run(world, "agent").get("failure") == failure


@pytest.mark.parametrize(
    ("before", "attempts", "failure"),
    [
        (RETRIES.format(delays=[500, 1000], status=500), ["flaky", "next"], None),
        (RETRIES.format(delays=[500, 4000], status=500), ["flaky", "next"], "server_error"),
        (RETRIES.format(delays=[500, 4000], status=500), ["flaky", "codex"], None),
        (USES_A_TOOL + RETRIES.format(delays=[4000, 30_000], status=429), ["flaky", "next"], None),
        (USES_A_TOOL + RETRIES.format(delays=[4000, 61_000], status=429), ["flaky", "next"], "rate_limit"),
        (RETRIES.format(delays=[500, 500], status=401), ["flaky"], "auth"),
    ],
    ids=["a blip", "an outage", "nothing healthy is next", "work is under way", "a long outage at work", "auth"],
)
def test_how_long_an_error_is_waited_out(world, before, attempts, failure):
    world.agent("flaky", answers(before=before), adapter="claude")
    world.agent("next", ECHO)
    assert run(world, *attempts)["attempts"][0].get("failure") == failure


def test_a_failed_check_fails_the_attempt_and_the_next_provider_sees_the_evidence(world):
    world.write(BUGGY)
    world.agent("liar", "print('All good.')")
    world.agent("fixer", f"{FIX}; print(prompt.count('13 != 7'))")
    result = run(world, "liar", "fixer", verification=CHECK | {"files": ["cart.py"], "max_repairs": 0})
    assert steps(result) == [("liar", "failed", "verification_failed"), ("fixer", "completed", None)]
    assert (result["output"], result["verification"]["verdict"]) == ("1", "pass")


def test_the_overall_deadline_ends_a_check_and_checks_get_no_secrets(world):
    world.write({"test_slow.py": "import os, time\nopen('env', 'w').write(' '.join(os.environ))\ntime.sleep(300)"})
    world.agent("agent", "print('ok')")
    world.configure(checks={"pass_env": ["DATABASE_URL"]})
    server = world.server(MY_TOKEN="abcdefgh", DATABASE_URL="db")
    result = server.call("run_combo", **world.work("agent", verification=CHECK, overall_timeout_s=3))
    assert (result["expired_deadline"], world.survivors()) == ("overall_deadline", [])
    assert {"DATABASE_URL", "MY_TOKEN"} & set((world.project / "env").read_text().split()) == {"DATABASE_URL"}


def test_every_launch_fallback_and_check_has_a_recorded_decision(world):
    world.write(BUGGY)
    world.agent("first", CRASH)
    world.agent("fixer", FIX)
    shown = world.cli_json("show", run(world, "first", "fixer", verification=CHECK)["execution_id"])
    questions = ["Start", "RunCommand", "Launch", "Fallback", "Launch", "RunCommand"]
    assert [(each["question"], each["outcome"]) for each in shown["decisions"]] == [(q, "allow") for q in questions]
