"""Cooldowns, ranking, resuming and budgets."""

import hashlib
import time
from datetime import datetime

import pytest

from tests.router.scripts import CRASH, ECHO, QUOTA, answers, steps
from tests.world import until

NOT_LOGGED_IN = "emit(type='result', is_error=True, result='Not logged in'); sys.exit(1)"


def ask(server, **arguments):
    return server.call("run_combo", **{"prompt": "Hi", "profile": "research"} | arguments)


def test_a_provider_out_of_quota_is_skipped_by_every_server_and_tried_if_nothing_is_left(world):
    world.agent("spent", QUOTA, adapter="claude")
    world.agent("good", ECHO)
    world.agent("broken", CRASH)
    ask(world.server(), attempts=["spent", "good"])
    other = world.server()
    result = ask(other, attempts=["spent", "good"])
    assert steps(result) == [("spent", "skipped", "quota"), ("good", "completed", None)]
    resets_at = datetime.fromisoformat(result["attempts"][0]["resets_at"]).timestamp()
    assert resets_at == pytest.approx(time.time() + 3 * 3600, abs=60)

    assert steps(ask(other, attempts=["spent:other-model", "good"]))[0] == ("spent", "failed", "quota")
    result = ask(other, attempts=["spent", "broken"])
    assert [state for _, state, _ in steps(result)] == ["skipped", "failed", "failed"]
    assert result["failure"] == "crashed"

    world.agent("spent", answers(), adapter="claude")
    assert ask(other, attempts=["spent"])["state"] == "completed"
    assert ask(other, attempts=["spent", "good"])["provider"] == "spent"


def test_a_new_login_ends_an_auth_cooldown(world):
    world.agent("out", NOT_LOGGED_IN, adapter="claude")
    world.agent("good", ECHO)
    server = world.server()
    assert [steps(ask(server, attempts=["out", "good"]))[0][1] for _ in range(2)] == ["failed", "skipped"]
    (world.home / ".claude").mkdir(exist_ok=True)
    (world.home / ".claude" / ".credentials.json").write_text('{"claudeAiOauth": {"accessToken": "made-up"}}')
    assert steps(ask(server, attempts=["out", "good"]))[0][1] == "failed"


def test_without_attempts_the_healthy_come_first_and_the_reason_is_recorded(world):
    world.agent("spent", QUOTA, adapter="claude", env={"ANTHROPIC_API_KEY": "made-up"})
    world.agent("off", ECHO, enabled=False)
    world.agent("good", ECHO)
    server = world.server()
    assert [name for name, *_ in steps(ask(server))] == ["spent", "good"]
    result = ask(server)
    assert steps(result) == [("good", "completed", None)]
    assert result["routing"].startswith("Ranked good (ready), then spent (cooling down")


def test_scorecards_count_verdicts_and_steer_routing_once_there_are_enough(world):
    world.agent("poor", "print('I created the file made.txt.')")
    world.agent("fair", ECHO)
    server = world.server()
    for _ in range(10):
        assert ask(server)["provider"] == "poor"
        server.call("run_combo", **world.work("poor", verification={"max_repairs": 0}))
    assert ask(server)["provider"] == "fair"
    card = world.cli_json("stats")["providers"][1]
    assert (card["provider"], card["judged"], card["verified"], card["false_claims"]) == ("poor", 10, 0, 10)
    assert card["interval"] == [0, 0.278]
    assert "0% (0-28%)" in world.cli("stats").stdout


def test_a_named_combo_brings_its_instructions_and_is_shown_to_the_model(world):
    world.agent("good", ECHO)
    world.configure(combos={"review": {"attempts": ["good"], "instructions": "Cite lines."}})
    server = world.server()
    result = ask(server, combo="review")
    assert result["output"] == "Cite lines.\n\nHi"
    assert result["instructions_sha256"] == hashlib.sha256(b"Cite lines.").hexdigest()
    assert "Providers: good. Combos: review." in server.hello["instructions"]
    assert "Providers: good. Combos: review." in server.ask("tools/list")["tools"][0]["description"]


def test_resume_continues_the_conversation_or_carries_a_summary_and_counts_cost_once(world):
    script = """
        resumed = "--resume" in sys.argv
        emit(type="system", subtype="init", session_id="session-1")
        emit(type="result", is_error=False, result=f"{resumed}: {prompt}", total_cost_usd=0.75 if resumed else 0.5)
    """
    world.agent("talker", script, adapter="claude")
    world.agent("other", ECHO)
    server = world.server()
    first = ask(server, attempts=["talker"], prompt="First")
    second = ask(server, resume=first["execution_id"], prompt="Second")
    assert (second["output"], second["usage"]) == ("True: Second", {"cost_usd": 0.25})
    assert second["working_directory"] == first["working_directory"]
    carried = ask(server, resume=first["execution_id"], attempts=["other"], prompt="Third")["output"]
    assert "<earlier_answer>\nFalse: First" in carried
    assert carried.endswith("Third")


def test_an_interrupted_execution_can_be_resumed(world):
    before = """if '--resume' not in sys.argv:
        emit(type='system', subtype='init', session_id='s'); print('Busy', flush=True); time.sleep(300)"""
    world.agent("slow", answers("Resumed.", before=before), adapter="claude")
    server = world.server()
    first = server.call("run_combo", **world.work("slow", wait_s=0))["execution_id"]
    until(lambda: world.cli_json("show", first).get("activity") == "Busy")
    server.process.kill()
    other = world.server()
    assert other.call("get_execution", execution_id=first)["state"] == "interrupted"
    assert ask(other, resume=first, profile="code_agent")["output"] == "Resumed."


def test_a_spent_budget_stops_further_attempts(world):
    world.agent(
        "dear", answers(cost=0.6, before="assert sys.argv[-2:] == ['--max-budget-usd', '0.5']"), adapter="claude"
    )
    world.agent("free", ECHO)
    server = world.server()
    result = ask(server, attempts=["dear", "free"], max_cost_usd=0.5, verification={"files": ["missing"]})
    assert (result["failure"], steps(result)) == ("over_budget", [("dear", "failed", "verification_failed")])
    assert result["usage"] == {"input_tokens": 10, "output_tokens": 2, "cost_usd": 0.6}
    assert "free reported no cost" in ask(server, attempts=["free"], max_cost_usd=1)["notes"][0]
    world.configure(policy={"daily_budget_usd": 0.6})
    result = ask(server, attempts=["free"])
    assert (result["failure"], "attempts" in result) == ("over_budget", False)


def test_a_conversation_that_the_cli_has_lost_goes_on_from_a_summary(world):
    lost = (
        "if '--resume' in sys.argv: sys.exit('No conversation found')\nif 'Second' in prompt: assert 'First' in prompt"
    )
    world.agent("talker", answers(before=lost), adapter="claude")
    server = world.server()
    first = ask(server, attempts=["talker"], prompt="First")
    second = ask(server, resume=first["execution_id"], prompt="Second")
    assert steps(second) == [("talker", "failed", "crashed"), ("talker", "completed", None)]
