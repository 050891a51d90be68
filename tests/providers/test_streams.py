"""Adapters read whatever a CLI prints, and what the scripted model cannot make one print."""

import ast
import inspect
import json
import time
from pathlib import Path

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aegis import Access
from athena.model.evidence import Ran
from athena.process.custody import Custody
from athena.providers import claude
from athena.providers.adapter import Job
from athena.providers.catalog import adapters
from athena.providers.lines import MAX_LINE_BYTES, Lines
from athena.providers.report import Report
from athena.redact import Redactor

every_adapter = pytest.mark.parametrize("name", adapters())
REDACTOR = Redactor(set())


def adapter_for(name, folder=Path("/nowhere"), env=None):
    job = Job("Hello", folder, Access.WRITE, (name,), env or {}, None, None, None, folder, Custody())
    adapter = adapters()[name](job, Report(lambda data: None, REDACTOR))
    adapter.send = lambda data, **options: None
    return adapter


def feed(adapter, *lines):
    for line in lines:
        adapter.read_stdout((line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n")
    return adapter.report


def crash(adapter):
    adapter.flush()
    adapter.on_exit(1)
    adapter.report.close()
    return adapter.report


def events(name):
    """Objects made of the words in the adapter's own source, so that they get past its first branches."""
    nodes = ast.walk(ast.parse(inspect.getsource(inspect.getmodule(adapters()[name]))))
    constants = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    words = st.sampled_from(sorted(filter(lambda word: word.replace(".", "_").isidentifier(), constants)))
    scalars = words | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
    values = st.recursive(
        scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner), max_leaves=4
    )
    return st.builds(lambda kind, rest: rest | {"type": kind}, words, st.dictionaries(words, values, max_size=8))


@every_adapter
def test_events_of_any_shape_leave_a_report_that_can_be_recorded(name):
    @given(st.lists(events(name), max_size=4))
    def check(some):
        feed(adapter := adapter_for(name), *some)
        report = crash(adapter)
        assert isinstance(report.session, str | None)
        assert all(isinstance(text, str) for text in (report.answer, report.activity, *report.denials))
        assert all(isinstance(ran.command, str) for ran in report.commands)

    check()


@every_adapter
@pytest.mark.parametrize(
    "line",
    [
        {"type": "from.the.future", "data": [1]},
        b"Update available! \xff\xfe\x00\x1b[31m",
        b'{"type": "cut sh',
        b'{"a":' * 5000,
        b"[1, 2]",
        {"type": "from.the.future", "data": "x" * 10_000_000},
    ],
    ids=["unknown", "binary", "cut", "deep", "array", "10 MB"],
)
def test_a_line_that_means_nothing_is_neither_an_end_nor_an_error(name, line):
    report = feed(adapter := adapter_for(name), line)
    adapter.read_stderr(b"\xff\xfe noise\n")
    assert (report.done, report.error, report.retry) == (False, None, None)
    assert not crash(adapter).done


@given(st.lists(st.binary(max_size=9).map(lambda data: data.replace(b"\r", b"") + b"\n"[: len(data) % 2])))
def test_lines_do_not_depend_on_how_the_stream_is_cut(pieces):
    lines = Lines((found := []).append)
    for piece in pieces:
        lines.feed(piece)
    lines.close()
    assert found == b"".join(pieces).splitlines()


def test_the_line_after_an_endless_one_is_read():
    lines = Lines((found := []).append)
    for piece in (b"x" * MAX_LINE_BYTES, b"x", b"x\r\nnext\r\n"):
        lines.feed(piece)
    assert list(filter(None, found)) == [b"next"]


def claude_failure(error, text, **more):
    said = {"type": "assistant", "error": error, "message": {"content": [{"type": "text", "text": text}]}}
    return said, {"type": "result", "subtype": "success", "is_error": True, "result": text, **more}


def claude_retry(count, status=500, error="server_error"):
    fields = {"attempt": count, "retry_delay_ms": 500, "error_status": status, "error": error}
    return {"type": "system", "subtype": "api_retry", **fields}


def codex_retry(count, reason="stream disconnected before completion: Transport error"):
    return {"type": "error", "message": f"Reconnecting... {count}/5 ({reason})"}


def codex_failure(message):
    return ({"type": "turn.failed", "error": {"message": message}},)


@pytest.mark.parametrize(
    ("name", "lines", "failure"),
    [
        ("claude", claude_failure("authentication_failed", "Not logged in · Please run /login"), "auth"),
        ("claude", claude_failure("invalid_request", "Prompt is too long"), "bad_request"),
        ("claude", claude_failure("server_error", "API Error: Repeated 529 Overloaded errors."), "server_error"),
        ("claude", claude_failure("server_error", "Request timed out."), "network"),
        (
            "claude",
            claude_failure("unknown", "API Error: 400 You have reached your specified API usage limits."),
            "quota",
        ),
        ("codex", codex_failure("Codex ran out of room in the model's context window."), "bad_request"),
        ("codex", codex_failure("Selected model is at capacity. Please try a different model."), "server_error"),
        ("codex", codex_failure("Missing environment variable: `MOCK_API_KEY`."), "auth"),
    ],
)
def test_a_failure_is_named(name, lines, failure):
    report = feed(adapter_for(name), *lines)
    assert (report.error.failure, report.done, report.answer) == (failure, False, "")


def test_codex_gets_to_try_https_when_a_proxy_refuses_its_websocket():
    refused = codex_retry(2, "unexpected status 404 Not Found: Unknown error, url: ws://127.0.0.1:4000/v1/responses")
    report = feed(adapter_for("codex"), refused)
    assert (report.error, report.retry) == (None, None)


def test_a_warning_about_the_limit_and_prose_about_it_are_no_failure():
    warning = {"type": "rate_limit_event", "rate_limit_info": {"status": "allowed_warning", "resetsAt": 1}}
    report = feed(adapter_for("claude"), warning, {"type": "result", "result": "You've hit your usage limit"})
    assert (report.done, report.error) == (True, None)


def test_claude_may_refresh_a_login_once_but_not_a_key():
    first, second = (claude_retry(count, 401, "authentication_failed") for count in (1, 2))
    assert feed(adapter := adapter_for("claude"), first).error is None
    assert feed(adapter, second).error.failure == "auth"
    assert feed(adapter_for("claude", env={"ANTHROPIC_API_KEY": "key"}), first).error.failure == "auth"


@pytest.mark.parametrize(("name", "retry"), [("claude", claude_retry), ("codex", codex_retry)])
@pytest.mark.parametrize(("count", "one_outage"), [(2, True), (1, False)])
def test_an_outage_ends_when_the_retries_are_counted_afresh(monkeypatch, name, retry, count, one_outage):
    feed(adapter := adapter_for(name), retry(1))
    later = time.monotonic() + 100
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert (feed(adapter, retry(count)).outage_s >= 100) == one_outage


def test_commands_are_reported_as_written_with_their_exit_codes():
    use = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "pytest -k 'a b'"}}
    result = {"type": "tool_result", "tool_use_id": "1", "is_error": True, "content": "Exit code 3\n1 failed"}
    lines = ({"type": "assistant", "message": {"content": [use]}}, {"type": "user", "message": {"content": [result]}})
    command = {"command": "/bin/bash -lc \"pytest -k 'a b'\"", "aggregated_output": "1 failed\n", "exit_code": 3}
    item = {"type": "item.completed", "item": {"type": "command_execution", **command}}
    for report in (feed(adapter_for("claude"), *lines), feed(adapter_for("codex"), item)):
        assert list(report.commands) == [Ran("pytest -k 'a b'", 3)]


def test_claude_is_not_given_instructions_that_link_out_of_the_repository(world):
    world.write({"CLAUDE.md": "@AGENTS.md", "AGENTS.md": "Root rule.", "app/code.py": ""}, commit=True)
    (world.root / "private.txt").write_text("The diary.")
    (world.project / "app/AGENTS.md").symlink_to(world.root / "private.txt")
    args = anyio.run(adapter_for("claude", world.project / "app").invocation).args
    instructions = Path(args[args.index("--append-system-prompt-file") + 1]).read_text()
    assert "Root rule." in instructions
    assert "The diary." not in instructions


def test_claude_leaves_mcp_servers_to_an_organisation_that_manages_them(monkeypatch, tmp_path):
    monkeypatch.setattr(claude, "_MANAGED_MCP", [managed := tmp_path / "managed-mcp.json"])
    assert "--strict-mcp-config" in anyio.run(adapter_for("claude", tmp_path).invocation).args
    managed.write_text("{}")
    assert "--strict-mcp-config" not in anyio.run(adapter_for("claude", tmp_path).invocation).args
