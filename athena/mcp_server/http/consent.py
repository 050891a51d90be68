"""Asks a person whether an OAuth client may connect."""

import sys
import time
from contextlib import suppress

from mcp.server.auth.provider import AuthorizationParams, construct_redirect_uri
from mcp.shared.auth import OAuthClientInformationFull
from pydantic import BaseModel
from sqlalchemy import Connection
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from athena.mcp_server.http import codes, grants, page
from athena.mcp_server.http.address import Address, origin_of
from athena.mcp_server.http.allowance import Allowance
from athena.mcp_server.http.seal import Seal
from athena.model.errors import AthenaError
from athena.model.ids import new_id
from athena.registry.store import Store
from athena.registry.tokens import Grant

PATH = "/consent"

_AUTHORIZATION_LIFE_S = 300


class Asked(BaseModel):
    """Travels sealed in the page's URL."""

    id: str
    expires_at: float
    resource: str
    client_id: str
    name: str
    params: AuthorizationParams


class Consent:
    def __init__(self, store: Store, seal: Seal, address: Address, tool_set: str) -> None:
        self._store, self._seal, self._address, self._tool_set = store, seal, address, tool_set
        # Anyone can ask. Past this limit nothing is stored or printed, and a person gets the code by a command.
        self._announcements = Allowance(20, 600)

    async def begin(self, client: OAuthClientInformationFull, params: AuthorizationParams) -> str:
        """The URL of the page."""
        asked = Asked(
            id=new_id("rq"),
            expires_at=time.time() + codes.LIFE_S,
            resource=self._address.resource,
            client_id=client.client_id,
            name=client.client_name or "",
            params=params,
        )
        if self._announcements.take():
            with suppress(AthenaError, OSError):  # The page names the command, which reports the trouble.
                await self._announce(asked)
        return f"{self._address.base}{PATH}?request={self._seal.wrap('consent', asked.model_dump_json())}"

    async def handle(self, request: Request) -> Response:
        text = self._seal.unwrap("consent", request.query_params.get("request", ""))
        asked = Asked.model_validate_json(text) if text else None
        if not asked or asked.expires_at < time.time() or asked.resource != self._address.resource:
            return page.ended()
        answered = request.method == "POST"
        if answered and (redirect := await self._answer(asked, request)):
            return redirect
        if (left := await self._store.read(codes.tries_left, asked.id)) == 0:
            return page.ended()
        problem = ("That is not the code." + (f" Tries left: {left}." if left else "")) if answered else ""
        return page.form(asked.id, asked.name, asked.params.redirect_uri, self._tool_set, problem)

    async def _announce(self, asked: Asked) -> None:
        origin = origin_of(asked.params.redirect_uri)
        code = await self._store.write(codes.new_code, asked.id, via="server", name=asked.name, origin=origin)
        print(f"Code for {asked.id}: {code}  ({asked.name!r} at {origin} asks to connect)", file=sys.stderr)

    async def _answer(self, asked: Asked, request: Request) -> Response | None:
        form = await request.form()
        if "deny" in form:
            await self._store.write(codes.close, asked.id, "denied")
            return _back(asked, error="access_denied")
        code = await self._store.write(_approve, asked, str(form.get("code", "")))
        return _back(asked, code=code) if code else None


def _approve(connection: Connection, asked: Asked, typed: str) -> str | None:
    """The authorization code, if the person typed the right consent code."""
    if not codes.attempt(connection, asked.id, typed):
        return None
    grant = Grant(
        new_id("tk"),
        asked.name,
        created_at=time.time(),
        expires_at=time.time() + _AUTHORIZATION_LIFE_S,
        client_id=asked.client_id,
        redirect_uri=str(asked.params.redirect_uri),
        resource=asked.resource,
        scope=" ".join(asked.params.scopes or ()),
    )
    return grants.create(connection, grant, "authorization", asked.params.model_dump_json(exclude={"state"}))


def _back(asked: Asked, **outcome: str) -> Response:
    url = construct_redirect_uri(str(asked.params.redirect_uri), **outcome, state=asked.params.state)
    return RedirectResponse(url, 303, {"Cache-Control": "no-store"})
