import json

import anyio
import pytest

from tests.router.scripts import CRASH, ECHO, SLEEP
from tests.world import until

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
async def test_a_run_reports_progress_and_gives_one_object_in_both_forms(world, mode):
    world.agent("agent", "print('Thinking', flush=True); wait_for('seen'); print('Answer')")
    world.agent("broken", CRASH)

    async def on_progress(progress, total, message):
        if "Thinking" in message:
            (world.project / "seen").touch()

    async with world.client(mode=mode) as client:
        result = await client.call_tool("run_combo", world.work("agent"), progress_callback=on_progress)
        failed = await client.call_tool("run_combo", world.work("broken"))
        later = await client.call_tool("get_execution", {"execution_id": failed.structured_content["execution_id"]})

    assert (result.is_error, result.structured_content["output"]) == (False, "Thinking\nAnswer")
    assert json.loads(result.content[0].text) == result.structured_content
    assert (failed.is_error, later.is_error) == (True, False)
    assert later.structured_content == failed.structured_content


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
async def test_cancelling_a_run_cancels_it_but_cancelling_a_read_does_not(world, mode):
    world.agent("slow", "Path(prompt).touch(); time.sleep(300)")
    async with world.client(mode=mode) as client:

        async def call(tool, **arguments):
            return (await client.call_tool(tool, arguments)).structured_content

        async with anyio.create_task_group() as calls:
            calls.start_soon(client.call_tool, "run_combo", world.work("slow", prompt="ready"))
            await anyio.to_thread.run_sync(until, (world.project / "ready").exists)
            calls.cancel_scope.cancel()
        (entry,) = (await call("list_executions"))["executions"]
        assert (await call("get_execution", execution_id=entry["execution_id"]))["state"] == "cancelled"

        running = await call("run_combo", **world.work("slow", wait_s=0.5))
        with anyio.move_on_after(0.3):
            await call("get_execution", execution_id=running["execution_id"])
        assert (await call("get_execution", execution_id=running["execution_id"], wait_s=0.5))["state"] == "running"
        assert f"Leave {world.project} alone" in running["next"]


def test_schemas_are_flat_and_annotations_honest(world):
    def check(schema):
        assert isinstance(schema["type"], str)
        assert schema.keys() <= {"type", "enum", "description", "required", "properties", "items"}
        for inner in (*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])):
            check(inner)

    server = world.server()
    tools = {tool["name"]: tool for tool in server.ask("tools/list")["tools"]}
    assert server.last_bytes <= 10_000
    for tool in tools.values():
        check(tool["inputSchema"])
    assert {name: tool["annotations"]["readOnlyHint"] for name, tool in tools.items()} == {
        **dict.fromkeys(("run_combo", "ask_provider", "cancel_execution", "submit_task"), False),
        **dict.fromkeys(("get_execution", "list_executions", "get_task"), True),
    }
    assert tools["ask_provider"]["inputSchema"]["required"] == ["prompt", "provider_id"]


def test_values_that_arrive_as_strings_are_accepted(world):
    world.agent("agent", ECHO)
    world.write({"a.txt": ""})
    loose = {
        "wait_s": "30",
        "combo": "",
        "resume": None,
        "verification": '{"files": "[\\"a.txt\\"]", "review": "false"}',
    }
    server = world.server()
    for attempts in ('["agent"]', "Agent"):
        result = server.call("run_combo", **world.work(prompt="[1]") | loose | {"attempts": attempts})
        assert (result["output"], result["verification"]["verdict"]) == ("[1]", "pass")


