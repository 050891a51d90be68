"""Loads one page and prints what is wrong with it. It runs as a program, so that the browser dies under a warden."""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from playwright.sync_api import Page

FAULTY = 10
"""The exit code for a faulty page, as opposed to a browser that did not work."""

_HOSTS = ("localhost", "127.0.0.1", "::1")
_LOAD_MS = 30_000
_SETTLE_MS = 3_000
# All but loopback goes to a proxy whose name never resolves. Unlike request routing, this also holds for redirects.
_LOOPBACK_ONLY = (
    "--proxy-server=http://blocked.invalid",
    "--proxy-bypass-list=<-loopback>;localhost;127.0.0.1;[::1]",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1, EXCLUDE ::1",
)


def is_loopback(url: str) -> bool:
    try:
        parts = urlsplit(url)
        # Browsers read a backslash as a slash, and so may find another host in the URL than Python does.
        plain = "\\" not in url and "@" not in parts.netloc and parts.port != 0
    except ValueError:
        return False
    return plain and parts.scheme in ("http", "https") and parts.hostname in _HOSTS


def main(executable: str, url: str, screenshot: str) -> int:
    from playwright.sync_api import Error, sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=_LOOPBACK_ONLY)
        page = browser.new_page(ignore_https_errors=True)
        faults = _faults(page, url)
        with suppress(Error):
            page.screenshot(path=screenshot, timeout=_LOAD_MS)
        print("\n".join(dict.fromkeys(faults[:5])) or "It loaded without an error.")
        browser.close()
    return FAULTY if faults else 0


def _faults(page: "Page", url: str) -> list[str]:
    from playwright.sync_api import Error, Response

    def answered(response: Response) -> None:
        if response.status >= 400 and response.request.resource_type in ("document", "script", "stylesheet"):
            faults.append(f"HTTP {response.status} for {response.url}")

    faults: list[str] = []
    page.on("response", answered)
    page.on(
        "pageerror", lambda error: faults.append("Uncaught " + " ".join((error.stack or error.message).split()[:40]))
    )
    try:
        page.goto(url, timeout=_LOAD_MS)
    except Error as error:
        faults.append(error.message.splitlines()[0])
    with suppress(Error):  # A page that polls never goes idle, which is no fault.
        page.wait_for_load_state("networkidle", timeout=_SETTLE_MS)
    return faults


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
