"""The acp adapter against a scripted agent, for what the real ones do not do."""

import sys

import pytest

AGENT = """
import json, sys
def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
def hear(): return json.loads(sys.stdin.readline())
def answer(**result): send(id=(request := hear())["id"], result=result); return request
def update(kind, /, **fields): send(method="session/update", params={"update": {"sessionUpdate": kind, **fields}})
def say(text): update("agent_message_chunk", content={"type": "text", "text": text})
def begin():
    global turn
    answer(protocolVersion=1)
    answer(sessionId="s")
    turn = hear()
def end(reason="end_turn"): send(id=turn["id"], result={"stopReason": reason}); sys.stdin.read()
def ask(kind, path="a.txt"):
    options = [{"optionId": name, "kind": name} for name in ("allow_always", "allow_once", "reject_once")]
    call = {"toolCallId": kind + path, "kind": kind, "locations": [{"path": path}]}
    send(id="p", method="session/request_permission", params={"toolCall": call, "options": options})
    choice = hear()["result"]["outcome"]["optionId"]
    update("tool_call_update", toolCallId=kind + path, status="completed" if "allow" in choice else "failed")
    return choice
"""


def run(world, script, **arguments):
    world.configure(providers={"agent": {"adapter": "acp", "command": [sys.executable, "-c", AGENT + script]}})
    return world.server().call("run_combo", **world.work("agent", **arguments))


@pytest.mark.parametrize(
    ("profile", "allowed"),
    [
        ("text_generation", ["read"]),
        ("research", ["read", "fetch"]),
        ("code_agent", ["read", "fetch", "edit", "execute", "switch_mode"]),
    ],
)
def test_permission_follows_the_profile_and_is_never_for_always(world, profile, allowed):
    kinds = ["read", "fetch", "edit", "execute", "switch_mode"]
    script = f"begin(); say(' '.join([kind for kind in {kinds} if ask(kind) == 'allow_once'])); end()"
    assert run(world, script, profile=profile)["output"].split() == allowed


def test_a_writer_may_not_edit_outside_its_folder(world):
    assert run(world, "begin(); say(ask('edit', '../outside.txt')); end()")["output"] == "reject_once"


def test_other_requests_get_method_not_found(world):
    script = "begin(); send(id=0, method='fs/write_text_file', params={}); say(str(hear()['error']['code'])); end()"
    result = run(world, script)
    assert (result["state"], result["output"], result["exit_code"]) == ("completed", "-32601", 0)


def test_an_agent_that_cannot_load_a_session_is_resumed_with_a_recap(world):
    first = run(world, "begin(); say('Heron.'); end()")
    second = run(world, "begin(); say(turn['params']['prompt'][0]['text']); end()", resume=first["execution_id"])
    assert "<earlier_answer>\nHeron." in second["output"]


@pytest.mark.parametrize(
    ("script", "failure"),
    [
        ("answer(protocolVersion=2); hear()", "crashed"),
        ("answer(protocolVersion=1); send(id=hear()['id'], error={'code': -32000, 'message': 'No'}); hear()", "auth"),
        ("begin(); say('Half'); end('max_tokens')", "bad_request"),
        ("begin(); say('Half')", "no_result"),
        ("begin(); update('tool_call', toolCallId='c', kind='execute'); say('Done.'); end()", "permission_denied"),
    ],
    ids=lambda value: value if value.isidentifier() else "",
)
def test_a_failure_is_named(world, script, failure):
    assert run(world, script, profile="research")["failure"] == failure
