"""The storage behind the SDK's authorization server."""

import json
import re
import time

from mcp.server.auth.handlers.token import TokenErrorResponse, TokenHandler
from mcp.server.auth.middleware.client_auth import ClientAuthenticator
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    AuthorizeError,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    TokenError,
)
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from sqlalchemy import Connection
from starlette.requests import Request
from starlette.responses import Response

from athena.mcp_server.http import grants
from athena.mcp_server.http.address import Address
from athena.mcp_server.http.clients import Clients
from athena.mcp_server.http.consent import Consent
from athena.mcp_server.http.grants import Held
from athena.registry import tokens
from athena.registry.store import Store
from athena.registry.tokens import Purpose

_ACCESS_LIFE_S = 3600
_REFRESH_LIFE_S = 30 * 86400
_S256 = re.compile(r"[\w-]{43}", re.ASCII)


class Provider(OAuthAuthorizationServerProvider[AuthorizationCode, RefreshToken, AccessToken]):
    def __init__(self, store: Store, address: Address, clients: Clients, consent: Consent) -> None:
        self._store, self._address, self._clients, self._consent = store, address, clients, consent
        self._wrong_resource = f"The resource must be {address.resource}. Give the client that URL."

    async def handle_token_request(self, request: Request) -> Response:
        """The SDK's endpoint, which by itself ignores the resource that a request names."""
        handler = TokenHandler(self, ClientAuthenticator(self))
        response: Response
        if all(self._address.is_resource(str(named)) for named in (await request.form()).getlist("resource")):
            response = await handler.handle(request)
        else:
            response = handler.response(
                TokenErrorResponse(error="invalid_target", error_description=self._wrong_resource)
            )
        return response

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        self._clients.register(client_info)

    async def get_client(self, client_id: str) -> OAuthClientInformationFull | None:
        return self._clients.find(client_id)

    async def authorize(self, client: OAuthClientInformationFull, params: AuthorizationParams) -> str:
        if not self._address.is_resource(params.resource):
            raise AuthorizeError("invalid_target", self._wrong_resource)
        if not _S256.fullmatch(params.code_challenge):
            raise AuthorizeError("invalid_request", "code_challenge must be a SHA-256 hash in base64url.")
        return await self._consent.begin(client, params)

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> AuthorizationCode | None:
        if not (held := await self._find(authorization_code, "authorization")):
            return None
        known = {"code": authorization_code, "expires_at": held.token.expires_at, **_owner(held)}
        return AuthorizationCode.model_validate(json.loads(held.token.details) | known)

    async def load_refresh_token(self, client: OAuthClientInformationFull, refresh_token: str) -> RefreshToken | None:
        held = await self._find(refresh_token, "refresh")
        return RefreshToken.model_validate({"token": refresh_token, **_owner(held)}) if held else None

    async def load_access_token(self, token: str) -> AccessToken | None:
        held = await self._find(token, "access")
        return AccessToken.model_validate({"token": token, **_owner(held)}) if held else None

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        return await self._exchange(authorization_code.code, "authorization")

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        return await self._exchange(refresh_token.token, "refresh")

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        await self._store.write(grants.revoke, str(token.subject), "client_request")

    async def _find(self, secret: str, purpose: Purpose) -> Held | None:
        held = await self._store.read(grants.look_up, secret, purpose)
        return held if held and held.live and held.grant.resource == self._address.resource else None

    async def _exchange(self, secret: str, purpose: Purpose) -> OAuthToken:
        issued = await self._store.write(_issue, secret, purpose)
        self._store.flush()  # After a power cut, a forgotten rotation would leave the client with an unknown token.
        if issued is None:
            raise TokenError("invalid_grant", "It was already used, so the grant has been revoked. Connect again.")
        return issued


def _owner(held: Held) -> dict[str, object]:
    return {"client_id": held.grant.client_id, "subject": held.grant.id, "scopes": held.grant.scope.split()}


def _issue(connection: Connection, secret: str, purpose: Purpose) -> OAuthToken | None:
    if not (grant := grants.spend(connection, secret, purpose)):
        return None
    now = time.time()
    tokens.change_grant(connection, grant.id, expires_at=now + _REFRESH_LIFE_S)
    grants.record(connection, "token", grant.id, "refreshed" if purpose == "refresh" else "issued")
    return OAuthToken(
        access_token=grants.mint(connection, grant.id, "access", now + _ACCESS_LIFE_S),
        refresh_token=grants.mint(connection, grant.id, "refresh", now + _REFRESH_LIFE_S),
        expires_in=_ACCESS_LIFE_S,
        scope=grant.scope or None,
    )
