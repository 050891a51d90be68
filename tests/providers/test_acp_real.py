"""The acp adapter against real agents: two that ask before they act, and one that does not."""

from pathlib import Path

import pytest

from harness.agents import mocked_agent
from harness.mock_model import Fault, MockModel, Say, Shell, Write
from tests.providers.real import finish

pytestmark = pytest.mark.real
FLAGS = {"gemini": ["--acp", "--skip-trust"], "copilot": ["--acp", "--model", "m1"], "opencode": ["acp"]}
OWN_FOLDERS = {
    "gemini": [".gemini"],
    "copilot": [".copilot", ".cache"],
    "opencode": [".config/opencode", ".local/share/opencode", ".local/state/opencode", ".cache/opencode"],
}
each = pytest.mark.parametrize("name", FLAGS)
WORK = [Write("new.txt", "new\n"), Shell("touch ran"), Say("Done.")]


def serve(world, name, model):
    agent = mocked_agent(name, world.home, model.url)
    settings = {"adapter": "acp", "command": [*agent.command, *FLAGS[name]], "env": dict(agent.env)}
    folders = [world.home / folder for folder in OWN_FOLDERS[name]]
    folders += map(Path, filter(None, [agent.env.get("COPILOT_PKG_CACHE_HOME")]))
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    settings["writable"] = list(map(str, folders))
    world.configure(providers={"agent": settings | ({} if name == "copilot" else {"model": agent.model})})
    return world.server()


def run(world, name, steps, **arguments):
    with MockModel(steps) as model:
        result = finish(serve(world, name, model), **world.work("agent", **arguments))
    assert world.survivors() == []
    return result


@each
def test_a_writer_edits_and_runs_commands(world, name):
    result = run(world, name, WORK)
    assert (result["state"], result["output"]) == ("completed", "Done.")
    assert result["changes"] == {"added": ["new.txt", "ran"]}


@pytest.mark.parametrize("name", ["gemini", "copilot"])
def test_a_reader_is_refused(world, name):
    assert run(world, name, WORK, profile="research")["failure"] == "permission_denied"
    assert list(world.project.iterdir()) == []


def test_a_reader_that_writes_without_asking_fails(world):
    result = run(world, "opencode", WORK, profile="research")
    assert result["failure"] == "permission_denied"
    assert "did not ask" in result["error"]


@each
def test_a_resume_loads_the_conversation_without_repeating_it(world, name):
    with MockModel([Say("The word is heron."), Say("Still heron.")]) as model:
        server = serve(world, name, model)
        first = finish(server, **world.work("agent", prompt="Pick a bird."))
        second = finish(server, **world.work("agent", prompt="Say it again.", resume=first["execution_id"]))
    assert (second["state"], second.get("output")) == ("completed", "Still heron."), second
    assert "The word is heron." in model.turns[-1].text
    assert "<earlier_answer>" not in model.turns[-1].text
    assert second["usage"] == pytest.approx(first["usage"])


# Copilot CLI passes its errors off as the agent's answer, and the protocol gives nothing to tell them by.
@pytest.mark.parametrize("name", ["gemini", "opencode"])
def test_a_bad_key_is_an_auth_failure(world, name):
    assert run(world, name, [Fault.UNAUTHORIZED])["failure"] == "auth"


def test_an_endless_loop_of_messages_is_ended(world):
    assert run(world, "opencode", [Fault.CUT_STREAM])["failure"] == "no_result"