def test_bad_input_is_named_and_nothing_starts(world):
    world.agent("agent", "Path('started').touch()")
    world.write({"file": ""})
    server = world.server()
    for arguments, expected in [
        ({"working_directory": "~/missing"}, "~/missing does not exist"),
        ({"working_directory": str(world.project / "file")}, "is not a folder"),
        ({"working_directory": "project"}, "is relative"),
        ({"working_directory": None}, "working_directory is required"),
        ({"attempts": ["agent", "codx"]}, 'Unknown provider "codx". Did you mean "codex"?'),
        ({"attempts": ["agent:--yolo"]}, "is not a model name"),
        ({"combo": "review"}, "attempts and combo are both given"),
        ({"attempts": [], "combo": "review"}, 'Unknown combo "review"'),
        ({"profile": "coder"}, 'Did you mean "code_agent"?'),
        ({"prompt": "é" * 600_000}, "the limit is 1 MB"),
        ({"prompt": " "}, "prompt: It is empty"),
        ({"timeout_s": 5}, 'Unknown argument "timeout_s"'),
        ({"idle_timeout_s": "soon"}, "idle_timeout_s: Input should be a valid number"),
        ({"verification": {"comands": []}}, 'Did you mean "commands"?'),
        ({"verification": {"commands": ["pytest && ruff"]}}, "needs a shell"),
        ({"verification": {"files": ["../x"]}}, "must stay inside"),
        ({"resume": "ex_nothing"}, "There is no execution"),
    ]:
        result = server.result(server.begin("run_combo", **world.work("agent") | arguments))
        assert result["isError"]
        assert expected in result["structuredContent"]["error"]
    assert 'Did you mean "run_combo"?' in server.call("runcombo")["error"]
    assert server.call("list_executions") == {"executions": []}
    assert not (world.project / "started").exists()


def test_a_reader_defaults_to_the_project_or_an_empty_scratch_folder(world):
    world.agent("agent", "print(os.getcwd(), os.listdir())")
    inside = world.server(cwd=world.project).call("ask_provider", provider_id="agent", prompt="Hi")
    assert inside["working_directory"] == str(world.project)
    outside = world.server(cwd=world.home).call("ask_provider", provider_id="agent", prompt="Hi")
    assert outside["output"] == f"{outside['working_directory']} []"
    assert list((world.root / "tmp").iterdir()) == []


def test_an_idempotency_key_gives_one_execution_across_servers(world):
    world.agent("agent", "open('count', 'a').write('x')")
    work = world.work("agent", idempotency_key="once")
    servers = [world.server(), world.server()] * 2
    calls = [(server, server.begin("run_combo", **work)) for server in servers]
    assert len({server.result(call)["structuredContent"]["execution_id"] for server, call in calls}) == 1
    assert (world.project / "count").read_text() == "x"
    assert "different request" in servers[0].call("run_combo", **work | {"prompt": "Other"})["error"]


def test_listing_filters_and_pages_newest_first(world):
    world.agent("agent", ECHO)
    world.agent("slow", SLEEP)
    server = world.server()
    ids = [server.call("ask_provider", provider_id="agent", prompt="Hi")["execution_id"] for _ in range(3)]
    running = server.call("run_combo", **world.work("slow", wait_s=0.5))["execution_id"]

    def listed(**arguments):
        page = server.call("list_executions", **arguments)
        return [entry["execution_id"] for entry in page["executions"]], page.get("next_cursor")

    first, cursor = listed(limit=2)
    assert first == [running, ids[2]]
    assert listed(limit=2, cursor=cursor) == ([ids[1], ids[0]], None)
    assert listed(state="running") == listed(working_directory=str(world.project)) == ([running], None)


def test_a_huge_result_fits_in_a_reply_and_its_pages_join_up(world):
    script = """
        for number in range(600): Path(f"{number}-" + "é" * 100).touch()
        print('"ñ😀\\\\' * 12_000, end="")
    """
    world.agent("agent", script)
    server = world.server()
    result = server.call("run_combo", **world.work("agent", verification={"files": [f"f{n}" * 50 for n in range(99)]}))
    assert server.last_bytes <= 16_000
    assert len(result["changes"]["added"]) + result["changes"]["not_listed"] == 600
    text, page = "", {"next_cursor": "0"}
    while cursor := page.get("next_cursor"):
        page = server.call("get_execution", execution_id=result["execution_id"], view="output", cursor=cursor)
        text += page["text"]
    assert text == '"ñ😀\\' * 12_000
