"""Real agent CLIs, as parallel tasks that merge into one repository."""

from contextlib import ExitStack

import pytest

from harness.agents import mocked_agent
from harness.mock_model import MockModel, Say, Write

pytestmark = pytest.mark.real


def test_eight_tasks_merge_beside_uncommitted_changes(world):
    world.write({"edited.txt": "committed\n", "staged.txt": "committed\n"}, commit=True)
    mine = {"edited.txt": "edited\n", "staged.txt": "staged\n", "untracked.txt": "untracked\n"}
    world.write(mine)
    world.git("add", "staged.txt")
    head, index = world.git("rev-parse", "HEAD"), world.git("ls-files", "--stage")
    work = {f"part{number}.txt": f"Part {number}\n" for number in range(8)}

    with ExitStack() as stack:
        for number, (path, content) in enumerate(work.items()):
            model = stack.enter_context(MockModel([Write(path, content), Say(f"I created {path}.")]))
            adapter = ("claude", "codex")[number % 2]
            agent = mocked_agent(adapter, world.root / f"home{number}", model.url)
            settings = {"adapter": adapter, "command": list(agent.command), "env": dict(agent.env)}
            world.configure(providers={f"agent{number}": settings})
        server, handles = world.server(), []
        for number, path in enumerate(work):
            task = {"idempotency_key": path, "merge": True, "write_set": [path], "verification": {"files": [path]}}
            handles.append(server.call("submit_task", **world.work(f"agent{number}", **task))["task_handle"])
        tasks = [world.cli_json("task", "wait", handle) for handle in handles]

    assert [task["summary"] for task in tasks if not task.get("merged")] == []
    assert {path.name: path.read_text() for path in world.project.glob("*.txt")} == mine | work
    assert (world.git("rev-parse", "HEAD"), world.git("ls-files", "--stage")) == (head, index)
    assert world.survivors() == []
