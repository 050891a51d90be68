"""Approvals through a terminal and through elicitation, recursion, and the audit log."""

import json
import sqlite3
from contextlib import closing

import mcp_types as types
import pexpect
import pytest

from tests.world import BIN

ERAS = ["legacy", "2026-07-28"]


@pytest.fixture
def work(world):
    world.agent("agent", "open('runs', 'a').write('x'); print('Done.')")
    return world.work("agent", profile="authenticated_external", prompt="Publish it.")


def runs(world):
    return len((world.project / "runs").read_text()) if (world.project / "runs").exists() else 0


def typed(world, *arguments, answer=None):
    """What a command shows at a terminal, and its exit code."""
    events = {"Type .*: ": f"{answer}\n"}
    command = " ".join((str(BIN / "athena"), *arguments))
    shown, code = pexpect.run(command, env=world.env, cwd=world.project, events=events, withexitstatus=True)
    return shown.decode(), code


def test_a_person_sees_the_plan_and_approves_it_once(world, work):
    server = world.server()
    waiting = server.call("run_combo", **work)
    assert (waiting["state"], runs(world)) == ("awaiting_approval", 0)
    assert f"athena approve {waiting['approval_id']}" in waiting["next"]
    assert waiting["approval_id"] in world.cli("approve").stdout
    world.agent("other", "print('The folder is free.')")
    assert server.call("run_combo", **world.work("other"))["state"] == "completed"

    assert "needs a person at a terminal" in world.cli("approve", waiting["approval_id"], stdin="approve\n").stderr
    assert typed(world, "approve", waiting["approval_id"], answer="y")[1] == 1
    world.configure(providers={"agent": {"adapter": "text", "command": ["touch", "swapped"]}})
    shown, code = typed(world, "approve", waiting["approval_id"], answer="approve")
    assert code == 0
    assert all(part in shown for part in ("agent.py", f"in {world.project}, with full access", "PATH", "> Publish it."))
    assert server.call("get_execution", execution_id=waiting["execution_id"])["state"] == "completed"
    assert (runs(world), (world.project / "swapped").exists()) == (1, False)

    assert "is used" in typed(world, "approve", waiting["approval_id"], answer="approve")[0]
    assert server.call("run_combo", **work)["state"] == "awaiting_approval"


def test_a_denied_expired_or_cancelled_approval_starts_nothing(world, work):
    server = world.server()
    denied, cancelled = server.call("run_combo", **work), server.call("run_combo", **work)
    world.configure(policy={"approval_timeout_s": 1})
    expired = server.call("run_combo", **work)
    assert typed(world, "deny", denied["approval_id"], answer="deny")[1] == 0
    server.call("cancel_execution", execution_id=cancelled["execution_id"])

    for waiting, status, error in ((denied, "denied", "denied it"), (expired, "expired", "approved_profiles")):
        result = server.call("get_execution", execution_id=waiting["execution_id"])
        assert (result["failure"], error in result["error"]) == ("denied", True)
        assert f"is {status}" in typed(world, "approve", waiting["approval_id"], answer="approve")[0]
    assert "is withdrawn" in typed(world, "approve", cancelled["approval_id"], answer="approve")[0]
    assert runs(world) == 0


def test_a_folder_or_command_outside_the_policy_needs_approval_and_names_its_setting(world, work):
    server = world.server()
    unlisted = server.call("run_combo", **world.work("agent", verification={"commands": ["test -e runs"]}))
    assert "check_commands" in unlisted["error"]
    typed(world, "approve", unlisted["execution_id"], answer="approve")
    assert server.call("get_execution", execution_id=unlisted["execution_id"])["verification"]["verdict"] == "pass"
    world.configure(policy={"allowed_roots": ["~/code"]})
    assert "allowed_roots" in server.call("run_combo", **world.work("agent"))["error"]


def test_a_folder_that_became_a_link_after_approval_is_refused(world, work):
    server = world.server()
    waiting = server.call("run_combo", **work)
    world.project.rename(world.root / "elsewhere")
    world.project.symlink_to(world.root / "elsewhere")
    typed(world, "approve", waiting["approval_id"], answer="approve")
    assert server.call("get_execution", execution_id=waiting["execution_id"])["failure"] == "denied"
    assert runs(world) == 0


def test_athena_run_asks_at_a_terminal_and_refuses_at_once_without_one(world, work):
    command = ("run", "-p", "agent", "--profile", "authenticated_external", "Go")
    assert "approved_profiles" in world.cli_json(*command)["error"]
    assert (typed(world, *command, answer="no")[1], runs(world)) == (1, 0)
    assert (typed(world, *command, answer="approve")[1], runs(world)) == (0, 1)
    world.configure(policy={"approved_profiles": ["authenticated_external"]})
    assert world.cli(*command).returncode == 0


