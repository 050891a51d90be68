"""Durability, scheduling and the emergency stop."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from athena.tasks.overlap import overlap
from tests.router.scripts import ECHO
from tests.world import BIN, until


def holds(world, name):
    """Code that notes each start, then waits to be let go."""
    return f"open('{world.root}/starts', 'a').write('{name} '); wait_for('{world.root}/{name}.go')"


def starts(world):
    return (world.root / "starts").read_text().split() if (world.root / "starts").exists() else []


def let_go(world, *names):
    for name in names:
        (world.root / f"{name}.go").touch()


def test_a_task_outlives_its_client_and_the_worker_leaves_when_idle(world, caller):
    handle = caller.submit(holds(world, "a") + "; Path('out').write_text('done')")
    caller.server.process.kill()
    let_go(world, "a")
    until((world.project / "out").exists)
    assert world.cli("task", "wait", handle).returncode == 0
    until(lambda: not world.workers())


def test_a_repeated_submit_gives_the_same_task(world, caller):
    work = world.work("obey", prompt=holds(world, "a"), idempotency_key="once")
    first, again = (caller.server.call("submit_task", **work) for _ in range(2))
    assert (first["created"], again["created"], again["task_handle"]) == (True, False, first["task_handle"])
    assert "different request" in caller.server.call("submit_task", **work | {"priority": 9})["error"]
    assert [task["task_handle"] for task in caller.server.call("get_task")["tasks"]] == [first["task_handle"]]


def test_bad_submissions_are_refused_at_once(world, caller):
    for more, expected in [
        ({"idempotency_key": None}, "idempotency_key: Field required"),
        ({"depends_on": ["task_nothing"]}, "There is no task"),
        ({"merge": True}, "merge needs a worktree"),
        ({"priority": 10}, "priority"),
        ({"working_directory": str(world.state)}, "Athena's own files"),
    ]:
        assert expected in caller.server.call("submit_task", **world.work("obey", idempotency_key="k") | more)["error"]
    assert world.cli_json("task", "list") == {"tasks": []}


def test_interrupted_work_runs_again_a_bounded_number_of_times_then_awaits_a_person(world, caller):
    handle = caller.submit(holds(world, "a"))
    for count in (1, 2, 3):
        until(lambda: caller.get(handle, wait_s=0) and len(starts(world)) == count)  # noqa: B023
        assert len(world.survivors()) == 1
        world.workers()[0].kill()
    task = caller.get(handle)
    assert (task["state"], task["execution"]["state"]) == ("awaiting_human_review", "interrupted")
    assert "interrupted 3 times" in task["summary"]
    let_go(world, "a")
    world.cli("task", "retry", handle)
    assert caller.get(handle)["state"] == "completed"


def test_work_that_may_not_run_twice_awaits_a_person(world, caller):
    handle = caller.submit(holds(world, "a"), profile="workspace_mutation")
    until(lambda: starts(world))
    world.workers()[0].kill()
    assert (caller.get(handle)["state"], starts(world)) == ("awaiting_human_review", ["a"])


def test_a_new_server_resumes_the_queue_unasked_and_guards_cover_both_tries(world, caller):
    world.write({"keep.txt": "kept"})
    code = f"Path('keep.txt').write_text('spoilt'); {holds(world, 'a')}"
    handle = caller.submit(code, verification={"protect": ["keep.txt"], "max_repairs": 0})
    until(lambda: starts(world))
    caller.server.process.kill()
    world.workers()[0].kill()
    until(lambda: not world.survivors())
    let_go(world, "a")
    server = world.server()
    until(lambda: len(starts(world)) == 2)
    assert server.call("get_task", task_handle=handle)["execution"]["verification"]["verdict"] == "fail"


def test_a_task_runs_with_its_submitters_environment_which_is_not_stored(world):
    world.agent("agent", "wait_for('go'); print(os.environ['MY_KEY'][::-1], os.environ['TZ'])", pass_env=["MY_KEY"])
    work = world.work("agent", idempotency_key="k")
    mine = world.server(MY_KEY="first-secret", TZ="UTC")
    handle = mine.call("submit_task", **work)["task_handle"]
    until(world.survivors)
    mine.process.kill()
    world.workers()[0].kill()
    until(lambda: not world.survivors())
    world.write({"go": ""})

    stranger = world.server(MY_KEY="other-secret")
    assert "submitter's MY_KEY" in stranger.call("get_task", task_handle=handle, wait_s=1)["summary"]
    again = world.server(MY_KEY="first-secret", TZ="Asia/Tokyo")
    assert again.call("get_task", task_handle=handle)["execution"]["output"] == "terces-tsrif UTC"
    assert b"first-secret" not in world.stored()


def test_the_highest_priority_goes_first_within_max_concurrent(world, caller):
    world.configure(policy={"max_concurrent": 1})
    first = caller.submit(holds(world, "first"), profile="research")
    until(lambda: starts(world))
    priorities = {"low": 1, "high": 9, "usual": None}
    handles = [
        caller.submit(holds(world, name), profile="research", priority=each) for name, each in priorities.items()
    ]
    assert caller.get(handles[0], wait_s=0)["waiting_on"] == [first]
    let_go(world, "first", *priorities)
    caller.get(handles[0])
    assert starts(world) == ["first", "high", "usual", "low"]


def test_a_failure_stops_only_its_dependents(world, caller):
    world.agent("echo", ECHO)
    bad, good = caller.submit("sys.exit(1)"), caller.submit("print('The answer is 42.')")
    child = caller.submit("pass", depends_on=[bad, good])
    grandchild, other = caller.submit("pass", depends_on=[child]), caller.submit("Go on.", "echo", depends_on=[good])
    assert [caller.get(each)["state"] for each in (bad, child, grandchild)] == ["failed"] * 3
    assert bad in caller.get(child)["summary"]
    assert "The answer is 42." in caller.get(other)["execution"]["output"]


def test_overlapping_write_sets_take_turns_and_others_run_at_once(world, caller):
    world.write({"a": ""}, commit=True)
    sets = {"source": ["src/**"], "docs": ["docs/", "README.md"], "cart": ["src/cart.py"]}
    source, _, cart = (caller.submit(holds(world, name), write_set=globs) for name, globs in sets.items())
    until(lambda: sorted(starts(world)) == ["docs", "source"])
    assert caller.get(cart, wait_s=0.5)["waiting_on"] == [source]
    let_go(world, "source")
    until(lambda: "cart" in starts(world))


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        *(("src", other, True) for other in ("src/a.py", "*.py", "**", "/src/deep/")),
        *(("src/*.py", other, False) for other in ("src/*.md", "docs", "a.py", "src2/**")),
        ("tests/test_*.py", "tests/*_cart.py", True),
        ("a.txt", "b.txt", False),
    ],
)
def test_which_write_sets_overlap(one, other, expected):
    assert overlap("/p", [one], "/p", [other]) == expected


globs = st.lists(st.sampled_from(["a", "b.py", "*", "**", "*.py", "a?", "[ab]"]), min_size=1, max_size=4).map("/".join)


@given(globs, globs)
def test_overlap_is_symmetric_and_holds_for_a_set_with_itself_but_not_across_projects(one, other):
    assert overlap("/p", [one], "/p", [one])
    assert overlap("/p", [one], "/p", [other]) == overlap("/p", [other], "/p", [one])
    assert not overlap("/p", [one], "/q", [other])


def test_a_task_waits_for_the_earliest_reset_when_all_are_out_of_quota(world, caller):
    script = """
        if Path(NAME).exists(): emit(type="result", is_error=False, result="Back.")
        else: Path(NAME).touch(); emit(type="result", is_error=True, result="Usage limit reached, try again in WAIT")
    """
    for name, wait in (("late", "2 hours"), ("soon", "3 seconds")):
        world.agent(name, script.replace("NAME", repr(str(world.root / name))).replace("WAIT", wait), adapter="claude")
    handle = caller.submit("Go", "late", "soon")
    until(lambda: "waits for the earliest reset" in caller.get(handle, wait_s=0)["summary"])
    task = caller.get(handle)
    assert (task["state"], task["execution"]["provider"]) == ("completed", "soon")


def test_cancelling_a_task_ends_its_processes_or_keeps_it_from_starting(world, caller):
    running = caller.submit(holds(world, "a"))
    until(lambda: starts(world))
    queued = caller.submit(holds(world, "b"))
    assert world.cli_json("cancel", queued)["state"] == "cancelled"
    task = caller.server.call("cancel_execution", execution_id=running)
    assert (task["state"], task["execution"]["state"], world.survivors()) == ("cancelled", "cancelled", [])
    assert caller.get(caller.submit("pass"))["state"] == "completed"
    assert starts(world) == ["a"]


def test_stop_ends_everything_and_the_queue_waits_until_it_is_resumed(world, caller):
    handle = caller.submit(holds(world, "task"), profile="research")
    run = caller.server.call(
        "run_combo", **world.work("obey", prompt=holds(world, "run"), profile="research", wait_s=0)
    )
    until(lambda: len(starts(world)) == 2)
    assert world.cli("stop").returncode == 0
    assert world.survivors() == []
    until(lambda: not world.workers(), 2)
    assert caller.server.call("get_execution", execution_id=run["execution_id"])["state"] == "cancelled"

    let_go(world, "task")
    later = caller.submit("pass")
    assert [caller.get(each, wait_s=0.5)["summary"][:20] for each in (handle, later)] == ["The queue is paused."] * 2
    world.cli("stop", "--resume")
    assert [caller.get(each)["state"] for each in (handle, later)] == ["completed"] * 2


def test_a_foreground_worker_takes_the_tasks(world):
    world.agent("echo", ECHO)
    with subprocess.Popen([BIN / "athena", "worker"], env=world.env, stderr=subprocess.PIPE, text=True) as worker:
        try:
            assert "Ready" in worker.stderr.readline()
            handle = world.cli_json("task", "submit", "-p", "echo", "Hello")["task_handle"]
            assert world.cli_json("task", "wait", handle)["execution"]["output"] == "Hello"
            assert world.workers() == []
        finally:
            worker.terminate()
    assert worker.returncode == 0
    assert f"{handle}  completed" in world.cli("task", "list").stdout
