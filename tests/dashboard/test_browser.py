import http.server
import shutil
import socket
import tempfile
import threading
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.router.scripts import SLEEP
from tests.world import until

pytestmark = pytest.mark.real

MARKUP = "<img src=x onerror=window.hit=1><script>window.hit=1<\\script>"
STEPS = """
for step in range(1, 6):
    wait_for(f"go-{step}")
    print(f"step {step}\\n" * 80, end="", flush=True)
wait_for("end")
"""


@pytest.fixture
def page(link):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.goto(link)
        yield page
    assert faults == []


def tab_to(page, name):
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == name:
            return
    pytest.fail(f"Tab does not reach {name}.")


def test_a_run_is_followed_live_within_a_second(world, page):
    world.agent("stepper", STEPS)
    expect(page.get_by_text("No agent is working")).to_be_visible()
    world.server().call("run_combo", **world.work("stepper", wait_s=0))
    expect(page.get_by_text("stepper is working")).to_be_visible()
    delays = []
    for step in range(1, 6):
        began = time.monotonic()
        (world.project / f"go-{step}").touch()
        until(lambda step=step: page.get_by_text(f"step {step}").count())
        delays.append(round(time.monotonic() - began, 2))
    print("From the agent's line to the page:", delays)
    assert sorted(delays)[2] < 1
    (world.project / "end").touch()
    expect(page.locator("#recent")).to_contain_text("completed")


def test_focus_selection_and_an_open_question_survive_changes_around_them(world, page):
    world.agent("slow", SLEEP)
    world.agent("stepper", STEPS)
    server = world.server()
    above = server.call("run_combo", **world.work("slow", profile="research", wait_s=0))["execution_id"]
    mine = server.call("run_combo", **world.work("stepper", profile="research", prompt="Mine", wait_s=0))
    row = page.locator(f"#{mine['execution_id']}")
    expect(row).to_contain_text("is working")
    row.get_by_role("button", name="Cancel").click()
    row.get_by_role("link", name="Mine").evaluate("link => getSelection().selectAllChildren(link)")

    server.call("cancel_execution", execution_id=above)
    server.call("run_combo", **world.work("slow", profile="authenticated_external"))
    (world.project / "go-1").touch()
    expect(page.locator("#awaiting")).to_be_visible()
    expect(row).to_contain_text("step 1")
    expect(row.get_by_role("button", name="Go back")).to_be_focused()
    assert page.evaluate("getSelection().toString()") == "Mine"


def test_a_growing_log_keeps_its_place_or_follows_its_end(world, page):
    world.agent("stepper", STEPS)
    (world.project / "go-1").touch()
    started = world.server().call("run_combo", **world.work("stepper", wait_s=0))
    page.goto(f"{page.url}executions/{started['execution_id']}/log")
    expect(log := page.locator("#text")).to_contain_text("step 1")
    log.evaluate("log => { scrollTo(0, 300); getSelection().setBaseAndExtent(log.firstChild, 0, log.firstChild, 8) }")
    (world.project / "go-2").touch()
    expect(log).to_contain_text("step 2")
    assert page.evaluate("[scrollY, getSelection().toString()]") == [300, "[athena]"]

    page.evaluate("scrollTo(0, 1e6)")
    (world.project / "go-3").touch()
    expect(log).to_contain_text("step 3")
    assert page.evaluate("document.documentElement.scrollHeight - scrollY - innerHeight") < 2


def test_a_run_is_cancelled_by_keyboard(world, page):
    world.agent("slow", SLEEP)
    world.server().call("run_combo", **world.work("slow", wait_s=0))
    expect(page.get_by_text("slow is working")).to_be_visible()
    until(world.survivors)
    for button in ("Cancel", "Yes, cancel"):
        tab_to(page, button)
        page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("is cancelled")
    assert world.survivors() == []
    expect(page.locator("#recent")).to_contain_text("cancelled")


