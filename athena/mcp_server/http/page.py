"""The consent page. It has no script, and what a client wrote is escaped."""

import hashlib
from base64 import b64encode
from html import escape

from pydantic import AnyUrl
from starlette.responses import HTMLResponse

from athena.mcp_server.http.address import origin_of

_STYLE = """
:root { color-scheme: light dark; font: 1rem/1.5 system-ui, sans-serif }
main { max-width: 32rem; margin: 3rem auto; padding: 0 1rem; overflow-wrap: anywhere }
dt, label, [role=alert] { font-weight: 600 }
dd { margin: 0 0 .5rem }
input, button { font: inherit; padding: .4rem .8rem }
[role=alert] { color: light-dark(#b00020, #ff8a80) }
"""
_STYLE_HASH = b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_POWERS = {
    "agents": "start coding agents, which change files and run commands",
    "bridge": "read and change the files in your workspace, and run commands if you turned that on",
    "all": "start coding agents, read and change files, and run commands",
}


def form(request_id: str, name: str, redirect_uri: AnyUrl, tool_set: str, problem: str) -> HTMLResponse:
    body = f"""
<h1>Connect a client to Athena?</h1>
<dl>
<dt>It calls itself</dt><dd><bdi>{escape(name)}</bdi></dd>
<dt>Access goes to</dt><dd>{escape(origin_of(redirect_uri))}</dd>
<dt>On your computer, it can then</dt><dd>{_POWERS[tool_set]}</dd>
</dl>
<p>Go on only if you started this yourself just now. If someone sent you this link, deny it.</p>
<p>Athena's terminal shows a code for <code>{request_id}</code>.
If it does not, run <code>athena token code {request_id}</code> on that computer.</p>
<form method="post">
<p role="alert">{problem}</p>
<label>Code <input name="code" size="12" autocomplete="off" spellcheck="false" required autofocus></label>
<button>Allow</button>
<button name="deny" value="1" formnovalidate>Deny</button>
</form>"""
    # Browsers apply form-action to each redirect after the form too, and a client's callback may redirect again.
    return _page(body, 403 if problem else 200, "'self' https:" + (" http:" if redirect_uri.scheme == "http" else ""))


def ended() -> HTMLResponse:
    body = """
<h1>This request has ended</h1>
<p>It expired, was answered, or had too many wrong codes. Go back to your client and connect again.</p>"""
    return _page(body, 410, "'none'")


def _page(body: str, status: int, form_action: str) -> HTMLResponse:
    policy = f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; base-uri 'none'; frame-ancestors 'none'"
    headers = {
        "Content-Security-Policy": f"{policy}; form-action {form_action}",
        "X-Frame-Options": "DENY",
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "same-origin",  # With "no-referrer", a browser posts the form with "Origin: null".
        "Cache-Control": "no-store",
    }
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>Athena</title>'
    document = f'<!doctype html><html lang="en">{head}<style>{_STYLE}</style><main>{body}\n</main></html>'
    return HTMLResponse(document, status, headers)
