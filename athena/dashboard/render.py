"""Fills the templates. Everything is escaped, so what an agent wrote stays text."""

import time
from contextlib import suppress
from pathlib import Path, PurePath

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse

from athena.dashboard.login import Login
from athena.model.errors import AthenaError
from athena.model.summary import next_step, summary
from athena.model.text import visible
from athena.registry import approvals, switches, tasks
from athena.router.route import local_time, obstacle
from athena.router.router import Router

_TONES = {
    "good": ("completed", "pass", "allow", "ready"),
    "bad": ("failed", "fail", "deny", "timed_out", "termination_unconfirmed"),
    "warn": ("awaiting_approval", "awaiting_human_review", "needs_approval", "escalate", "interrupted", "cooling_down"),
    "busy": ("running", "verifying"),
}


def templates(login: Login) -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(base=login.base, csrf=login.csrf, now=time.time)
    filters = (summary, next_step, obstacle, local_time, _span, _ago, _money, _words, _tone, _folder_name)
    environment.filters.update({each.__name__.lstrip("_"): each for each in filters})
    return environment


def router_of(request: Request) -> Router:
    router: Router = request.app.state.router
    return router


def fragment(request: Request, name: str, status: int = 200, **values: object) -> HTMLResponse:
    return HTMLResponse(request.app.state.templates.get_template(f"{name}.html").render(values), status)


async def page(request: Request, name: str, status: int = 200, **values: object) -> HTMLResponse:
    """A whole page. Each one says how much awaits a person, and whether the queue is paused."""
    store, waiting, paused = router_of(request).store, 0, False
    with suppress(AthenaError):  # The page that reports a broken registry must not need it.
        waiting = len(await store.read(approvals.pending)) + await store.read(tasks.awaiting_review)
        paused = await store.read(switches.is_paused)
    return fragment(request, name, status, waiting=waiting, paused=paused, **values)


def _visible(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return visible(value)
    return "" if value is None else value


def _span(seconds: float) -> str:
    if seconds < 60:
        return f"{max(0.1, seconds):.1f} s" if 0 < seconds < 10 and seconds % 1 else f"{max(0, int(seconds))} s"
    minutes = int(seconds // 60)
    if minutes < 60:
        return f"{minutes} min"
    return f"{minutes // 60} h {minutes % 60} min" if minutes < 48 * 60 else f"{minutes // (24 * 60)} days"


def _ago(moment: float) -> str:
    seconds = time.time() - moment
    return "just now" if seconds < 60 else f"{' '.join(_span(seconds).split()[:2])} ago"


def _money(usd: float | None) -> str:
    return "" if usd is None else f"${usd:.4f}" if 0 < usd < 0.01 else f"${usd:,.2f}"


def _words(code: str) -> str:
    return "awaiting review" if code == "awaiting_human_review" else code.replace("_", " ")


def _tone(word: str) -> str:
    return next((tone for tone, words in _TONES.items() if word in words), "quiet")


def _folder_name(path: str) -> str:
    return PurePath(path).name
