"""The cursor adapter against a stand-in that prints the documented events."""

import json

from tests.providers.real import put

PRELUDE = """
print("call:", json.dumps([sys.argv[2:], prompt, "CURSOR_API_KEY" in os.environ]))
emit(type="system", subtype="init", session_id="chat-1")
def say(text): emit(type="assistant", message={"role": "assistant", "content": [{"type": "text", "text": text}]})
def call(kind, args, result):
    emit(type="tool_call", subtype="started", call_id="c", tool_call={kind: {"args": args}})
    emit(type="tool_call", subtype="completed", call_id="c", tool_call={kind: {"args": args, "result": result}})
def end(**more): emit(type="result", subtype="success", is_error=False, result="All of it.", **more)
"""


def run(world, script, ambient=None, **arguments):
    world.agent("cursor", PRELUDE + script, adapter="cursor")
    return world.server(**ambient or {}).call("run_combo", **world.work("cursor", **arguments))


def last_call(world):
    """What the stand-in was started with, as it wrote to the log."""
    log = max(world.state.glob("executions/*/log"), key=lambda path: path.stat().st_mtime_ns).read_text()
    return json.loads(log.partition("call: ")[2].partition("\n")[0])


def test_the_answer_is_the_last_message_and_the_prompt_goes_on_stdin(world):
    script = """
say("I will look.")
call("readToolCall", {"path": "a.txt"}, {"success": {"content": "a"}})
call("shellToolCall", {"command": "make"}, {"failure": {"exitCode": 2, "stdout": "No rule"}})
say("Looked.")
end(usage={"inputTokens": 10, "cacheReadTokens": 5, "outputTokens": 3})
time.sleep(60)
"""
    result = run(world, script, prompt="/help me")
    assert (result["state"], result["output"]) == ("completed", "Looked.")
    assert result["usage"] == {"input_tokens": 15, "output_tokens": 3}
    args, prompt, _ = last_call(world)
    assert ({"--force", "--trust"} <= set(args), "--approve-mcps" in args, prompt) == (True, False, "Task: /help me")


def test_a_reader_only_asks_and_fails_if_its_tools_are_refused(world):
    script = 'call("shellToolCall", {"command": "touch a"}, {"rejected": {}}); say("Done."); end()'
    assert run(world, script, profile="research")["failure"] == "permission_denied"
    args = " ".join(last_call(world)[0])
    assert ("--mode ask" in args, "--force" in args) == (True, False)


def test_an_error_on_stderr_is_named(world):
    assert run(world, """sys.exit("You're out of usage. Switch to Auto.")""")["failure"] == "quota"


def test_a_resume_names_the_chat(world):
    first = run(world, 'say("One."); end()')
    run(world, 'say("Two."); end()', resume=first["execution_id"])
    assert last_call(world)[0][-2:] == ["--resume", "chat-1"]


def test_a_login_withholds_the_key(world):
    ambient = {"CURSOR_API_KEY": "ambient-key"}
    run(world, 'say("Hi."); end()', ambient)
    assert last_call(world)[2] is True
    put(world.home / ".cursor/cli-config.json", {"authInfo": {"email": "someone@example.org"}})
    assert run(world, 'say("Hi."); end()', ambient)["attempts"][0]["auth"] == "login"
    assert last_call(world)[2] is False


def test_another_program_called_agent_is_not_taken_for_cursor(world):
    (program := world.root / "bin/agent").write_text("#!/bin/sh\n")
    program.chmod(0o755)
    result = world.server().call("run_combo", **world.work("cursor"))
    assert result["attempts"][0]["failure"] == "not_installed"
