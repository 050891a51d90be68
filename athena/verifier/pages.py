"""The page check: start the server, load each page in a browser, stop the server."""

import importlib.util
import shutil
import sys
import tempfile
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from urllib.parse import urlsplit

import anyio
from tenacity import AsyncRetrying, retry_if_result, stop_after_delay, wait_exponential

from athena.model.execution import Check, Verdict
from athena.model.input import split_command
from athena.process.child import CannotStartError, Child
from athena.verifier import results
from athena.verifier.browser import FAULTY, is_loopback
from athena.verifier.runner import Runner, Transcript
from athena.verifier.shell import Command

_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_MAC_CHROME = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
_STARTUP_S = 60

_Finding = tuple[Verdict, str]


async def check_pages(urls: Sequence[str], serve: str | None, runner: Runner) -> list[Check]:
    local = [url for url in dict.fromkeys(urls) if is_loopback(url)]
    found = await _visit(local, serve, runner) if local else {}
    refused: _Finding = ("inconclusive", "Only http and https URLs on localhost, 127.0.0.1 or [::1] are loaded.")
    outcomes = {url: found.get(url, refused) for url in urls}
    return [Check(kind="page", subject=url, status=status, evidence=why) for url, (status, why) in outcomes.items()]


async def _visit(urls: list[str], serve: str | None, runner: Runner) -> dict[str, _Finding]:
    browser = next(
        filter(None, (shutil.which(name, path=runner.bench.path) for name in (*_BROWSERS, _MAC_CHROME))), None
    )
    if not importlib.util.find_spec("playwright"):
        return dict.fromkeys(
            urls, ("inconclusive", 'Playwright is not installed. Install Athena with its "pages" extra.')
        )
    if not browser:
        return dict.fromkeys(urls, ("inconclusive", "Neither Chromium nor Chrome is on PATH. Install one."))
    async with AsyncExitStack() as stack:
        if serve and (obstacle := await _serve(Command(split_command(serve)), urls[0], runner, stack)):
            return dict.fromkeys(urls, obstacle)
        if not serve and not await _listens(urls[0]):
            return dict.fromkeys(urls, ("inconclusive", "Nothing listens there. Give the server's command as serve."))
        return {url: await _load(url, browser, runner) for url in urls}


async def _serve(command: Command, url: str, runner: Runner, stack: AsyncExitStack) -> _Finding | None:
    """Keep the server running until the stack closes. Returns what is wrong if it does not come up."""
    if refusal := await runner.refusal(command, "caller"):
        return refusal.status, refusal.evidence
    if await _listens(url):
        return "inconclusive", "Another program already listens there, and its pages would prove nothing. Stop it."
    transcript = Transcript()
    try:
        server = await stack.enter_async_context(runner.launch(command, transcript))
    except CannotStartError as error:
        return "inconclusive", str(error)
    if await _comes_up(server, url, min(_STARTUP_S, runner.bench.config.checks.timeout_s)):
        return None
    ended = server.exited.is_set()
    await stack.aclose()
    result = results.read(command.argv, server.exit_code if ended else 0, str(transcript))
    status: Verdict = "inconclusive" if result.status == "inconclusive" else "fail"
    return status, f"{command} {'ended before it listened' if ended else 'never listened'} there. {result.evidence}"


async def _comes_up(server: Child, url: str, limit_s: float) -> bool:
    retrying = AsyncRetrying(
        # A launcher may exit 0 and leave the server running.
        retry=retry_if_result(lambda up: not up and not server.exit_code),
        wait=wait_exponential(0.02, max=0.25),
        stop=stop_after_delay(limit_s),
        retry_error_callback=lambda _: False,
    )
    return await retrying(_listens, url)


async def _listens(url: str) -> bool:
    parts = urlsplit(url)
    try:
        with anyio.fail_after(2):
            stream = await anyio.connect_tcp(
                parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
            )
    except OSError:
        return False
    await stream.aclose()
    return True


async def _load(url: str, browser: str, runner: Runner) -> _Finding:
    # A name of its own, so that a repair's screenshot does not replace the one that showed the fault.
    with tempfile.NamedTemporaryFile(dir=runner.bench.files, prefix="page-", suffix=".png", delete=False) as file:
        screenshot = Path(file.name)
    # -I keeps the project's files, in the current folder, from being imported in place of Playwright's.
    program = str(Path(__file__).with_name("browser.py"))
    result = await runner.finish(Command((sys.executable, "-I", program, browser, url, str(screenshot))))
    kept = f"Screenshot: {screenshot}\n" if screenshot.stat().st_size else ""
    if not kept:
        screenshot.unlink()
    if result.exit_code in (0, FAULTY):
        return result.status, kept + result.output.strip()
    return "inconclusive", f"The browser could not run. {result.evidence}"