def test_a_run_is_approved_by_keyboard(world, page):
    world.agent("agent", "Path('ran').touch(); print('Done.')")
    world.server().call("run_combo", **world.work("agent", profile="authenticated_external", prompt="Publish it."))
    expect(page.locator("#awaiting pre")).to_contain_text("> Publish it.")
    expect(page).to_have_title("(1) Now · Athena")
    for button in ("Approve", "Yes, approve"):
        assert not (world.project / "ran").exists()
        tab_to(page, button)
        page.keyboard.press("Enter")
    expect(page.locator("#recent")).to_contain_text("completed")
    assert (world.project / "ran").exists()
    assert '"dashboard"' in world.cli("audit", "--json").stdout


def test_a_configuration_conflict_keeps_the_edit_and_the_file(world, page):
    def preview(line):
        page.locator("#source").fill(f"{line}\n{page.locator('#source').input_value()}")
        expect(page.get_by_role("button", name="Apply")).to_have_count(0)
        page.get_by_role("button", name="Validate and preview").click()
        expect(page.locator("#result .added").first).to_have_text(f"+{line}")

    page.get_by_role("link", name="Configuration").click()
    preview("# First")
    preview("# Second")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#result")).to_contain_text("Applied")
    assert world.config_file.read_bytes().startswith(b"# Second\n# First\n[")

    preview("# Mine")
    world.config_file.write_text("# Theirs\n")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#result")).to_contain_text("has changed since this page read it")
    assert page.locator("#source").input_value().startswith("# Mine")
    assert world.config_file.read_text() == "# Theirs\n"


def test_markup_in_an_answer_a_file_name_and_a_diff_is_inert(world, page):
    content = f"</pre></textarea>{MARKUP}"
    world.agent("sly", f"Path({MARKUP!r}).write_text({content!r}); print({content!r})")
    name = world.server().call("run_combo", **world.work("sly", prompt=f'">{MARKUP}'))["execution_id"]
    base = page.url
    expect(page.locator("#recent")).to_contain_text(MARKUP)  # This one came by a live update.
    places = {"": ("#answer", "#changes", "h1"), "/diff": (".added",), "/log": ("#text",), "/output": ("#text",)}
    for view, selectors in places.items():
        assert page.locator("main img, main script").count() == 0
        assert page.evaluate("window.hit") is None
        page.goto(f"{base}executions/{name}{view}")
        for selector in selectors:
            expect(page.locator(selector)).to_contain_text(MARKUP)
    assert page.locator("main img, main script").count() == 0


def test_a_page_checks_screenshot_is_shown(world, page):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    world.agent("designer", "Path('index.html').write_text('<h1>Shop</h1>'); print('Done.')")
    check = {"pages": [f"http://127.0.0.1:{port}/"], "serve": f"python -m http.server {port} --bind 127.0.0.1"}
    with tempfile.TemporaryDirectory() as short:  # Chromium keeps a socket there, whose path has a limit.
        done = world.server(TMPDIR=short).call("run_combo", **world.work("designer", verification=check))
    assert done["state"] == "completed", done["verification"]
    page.goto(f"{page.url}executions/{done['execution_id']}")
    assert page.locator(".checks img").evaluate("image => image.naturalWidth") > 0


def test_a_server_on_another_port_is_sent_nothing_of_the_login(page):
    heard = []

    class Listener(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers)
            self.send_error(404)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Listener) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.evaluate("url => { location.href = url }", url := f"http://127.0.0.1:{other.server_port}/")
        page.wait_for_url(url)
        other.shutdown()
    assert (heard[0]["Cookie"], heard[0]["Referer"], page.evaluate("document.cookie")) == (None, None, "")


def test_a_page_says_when_the_dashboard_has_stopped(dashboard, page):
    dashboard.terminate()
    dashboard.wait()
    expect(page.get_by_text("this page is out of date")).to_be_visible()
