import html
import re

import pytest

from athena.dashboard.diff import Line, coloured
from tests.router.scripts import BUGGY, CHECK, FIX, QUOTA, SLEEP, answers
from tests.world import until


def in_order(text, *parts):
    return re.search(".*".join(map(re.escape, parts)), text)


def test_a_failover_is_told_in_order_and_counted(world, visitor):
    world.write(BUGGY)
    world.agent("spent", QUOTA, adapter="claude")
    world.agent("liar", answers("All tests pass.", 0.25), adapter="claude")
    world.agent("fixer", answers("Fixed.", 0.5, FIX), adapter="claude")
    assert "No attempts in this time" in visitor.words("providers")
    server, work = world.server(), world.work("spent", "liar", "fixer", verification=CHECK | {"max_repairs": 0})
    story = visitor.words(f"executions/{server.call('run_combo', **work)['execution_id']}")
    assert in_order(
        story,
        *("spent failed quota", "Fall back Aegis: allow provider_unavailable", "liar failed"),
        *("fail claim All tests pass.", "13 != 7", "Repair Aegis: deny", "fixer completed", "Cost $0.75", "M cart.py"),
    )
    providers = visitor.words("providers")
    assert in_order(providers, "spent cooling down", "resets in 2 h 59 min", "1 0 1 1 $0.75", "fixer 100%", "liar 0%")

    again = visitor.words(f"executions/{server.call('run_combo', **work)['execution_id']}")
    assert in_order(again, "spent skipped", "liar starts", "liar completed")
    assert visitor.post("providers/spent/clear").text == "spent is no longer cooling down."
    assert "cooling down" not in visitor.words("providers")


def test_the_pages_of_a_log_hold_every_line_once(world, visitor):
    world.agent("talker", "for n in range(6000): print(f'línea {n} ééé')")
    log = f"executions/{world.cli_json('run', '-p', 'talker', 'Go')['execution_id']}/log"
    last, count = map(int, re.search(r"Page (\d+) of (\d+)", visitor.words(log)).groups())
    assert last == count > 3
    pages = (visitor.get(f"{log}?page={number + 1}").text for number in range(count))
    text = "".join(html.unescape(re.search(r"<pre.*?>\n(.*)</pre>", page, re.DOTALL)[1]) for page in pages)
    assert text == world.cli("logs", log.split("/")[1]).stdout


def test_the_history_is_paged_and_filtered(world, visitor):
    world.agent("quick", "print('Done.')")
    server = world.server()
    for number in range(32):
        server.call("ask_provider", provider_id="quick", prompt=f"Job {number}.")
    older = html.unescape(re.search(r'href="([^"]*)">Older', visitor.get("executions").text)[1])
    listed = re.findall(r"Job (\d+)", visitor.words("executions") + visitor.words(f"executions{older}"))
    assert listed == [str(number) for number in reversed(range(32))]
    assert "None like that" in visitor.words("executions?state=failed")


@pytest.fixture
def held(world):
    """A task that awaits a person, since nothing could verify it, and one that depends on it."""
    world.write({"README": "Shop"}, commit=True)
    world.agent("writer", "open('new.txt', 'a').write('x'); print('Done.')")
    server = world.server()
    first = server.call("submit_task", **world.work("writer", idempotency_key="1", merge=True))["task_handle"]
    assert server.call("get_task", task_handle=first)["state"] == "awaiting_human_review"
    second = server.call("submit_task", **world.work("writer", idempotency_key="2", depends_on=[first]))
    return first, second["task_handle"]


def test_accepting_a_task_merges_it_and_frees_what_depends_on_it(world, held, visitor):
    first, second = held
    assert in_order(visitor.words(), "(1) Now", "Awaiting you", first, "Accept", "Queued", second)
    assert f"Depends on {first} awaiting review" in visitor.words("tasks")
    assert in_order(visitor.words(f"tasks/{second}"), second, "Depends on", first)
    assert visitor.post(f"tasks/{first}/accept").text == f"{first} is completed."
    assert (world.project / "new.txt").read_text() == "x"
    until(lambda: f"completed {second}" in visitor.words("tasks"))


def test_tasks_are_cancelled_retried_and_discarded(world, held, visitor):
    first, second = held
    assert visitor.post(f"tasks/{second}/cancel").text == f"{second} is cancelled."
    earlier = world.cli_json("task", "show", first)["execution"]["execution_id"]
    assert visitor.post(f"tasks/{first}/retry").status_code == 200
    assert world.cli_json("task", "wait", first)["execution"]["execution_id"] != earlier
    assert until(lambda: visitor.post(f"tasks/{first}/discard").status_code == 200)
    assert first not in world.git("branch")


def test_an_approval_shows_what_could_disguise_it_and_is_answered_once(world, visitor):
    world.agent("agent", "Path('ran').touch()")
    server = world.server()
    waiting = server.call("run_combo", **world.work("agent", profile="authenticated_external", prompt="Go \u202e on"))
    assert "> Go \\u202e on" in visitor.words()
    assert visitor.post(f"approvals/{waiting['approval_id']}/deny").text == "Denied."
    assert visitor.post(f"approvals/{waiting['approval_id']}/approve").status_code == 409
    assert server.call("get_execution", execution_id=waiting["execution_id"])["failure"] == "denied"
    assert not (world.project / "ran").exists()


def test_a_run_whose_owner_died_is_not_shown_as_running(world, visitor):
    world.agent("slow", SLEEP)
    server = world.server()
    server.call("run_combo", **world.work("slow", wait_s=0))
    until(lambda: "slow is working" in visitor.words())
    server.process.kill()
    assert "interrupted" in until(lambda: "No agent is working" in (words := visitor.words()) and words)


def test_a_bad_address_is_explained_and_only_screenshots_are_served(world, visitor):
    world.agent("quick", "print('Done.')")
    name = world.cli_json("run", "-p", "quick", "Go")["execution_id"]
    assert "There is no execution" in visitor.words("executions/ex_none")
    assert "There is no task" in visitor.words("tasks/task_none")
    assert 'Did you mean "failed"' in visitor.words("executions?state=faild")
    assert "page must be a whole number" in visitor.words(f"executions/{name}/log?page=-1")
    (world.state / "executions" / name / "page-link.png").symlink_to(world.config_file)
    for path in ("prompt", "screenshots/log", "screenshots/page-link.png", "screenshots/..%2F..%2Fathena.db"):
        assert visitor.get(f"executions/{name}/{path}").status_code == 404


def test_content_that_looks_like_a_diff_header_is_still_a_change():
    diff = "diff --git a/a b.sql b/a b.sql\nindex 1..2\n--- a/a b.sql\n+++ b/a b.sql\n"
    diff += "@@ -4,2 +4,2 @@\n--- old\n+++ new\n x\n"
    assert coloured(diff) == [
        Line("file", "a b.sql"),
        Line("hunk", "@@ -4,2 +4,2 @@"),
        Line("removed", "--- old", 4, None),
        Line("added", "+++ new", None, 4),
        Line("same", " x", 5, 5),
    ]


def test_a_bridge_approval_shows_the_id_that_the_user_was_told(world, visitor):
    world.configure(bridge={"workspace": str(world.project), "approval": "local"})
    waiting = world.server("--tools", "bridge").call("make_dir", path="a")
    assert waiting["approval_id"] in visitor.words()