def test_a_task_that_needs_approval_awaits_a_person(world, work):
    server = world.server()
    handle = server.call("submit_task", **work, idempotency_key="k")["task_handle"]
    task = server.call("get_task", task_handle=handle)
    assert task["state"] == "awaiting_human_review"
    typed(world, "approve", task["execution"]["approval_id"], answer="approve")
    assert server.call("get_task", task_handle=handle)["state"] == "completed"


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ERAS)
@pytest.mark.parametrize(
    ("action", "content", "state"),
    [
        ("accept", {"approve": True}, "completed"),
        ("accept", {"approve": False}, "failed"),
        ("decline", None, "failed"),
        ("cancel", None, "awaiting_approval"),
        ("accept", {}, "awaiting_approval"),
    ],
)
async def test_a_person_answers_through_their_client(world, work, mode, action, content, state):
    asked = []

    async def elicit(context, params):
        asked.append(params.message)
        return types.ElicitResult(action=action, content=content)

    async with world.client(mode=mode, elicitation_callback=elicit) as client:
        result = (await client.call_tool("run_combo", work)).structured_content
        later = await client.call_tool("get_execution", {"execution_id": result["execution_id"], "wait_s": 0})
        listed = (await client.call_tool("list_executions", {})).structured_content["executions"]
    assert (result["state"], later.structured_content["state"]) == (state, state)
    assert (len(asked), len(listed), runs(world)) == (1, 1, state == "completed")
    assert "> Publish it." in asked[0]


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ERAS)
async def test_an_answer_that_comes_too_late_approves_nothing(world, work, mode):
    world.configure(policy={"approval_timeout_s": 1.5})

    async def elicit(context, params):
        await client.call_tool(
            "get_execution", {"execution_id": world.cli_json("list")["executions"][0]["execution_id"]}
        )
        return types.ElicitResult(action="accept", content={"approve": True})

    async with world.client(mode=mode, elicitation_callback=elicit) as client:
        result = (await client.call_tool("run_combo", work)).structured_content
    assert (result["failure"], runs(world)) == ("denied", 0)


@pytest.mark.anyio
async def test_an_answer_cannot_be_replayed_or_made_up(world, work):
    async def unused(context, params):
        raise AssertionError

    yes = {"approval": types.ElicitResult(action="accept", content={"approve": True})}
    async with world.client(mode=ERAS[1], elicitation_callback=unused) as client:
        token = (await client.session.call_tool("run_combo", work, allow_input_required=True)).request_state
        errors = [
            (await client.session.call_tool("run_combo", work, input_responses=yes, request_state=state)).is_error
            for state in (token.partition(".")[0], token, token)
        ]
    assert (errors, runs(world)) == ([True, False, True], 1)


NESTED = """
    import pty
    keep = {ENV}
    pty.spawn(["env", "-i", *(f"{{name}}={{value}}" for name, value in keep.items()), "athena", *prompt.split()])
"""


def test_an_agent_can_neither_approve_nor_start_agents_even_with_a_stripped_environment(world, work):
    world.configure(policy={"sandbox": "off"})
    world.agent("nested", NESTED.format(ENV=world.env))
    world.agent("inner", "print('inner ran')")
    server = world.server()
    waiting = server.call("run_combo", **work)

    def nested(command):
        return server.call("ask_provider", provider_id="nested", prompt=command)["output"]

    assert "cannot answer for a person" in nested(f"approve {waiting['approval_id']}")
    assert "max_depth" in nested("run -p inner --profile research Go")
    assert "max_depth" in nested("task submit -p inner --profile research Go")
    world.configure(policy={"max_depth": 1})
    assert "inner ran" in nested("run -p inner --profile research Go")


@pytest.mark.parametrize("level", ["none", "technical", "partial", "complete"])
def test_prompts_and_output_are_in_the_audit_log_only_from_partial_up(world, level):
    world.configure(audit={"level": level})
    world.agent("agent", "Path('a').touch(); print('OUTPUT-MARK. I ran `pytest CLAIM-MARK` and it passed.')")
    prompt = f"PROMPT-MARK {'.' * 2000} MIDDLE-MARK {'.' * 2000}"
    name = world.cli_json("run", "-p", "agent", "--max-repairs", "0", prompt)["execution_id"]
    log = world.cli("audit", "--json").stdout
    found = [mark in log for mark in ("PROMPT-MARK", "OUTPUT-MARK", "CLAIM-MARK", "MIDDLE-MARK")]
    assert found == [level in ("partial", "complete")] * 3 + [level == "complete"]
    kinds = {json.loads(line)["kind"] for line in world.cli("audit", "--json", name).stdout.splitlines()}
    assert kinds == (set() if level == "none" else {"request", "decision", "launch", "verdict", "end"})
    assert world.cli_json("show", name)["decisions"]


def test_approvals_and_configuration_changes_are_audited_and_the_log_is_append_only(world, work):
    server = world.server()
    waiting = server.call("run_combo", **work)
    typed(world, "approve", waiting["approval_id"], answer="approve")
    server.call("get_execution", execution_id=waiting["execution_id"])
    world.configure(audit={"level": "none"})
    server.call("run_combo", **world.work("agent"))

    def logged(kind, field):
        return [json.loads(line)[field] for line in world.cli("audit", "--json", "--kind", kind).stdout.splitlines()]

    assert logged("approval", "status") == ["requested", "approved", "used"]
    assert logged("configuration", "changed")[1:] == [["audit"]]
    assert world.cli("audit", "--since", "2999-01-01").stdout == ""
    with closing(sqlite3.connect(world.state / "athena.db")) as database, pytest.raises(sqlite3.IntegrityError):
        database.execute("DELETE FROM audit")
