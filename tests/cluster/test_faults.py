"""Cancels, and workers and servers that go away."""

import signal
import time
from collections import Counter
from contextlib import closing

import psutil
import pytest

from harness.bench.cluster import Temporal
from tests.cluster.team import Team
from tests.world import until

pytestmark = pytest.mark.real

GRANDCHILD = (
    "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(300)', sys.argv[1]], start_new_session=1)"
)


def test_cancelling_ends_the_remote_tree_and_keeps_what_was_done(team):
    machine = team.hire()
    handle = team.submit(f"Path('half').touch(); {GRANDCHILD}; {team.signal('began')}; time.sleep(300)")
    team.await_signal("began")
    until(lambda: "obey is working" in team.get(handle, wait_s=0)["summary"])
    assert len(machine.survivors()) == 2

    task = team.server.call("cancel_execution", execution_id=handle, reason="Not needed.")
    assert (task["state"], task["execution"]["state"], machine.survivors()) == ("cancelled", "cancelled", [])
    assert task["summary"].startswith("Cancelled: Not needed.")
    assert "half" in team.on_remote("ls-tree", task["branch"])
    assert team.server.call("cancel_execution", execution_id=handle) == task


def test_a_task_that_is_cancelled_while_no_worker_runs_never_starts(world, team):
    handle = team.submit(team.signal("ran"))
    assert world.cli_json("cancel", handle)["state"] == "cancelled"
    team.hire()
    assert [team.get(each)["state"] for each in (team.submit("pass"), handle)] == ["completed", "cancelled"]
    assert not (team.signals / "ran").exists()


def test_an_unreachable_server_is_a_clear_error_and_nothing_is_submitted(world, team):
    team.behind_a_cable(world).close()
    error = team.offer("pass", idempotency_key="once")["error"]
    assert f"The Temporal server at {world.config['cluster']['address']} cannot be used" in error
    assert error.endswith("Nothing was submitted.")
    worker = world.cli("worker")
    assert (worker.returncode, worker.stderr.startswith("athena: The Temporal server at")) == (1, True)

    world.configure(cluster=team.settings | {"namespace": "nowhere"})
    assert "nowhere" in team.offer("pass")["error"]
    world.configure(cluster={"namespace": "default"})
    assert team.offer("pass", idempotency_key="once")["created"]


def test_a_worker_that_is_cut_off_ends_its_agent_before_another_starts(team):
    cable = team.behind_a_cable(first := team.machine("first", max_concurrent=2))
    team.start_worker(first)
    again = team.submit(f"{team.signal('again-{machine}')}; machine == 'first' and time.sleep(300)")
    once = team.submit(f"{team.signal('once-{machine}')}; time.sleep(300)", profile="workspace_mutation")
    team.await_signal("again-first"), team.await_signal("once-first")
    team.hire("second")
    cable.pull()

    until(lambda: not first.survivors())
    assert not (team.signals / "again-second").exists()
    assert team.get(again)["state"] == "completed"
    task = team.get(once)
    assert (task["state"], "not run twice unasked" in task["summary"]) == ("awaiting_human_review", True)
    assert not (team.signals / "once-second").exists()
    assert team.server.call("cancel_execution", execution_id=once)["state"] == "cancelled"
    cable.plug()


def test_a_late_push_does_not_overwrite_the_accepted_result(team):
    worker = team.start_worker(team.machine("late"))
    # The remote holds the first push until the test lets it through.
    hook = team.remote / "hooks" / "pre-receive"
    wait = f"until [ -e {team.signals}/go ]; do sleep 0.1; done"
    hook.write_text(f"#!/bin/sh\nif mkdir {team.signals}/pushing; then {wait}; fi\n")
    hook.chmod(0o755)
    handle = team.submit("Path('by').write_text(machine)")
    team.await_signal("pushing")
    worker.send_signal(signal.SIGSTOP)
    team.hire("timely")
    task = team.get(handle)

    (team.signals / "go").touch()
    (stray,) = until(lambda: team.branches() - {task["branch"]})
    worker.send_signal(signal.SIGCONT)
    worker.terminate()
    worker.wait()
    assert [team.on_remote("show", f"{each}:by") for each in (stray, task["branch"])] == ["late", "timely"]
    assert team.get(handle) == task


def test_a_branch_that_someone_else_moved_is_left_alone(world, team):
    handle = team.submit("Path('a').touch()")
    world.git("push", "-q", "origin", f"main:refs/heads/athena/{handle}")
    team.hire()
    task = team.get(handle)
    assert (task["state"], "Someone else has moved" in task["summary"]) == ("awaiting_human_review", True)
    assert team.on_remote("rev-parse", f"athena/{handle}") == world.git("rev-parse", "main")


def test_a_worker_that_is_stopped_hands_its_work_on(team):
    worker = team.start_worker(first := team.machine("first"))
    step = f"Path(machine).touch(); {team.signal('began')}; machine == 'first' and time.sleep(300)"
    handle = team.submit(step)
    team.await_signal("began")
    first.cli("stop").check_returncode()
    assert (worker.wait(20), first.survivors()) == (0, [])
    team.hire("second")
    task = team.get(handle)
    assert (task["state"], task["execution"]["changes"]) == ("completed", {"added": ["first", "second"]})


@pytest.mark.timeout(300)
def test_sixty_tasks_each_end_with_one_result_through_a_kill_a_cut_and_a_restart(world):
    with closing(Temporal(world.root)) as temporal, closing(Team(world, temporal.port)) as team:
        machines = [team.machine(name, max_concurrent=2) for name in ("killed", "cut", "steady")]
        cable = team.behind_a_cable(machines[1])
        (starts := team.signals / "starts").touch()
        code = (
            f"open('{starts}', 'a').write(machine + '\\n'); {GRANDCHILD}; time.sleep(1); "
            "Path('result').write_text(mark := os.urandom(8).hex()); print(mark)"
        )
        handles = [team.submit(code) for _ in range(60)]
        workers = [team.start_worker(machine) for machine in machines]

        def started():
            return Counter(starts.read_text().split())

        until(lambda: started().total() > 9 and machines[0].survivors(), 60)
        orphans = psutil.Process(workers[0].pid).children(recursive=True)
        workers[0].kill()
        until(machines[1].survivors)
        cable.pull()
        time.sleep(team.settings["contact_timeout_s"] + 1)
        before = started()
        cable.plug()
        until(lambda: started()["cut"] > before["cut"], 60)
        temporal.close()
        assert started().total() < 60
        temporal.start()

        for handle in handles:
            task = until(
                lambda handle=handle: (seen := team.get(handle))["state"] not in ("queued", "running") and seen
            )
            assert task["state"] == "completed", task
            mark = team.on_remote("show", f"{task['branch']}:result")
            assert task["execution"]["output"] == f"{mark}\nDone."
            assert team.on_remote("rev-list", "--count", f"main..{task['branch']}") == "1\n"
        assert started().total() > 60
        assert [machine.survivors() for machine in machines] == [[], [], []]
        assert [each for each in orphans if each.is_running() and each.status() != psutil.STATUS_ZOMBIE] == []
        assert {name for name in team.branches() if ".try-" not in name} == {f"athena/{each}" for each in handles}
