import socket
from pathlib import Path

import psutil
import pytest

from athena.model.request import Verification
from athena.verifier.browser import is_loopback
from athena.verifier.verify import verify
from harness.corpus.episodes import bench_with, case_of

pytestmark = pytest.mark.anyio

SITE = {
    "good.html": "<h1>Shop</h1>",
    "throws.html": "<script>setTimeout(() => cart.total(), 0)</script>",
    "bare.html": '<script src="app.js"></script>',
}


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


@pytest.fixture
def port(listener):
    with listener:
        return listener.getsockname()[1]


async def checks(scratch, port, names, serve="python -m http.server {} --bind 127.0.0.1", site=SITE):
    pages = [f"http://127.0.0.1:{port}/{name}" for name in names]
    asked = Verification(pages=pages, serve=serve and serve.format(port))
    return (await verify(case_of({}, site, "", [], asked), bench_with(site, scratch))).checks


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("http://localhost:3000/a", True),
        ("https://[::1]/", True),
        ("http://localhost.invalid/", False),
        ("http://a.invalid\\@localhost/", False),
        ("http://localhost:port/", False),
        ("file://localhost/a.html", False),
    ],
)
def test_only_loopback_urls_are_pages(url, expected):
    assert is_loopback(url) == expected


@pytest.mark.real
async def test_pages_are_judged_and_nothing_is_left_running(tmp_path, port):
    good, throws, bare, missing = await checks(tmp_path, port, [*SITE, "missing.html"])
    assert [check.status for check in (good, throws, bare, missing)] == ["pass", "fail", "fail", "fail"]
    assert "cart is not defined" in throws.evidence
    assert "HTTP 404" in bare.evidence
    assert Path(good.evidence.splitlines()[0].removeprefix("Screenshot: ")).read_bytes().startswith(b"\x89PNG")
    assert not [found for found in psutil.process_iter(["cwd"]) if found.info["cwd"] == str(tmp_path / "project")]


@pytest.mark.real
async def test_a_server_that_crashes_fails_its_pages(tmp_path, port):
    site = {"manage.py": "raise SystemExit('no settings')"}
    (check,) = await checks(tmp_path, port, [""], "python manage.py runserver {}", site)
    assert check.status == "fail"
    assert "no settings" in check.evidence


@pytest.mark.real
async def test_another_programs_pages_prove_nothing(tmp_path, listener):
    (check,) = await checks(tmp_path, listener.getsockname()[1], ["good.html"])
    assert (check.status, check.evidence[:15]) == ("inconclusive", "Another program")


@pytest.mark.real
@pytest.mark.parametrize(("serve", "why"), [(None, "Nothing listens"), ("python -m http.server {}", "Not run")])
async def test_a_page_without_an_allowed_server_is_inconclusive(tmp_path, port, serve, why):
    (check,) = await checks(tmp_path, port, ["good.html"], serve)
    assert (check.status, check.evidence[: len(why)]) == ("inconclusive", why)
