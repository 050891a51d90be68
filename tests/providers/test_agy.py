"""The agy adapter against a stand-in that prints the documented events."""

import pytest

from tests.providers.test_cursor import last_call

PRELUDE = """
print("call:", json.dumps([sys.argv[2:], json.loads(prompt)]))
emit(event="init", conversation_id="talk-1", init={})
def step(index, kind, state="DONE", **more):
    emit(event="step_update", step_update={"step_index": index, "step_type": kind, "state": state, **more})
def end(status="SUCCESS", response="", **more):
    emit(event="result", result={"status": status, "response": response, "usage": {"input_tokens": 999}, **more})
refusal = {"error": {"message": "User denied permission"}}
usage = {"input_tokens": 10, "cache_read_tokens": 5, "output_tokens": 3}
"""


def run(world, script, **arguments):
    world.agent("agy", PRELUDE + script, adapter="agy")
    return world.server().call("run_combo", **world.work("agy", **arguments))


def test_it_answers_counts_its_own_steps_and_resumes(world):
    script = """
step(1, "agent_response", text_delta="I will look.", usage=usage)
step(2, "tool", "ACTIVE", tool_name="run_command", tool_info={"parameters": {"CommandLine": "ls"}})
step(2, "tool", tool_name="run_command", tool_info={"output": "a.txt"})
step(3, "agent_response", "ACTIVE", text_delta="One ")
step(3, "agent_response", text_delta="file.", usage=usage)
end(response="I will look.One file.")
"""
    first = run(world, script)
    second = run(world, script, prompt="/usage\nagain", resume=first["execution_id"])
    assert (second["state"], second["output"]) == ("completed", "One file.")
    assert second["usage"] == {"input_tokens": 30, "output_tokens": 6}
    args, message = last_call(world)
    assert args[-2:] == ["--conversation", "talk-1"]
    assert message == {"event": "user", "message": {"content": "Task: /usage\nagain"}}


def test_it_is_never_started_as_a_reader(world):
    assert run(world, 'end(response="Hi.")', profile="research")["state"] != "completed"
    assert b"call: " not in world.stored()


@pytest.mark.parametrize(
    ("script", "failure"),
    [
        ('end("ERROR", error="Individual quota reached. Resets in 143h57m55s.")', "quota"),
        ('end("ERROR", error="authentication required")', "auth"),
        ('end("WAITING")', "crashed"),
        ('end(response="Half"); print("timed out, returning partial output", file=sys.stderr)', "no_result"),
        ('step(1, "tool", "ERROR", tool_name="run_command", tool_info=refusal); end()', "permission_denied"),
    ],
    ids=lambda value: value if value.isidentifier() else "",
)
def test_a_failure_is_named_though_it_exits_0(world, script, failure):
    assert run(world, script)["failure"] == failure
