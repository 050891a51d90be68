import mcp_types as types
import pytest

from tests.bridge.test_files import KEY
from tests.router.test_approval import typed


def test_a_token_confirms_exactly_its_preview_once(world, bridge):
    world.write({"a": "".join(f"{number}\n" for number in range(20)) + f"{KEY}\nold\n"})
    client, edit = bridge(approval="confirm"), {"path": "a", "old_text": "old", "new_text": "old!"}
    offer = client("edit_file", **edit)
    assert "@@ -19,4 +19,4 @@\n 18\n 19\n [redacted]\n-old\n+old!" in offer["preview"]
    for other in ({"new_text": "other"}, {"replace_all": True}):
        token = client("edit_file", **edit)["confirm_token"]
        assert "Nothing was done" in client.error("edit_file", **edit | other, confirm_token=token)
    assert "!" not in (world.project / "a").read_text()
    assert client("edit_file", **edit, confirm_token=offer["confirm_token"])["replacements"] == 1
    assert "Nothing was done" in client.error("edit_file", **edit, confirm_token=offer["confirm_token"])


def test_a_token_lapses_when_the_file_changes(world, bridge):
    client = bridge(approval="confirm")
    token = client("write_file", path="a", content="mine")["confirm_token"]
    world.write({"a": "a person's"})
    assert "has changed" in client.error("write_file", path="a", content="mine", confirm_token=token)
    assert "confirm_token" in client("write_file", path="a", content='"\x01é\n' * 200_000)
    assert client.wire.last_bytes < 16_000


def test_every_side_effect_waits(world, bridge):
    world.write({"a": "a"})
    client = bridge(approval="confirm", allow_shell=True)
    job = client("run_job", command="cat", confirm_token=client("run_job", command="cat")["confirm_token"])["job_id"]
    calls = {
        "make_dir": {"path": "b"},
        "move_path": {"from": "a", "to": "b"},
        "create_project": {"name": "b", "files": {"c": ""}},
        "run_command": {"command": "git init"},
        "job_write": {"job_id": job, "input": "x\n"},
        "kill_process": {"pid": client("list_processes")["processes"][0]["pid"]},
    }
    assert {client(tool, **arguments)["state"] for tool, arguments in calls.items()} == {"awaiting_confirmation"}
    assert client("list_dir")["entries"] == ["a"]
    assert client("job_cancel", job_id=job)["state"] == "cancelled"


def test_a_person_approves_at_the_terminal_and_the_repeated_call_uses_that_once(world, bridge):
    client, write = bridge(approval="local"), {"path": "a", "content": "approved words"}
    approval = client("write_file", **write)["approval_id"]
    assert client("write_file", **write, confirm_token=approval)["approval_id"] == approval
    assert "+approved words" in typed(world, "approve", approval, answer="approve")[0]
    assert client("write_file", path="a", content="other words")["approval_id"] != approval
    assert client("write_file", **write)["created"]
    (world.project / "a").unlink()
    assert (again := client("write_file", **write)["approval_id"]) != approval
    assert typed(world, "deny", again, answer="deny")[1] == 0
    assert "denied" in client.error("write_file", **write)
    assert not (world.project / "a").exists()


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_person_answers_in_their_client(world, mode):
    world.configure(bridge={"workspace": str(world.project), "approval": "local"})

    async def person(_, question):
        return types.ElicitResult(action="accept", content={"approve": "+good" in question.message})

    async with world.client("--tools", "bridge", mode=mode, elicitation_callback=person) as client:
        assert not (await client.call_tool("write_file", {"path": "a", "content": "good"})).is_error
        assert (await client.call_tool("write_file", {"path": "a", "content": "bad"})).is_error
    assert (world.project / "a").read_text() == "good"
