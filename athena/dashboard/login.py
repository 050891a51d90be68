"""Who may use the dashboard.

A browser sends a cookie for 127.0.0.1 to every port there, an agent's development server included. So the cookie is
confined to a random path, which only a browser that has logged in is told, and the link is spent by its first use,
since clicking it leaves it in the browser's argv.
"""

import base64
import hashlib
import secrets
from collections.abc import Callable

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"

_LOCKED_STYLE = (
    ":root{color-scheme:light dark;font:16px/1.5 system-ui}body{max-width:30em;margin:20vh auto;padding:1em}"
)
_LOCKED = f"""<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">
<title>Log in · Athena</title><style>{_LOCKED_STYLE}</style><h1>Log in from your terminal</h1>
<p>Open the newest link that <code>athena dashboard</code> printed. Each link works once.
<p>If you came here by that link from another web page, <a href="">continue</a>."""
_LOCKED_HASH = base64.b64encode(hashlib.sha256(_LOCKED_STYLE.encode()).digest()).decode()
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' 'sha256-{_LOCKED_HASH}'; img-src 'self'; "
        "connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Login:
    def __init__(self, port: int, on_login: Callable[[str], None]) -> None:
        self.host = HOST if port == 80 else f"{HOST}:{port}"
        self.origin = f"http://{self.host}"
        self.base = f"/{secrets.token_urlsafe(16)}"
        self.csrf = secrets.token_urlsafe(32)
        self._key = secrets.token_urlsafe(32)
        self._session = secrets.token_urlsafe(32)
        self._cookie = f"athena-{secrets.token_hex(8)}"  # A name that a page on another port cannot shadow.
        self._on_login = on_login

    @property
    def link(self) -> str:
        return f"{self.origin}/login?key={self._key}"

    def guard(self, app: ASGIApp) -> ASGIApp:
        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            async def send_with_headers(message: Message) -> None:
                if message["type"] == "http.response.start":
                    MutableHeaders(scope=message).update(_HEADERS)
                await send(message)

            await (self._intercept(Request(scope)) or app)(scope, receive, send_with_headers)

        return guarded

    def _intercept(self, request: Request) -> Response | None:
        """None lets the request through."""
        headers, reads = request.headers, request.method in ("GET", "HEAD")
        if headers.get("host") != self.host:
            return PlainTextResponse(f"The dashboard answers only as {self.host}. Use the link that it printed.", 403)
        if headers.get("origin", self.origin if reads else None) != self.origin:
            return PlainTextResponse("This request did not come from the dashboard's own page.", 403)
        if (request.method, request.url.path) == ("GET", "/login") and _same(
            request.query_params.get("key"), self._key
        ):
            return self._admit()
        if not _same(request.cookies.get(self._cookie), self._session):
            return HTMLResponse(_LOCKED, 401)
        if not reads and not _same(headers.get("x-csrf-token"), self.csrf):
            return PlainTextResponse("This request lacks the page's CSRF token. Reload the page, then try again.", 403)
        return None

    def _admit(self) -> Response:
        self._key = secrets.token_urlsafe(32)
        self._on_login(self.link)
        response = RedirectResponse(f"{self.base}/", 303)
        response.set_cookie(self._cookie, self._session, path=f"{self.base}/", httponly=True, samesite="strict")
        return response


def _same(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode(errors="replace"), secret.encode())
