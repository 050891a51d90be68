import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest

from harness.mock_model import CallMcp, Fault, MockModel, Say, ScriptError, Shell

CHAT = "/v1/chat/completions"
GEMINI = "/v1beta/models/m:streamGenerateContent?alt=sse"
CLOSING_MARKS = {
    "/v1/messages?beta=true": "message_stop",
    "/v1/responses": "response.completed",
    CHAT: "[DONE]",
    GEMINI: "finishReason",
}


def post(model, path=CHAT, **body):
    with closing(HTTPConnection(model.url.removeprefix("http://"))) as connection:
        connection.request("POST", path, json.dumps({"stream": True, "tools": [], **body}), {"X-Api-Key": "key"})
        response = connection.getresponse()
        return response.status, response.read().decode()


@pytest.mark.parametrize("path", CLOSING_MARKS)
def test_steps_come_in_order_and_the_last_repeats(path):
    with MockModel([Fault.UNAUTHORIZED, Fault.RATE_LIMIT, Fault.UNKNOWN_MODEL, Say("hi"), Fault.SERVER_ERROR]) as model:
        assert [post(model, path)[0] for _ in range(6)] == [401, 429, 404, 200, 500, 500]


@pytest.mark.parametrize(("path", "mark"), CLOSING_MARKS.items())
def test_a_cut_stream_lacks_the_closing_event_that_an_empty_answer_has(path, mark):
    with MockModel([Fault.CUT_STREAM, Fault.EMPTY]) as model:
        assert [mark in post(model, path)[1] for _ in range(2)] == [False, True]


def test_a_side_request_is_recorded_but_takes_no_step():
    with MockModel([Say("first"), Say("second")]) as model:
        post(model, messages=[{"role": "system", "content": "You are a title generator."}])
        _, answer = post(model, messages=[{"role": "user", "content": 'Say "hi"'}])

    assert "first" in answer
    assert len(model.requests) == 2
    [turn] = model.turns
    assert turn.headers["x-api-key"] == "key"
    assert 'Say "hi"' in turn.text


@pytest.mark.parametrize(("reader", "shell"), [("read", "bash"), ("read_file", "run_shell_command"), ("view", "bash")])
def test_a_command_is_sent_even_when_only_reading_is_offered(reader, shell):
    with MockModel([Shell("true")]) as model:
        assert f'"name": "{shell}"' in post(model, tools=[{"function": {"name": reader}}])[1]


def test_a_hang_lasts_until_the_mock_closes_and_holds_up_nobody_else():
    with ThreadPoolExecutor() as pool, MockModel([Fault.HANG, Say("hi")]) as model:
        hanging = pool.submit(post, model)
        model.wait_for_turns(1)
        assert post(model)[0] == 200
        assert not hanging.done()

    assert isinstance(hanging.exception(), ConnectionError)


def test_a_step_that_the_cli_cannot_be_sent_fails_the_test():
    with pytest.raises(ScriptError, match="CallMcp"), MockModel([CallMcp("server", "tool")]) as model:
        post(model, GEMINI)
