"""However an execution ends, nothing that it started lives on."""

import os
import signal
import sys

import psutil
import pytest

from tests.world import until

# Every child ignores SIGTERM, and says when it is in place.
HOSTILE = """
    CHILD = "import signal, sys, time; signal.signal(15, signal.SIG_IGN); open(sys.argv[1], 'w'); time.sleep(300)"
    def child(name, **options):
        subprocess.Popen([sys.executable, "-S", "-c", CHILD, name, sys.argv[1]], cwd=".", **options)
    def orphan(name, **options):
        if os.fork() == 0:
            os.setsid()
            child(name, **options)
            os._exit(0)
        os.wait()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    child("plain")
    child("setsid", start_new_session=True)
    child("no-env", env={}, start_new_session=UNTRACEABLE)
    orphan("double-fork")
    orphan("untraceable", env={} if UNTRACEABLE else None)
    for name in ("plain", "setsid", "no-env", "double-fork", "untraceable"):
        wait_for(name)
    Path("ready").touch()
    wait_for("finish")
    print("done")
"""


@pytest.fixture(params=["subreaper", "portable"] if sys.platform == "linux" else ["portable"])
def hostile(request, world):
    """The portable path, which macOS takes, must clear all that keep their ancestry or their environment."""
    portable = request.param == "portable"
    world.env |= {"ATHENA_NO_SUBREAPER": "1"} if portable else {}
    world.configure(policy={"sandbox": "off"})
    world.agent("hostile", HOSTILE.replace("UNTRACEABLE", str(not portable)))
    world.termination = "best_effort" if portable else None
    return world


def started(world, **arguments):
    server = world.server()
    execution_id = server.call("run_combo", **world.work("hostile", wait_s=0, **arguments))["execution_id"]
    until((world.project / "ready").exists)
    assert len(world.survivors()) == 6
    return server, execution_id


def forker_and_warden(server):
    (forker,) = psutil.Process(server.process.pid).children()
    (warden,) = (each for each in forker.children() if each.children())
    return forker, warden


def test_a_cancel_returns_only_when_the_tree_is_dead(hostile):
    server, execution_id = started(hostile)
    result = server.call("cancel_execution", execution_id=execution_id, reason="enough")
    assert hostile.survivors() == []
    assert (result["state"], result["error"]) == ("cancelled", "Cancelled: enough")
    assert result["attempts"][0].get("termination") == hostile.termination
    assert "ready" in result["changes"]["added"]
    assert server.call("cancel_execution", execution_id=execution_id) == result


def test_a_deadline_ends_the_tree(hostile):
    result = hostile.server().call("run_combo", **hostile.work("hostile", attempt_timeout_s=2))
    assert hostile.survivors() == []
    assert (result["state"], result["expired_deadline"]) == ("timed_out", "absolute_deadline")
    assert "plain" in result["changes"]["added"]


def test_a_normal_exit_ends_what_was_left_behind(hostile):
    server, execution_id = started(hostile)
    (hostile.project / "finish").touch()
    assert server.call("get_execution", execution_id=execution_id)["state"] == "completed"
    assert hostile.survivors() == []


@pytest.mark.parametrize(
    "end",
    [
        lambda server: server.stdin.close(),
        lambda server: server.process.terminate(),
        lambda server: server.process.kill(),
        lambda server: os.killpg(server.process.pid, signal.SIGKILL),
    ],
    ids=["stdin closes", "SIGTERM", "SIGKILL", "SIGKILL to its group"],
)
def test_the_tree_dies_with_the_server(hostile, end):
    server, execution_id = started(hostile)
    end(server)
    server.process.wait(10)
    until(lambda: not hostile.survivors(), 5)
    result = hostile.server().call("get_execution", execution_id=execution_id)
    assert result["state"] == "interrupted"
    assert "ready" in result["changes"]["added"]


def test_the_tree_dies_with_its_warden(hostile):
    server, execution_id = started(hostile)
    forker_and_warden(server)[1].kill()
    result = server.call("get_execution", execution_id=execution_id)
    assert hostile.survivors() == []
    assert (result["state"], result["failure"]) == ("failed", "crashed")


def test_the_next_writer_sweeps_when_every_athena_process_was_killed_at_once(world):
    world.configure(policy={"sandbox": "off"})
    world.agent("hostile", HOSTILE.replace("UNTRACEABLE", "False"))
    world.agent("next", "print('mine now')")
    server, execution_id = started(world)
    everyone = [psutil.Process(server.process.pid), *forker_and_warden(server)]
    for action in (psutil.Process.suspend, psutil.Process.kill):
        for process in everyone:
            action(process)
    assert len(world.survivors()) == 6

    other = world.server()
    assert other.call("run_combo", **world.work("next"))["state"] == "completed"
    assert world.survivors() == []
    assert other.call("get_execution", execution_id=execution_id)["state"] == "interrupted"


def test_a_fallback_waits_until_the_grandchild_is_dead(hostile):
    hostile.agent("next", "Path('second').touch(); wait_for('finish'); print('ok')")
    hostile.server().call("run_combo", **hostile.work("hostile", "next", attempt_timeout_s=2, wait_s=0))
    until((hostile.project / "second").exists)
    assert [process.cmdline()[3] for process in hostile.survivors()] == [str(hostile.root / "next.py")]


def test_an_unconfirmed_termination_keeps_the_folder_until_the_processes_are_gone(world):
    world.agent("hostile", "Path('ready').touch(); time.sleep(300)")
    world.agent("next", "print('mine now')")
    server = world.server()
    first = server.call("run_combo", **world.work("hostile", "next", attempt_timeout_s=2, wait_s=0))["execution_id"]
    until((world.project / "ready").exists)
    _, warden = forker_and_warden(server)
    warden.suspend()
    try:
        result = server.call("get_execution", execution_id=first)
        assert result["state"] == "termination_unconfirmed"
        assert [attempt["provider"] for attempt in result["attempts"]] == ["hostile"]
        queued = server.call("run_combo", **world.work("next", wait_s=1))
        assert (queued["state"], queued["waiting_on"]) == ("queued", [first])
    finally:
        warden.resume()
    assert server.call("get_execution", execution_id=queued["execution_id"])["state"] == "completed"
    assert world.survivors() == []


def test_a_person_can_release_a_folder_whose_processes_will_not_die(world):
    world.agent("hostile", "Path('ready').touch(); time.sleep(300)")
    world.agent("next", "print('mine now')")
    server = world.server()
    first = server.call("run_combo", **world.work("hostile", wait_s=0))["execution_id"]
    until((world.project / "ready").exists)
    _, warden = forker_and_warden(server)
    warden.suspend()
    try:
        assert world.cli_json("cancel", "--release", first)["state"] == "termination_unconfirmed"
        assert server.call("run_combo", **world.work("next"))["state"] == "completed"
    finally:
        warden.resume()


def test_work_goes_on_after_the_forker_is_killed(world):
    world.agent("quick", "print('hello')")
    server = world.server()
    server.call("ask_provider", provider_id="quick", prompt="Hi")
    (forker,) = psutil.Process(server.process.pid).children()
    forker.kill()
    until(lambda: forker.status() == psutil.STATUS_ZOMBIE)
    assert server.call("ask_provider", provider_id="quick", prompt="Hi")["output"] == "hello"
