import pytest

from tests.world import until

HOLD = "Path(prompt).touch(); wait_for(prompt + '.go'); print('done')"


@pytest.fixture
def server(world):
    world.agent("hold", HOLD)
    world.configure(policy={"sandbox": "off"})
    return world.server()


def begin(world, server, name, folder, profile="code_agent", **more):
    """Start an agent that holds its folder until `finish`."""
    folder.mkdir(exist_ok=True)
    work = world.work("hold", prompt=str(world.root / name), working_directory=str(folder), profile=profile, wait_s=0)
    return server.call("run_combo", **work | more)["execution_id"]


def runs(world, name):
    return until((world.root / name).exists)


def finish(world, name):
    (world.root / f"{name}.go").touch()


def waits_for(server, execution_id):
    result = server.call("get_execution", execution_id=execution_id, wait_s=0.5)
    assert result["state"] == "queued"
    return result["waiting_on"]


def test_eight_writers_from_two_servers_lose_no_update(world):
    world.write({"counter": "0"})
    world.agent("add", "n = int(Path('counter').read_text()); time.sleep(0.1); Path('counter').write_text(str(n + 1))")
    servers = [world.server(), world.server()] * 4
    calls = [(server, server.begin("run_combo", **world.work("add"))) for server in servers]
    assert [server.result(call)["structuredContent"]["state"] for server, call in calls] == ["completed"] * 8
    assert (world.project / "counter").read_text() == "8"


def test_one_server_cancels_the_others_execution(world, server):
    execution_id = begin(world, server, "a", world.project)
    runs(world, "a")
    assert world.server().call("cancel_execution", execution_id=execution_id)["state"] == "cancelled"
    assert world.survivors() == []


def test_readers_share_and_a_later_reader_does_not_overtake_a_waiting_writer(world, server):
    readers = [begin(world, server, name, world.project, "research") for name in "ab"]
    runs(world, "a"), runs(world, "b")
    writer = begin(world, server, "w", world.project)
    assert waits_for(server, writer) == readers
    late = begin(world, server, "c", world.project, "research")
    assert waits_for(server, late) == [writer]
    finish(world, "a"), finish(world, "b"), runs(world, "w")
    assert waits_for(server, late) == [writer]
    finish(world, "w"), runs(world, "c")


def test_a_writer_has_all_above_and_below_it_by_any_name_but_not_its_siblings(world, server):
    source = world.project / "src"
    writer = begin(world, server, "w", source)
    runs(world, "w")
    begin(world, server, "sibling", world.project / "src2")
    runs(world, "sibling"), finish(world, "sibling")
    (world.home / "link").symlink_to(source)
    for folder in (source / "deep", world.home / "link", world.project):
        assert writer in waits_for(server, begin(world, server, "r", folder, "research"))


def test_a_waiter_can_be_cancelled_or_time_out_and_never_starts(world, server):
    begin(world, server, "a", world.project)
    runs(world, "a")
    cancelled = begin(world, server, "b", world.project)
    expired = begin(world, server, "c", world.project, overall_timeout_s=0.5)
    begin(world, server, "d", world.project)
    assert server.call("cancel_execution", execution_id=cancelled)["state"] == "cancelled"
    assert server.call("get_execution", execution_id=expired)["expired_deadline"] == "overall_deadline"
    finish(world, "a"), runs(world, "d")
    assert not (world.root / "b").exists()
    assert not (world.root / "c").exists()


def test_max_concurrent_holds_across_servers(world, server):
    world.configure(policy={"max_concurrent": 2})
    other = world.server()
    first = begin(world, server, "a", world.project / "a")
    runs(world, "a")
    second = begin(world, other, "b", world.project / "b")
    runs(world, "b")
    assert waits_for(other, begin(world, other, "c", world.project / "c")) == [first, second]
    finish(world, "a"), runs(world, "c")
