"""The routes, and the checks in front of them."""

from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from mcp.server.auth.routes import (
    AUTHORIZATION_PATH,
    TOKEN_PATH,
    build_resource_metadata_url,
    create_auth_routes,
    create_protected_resource_routes,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.transport_security import (
    RequestBodyLimitMiddleware,
    TransportSecurityMiddleware,
    TransportSecuritySettings,
)
from pydantic import AnyHttpUrl
from starlette.applications import Starlette
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from athena.mcp_server.http import consent
from athena.mcp_server.http.address import Address
from athena.mcp_server.http.bearer import Verifier
from athena.mcp_server.http.clients import Clients
from athena.mcp_server.http.oauth import Provider
from athena.mcp_server.http.seal import Seal
from athena.registry import tokens
from athena.registry.store import Store

_MOST_ANONYMOUS_BYTES = 16 * 1024
_NEXT_STEPS = {
    421: "Athena does not answer to this Host. Behind a tunnel, start it with --public-url and the tunnel's address.",
    403: "This Origin may not call Athena. If you trust it, add it to BRIDGE_ALLOWED_ORIGINS and restart Athena.",
}


async def make_app(transport: ASGIApp, store: Store, address: Address, tool_set: str, token: str | None) -> ASGIApp:
    mcp = _authenticated(transport, Verifier(store, address.resource, token), address)
    oauth = _authorization_server(store, Seal(await store.write(tokens.signing_key)), address, tool_set)
    origins = [*address.own_origins, *address.allowed_origins]
    names = TransportSecurityMiddleware(TransportSecuritySettings(allowed_hosts=address.hosts, allowed_origins=origins))

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        await (mcp if scope["path"] in ("/mcp", "/mcp/") else oauth)(scope, receive, send)

    exposed = ["Mcp-Session-Id", "WWW-Authenticate", "Retry-After"]
    shared = CORSMiddleware(route, origins, ["GET", "POST", "DELETE"], allow_headers=["*"], expose_headers=exposed)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if refusal := await names.validate_request(Request(scope)):
            await _error(refusal.status_code, _NEXT_STEPS[refusal.status_code])(scope, receive, send)
        else:
            await shared(scope, receive, send)

    return app


def _authenticated(transport: ASGIApp, verifier: Verifier, address: Address) -> ASGIApp:
    # Tunnels hold a stream back until it closes, and Athena has nothing to send on one.
    no_stream = _error(405, "Athena has no event stream. Send requests by POST.", Allow="POST, DELETE")

    async def without_streams(scope: Scope, receive: Receive, send: Send) -> None:
        await (transport if scope["method"] in ("POST", "DELETE") else no_stream)(scope, receive, send)

    def too_many(_: HTTPConnection, error: Exception) -> Response:
        return _error(429, str(error), **{"Retry-After": "1"})

    required = RequireAuthMiddleware(without_streams, [], build_resource_metadata_url(AnyHttpUrl(address.resource)))
    return AuthenticationMiddleware(required, BearerAuthBackend(verifier), on_error=too_many)


def _authorization_server(store: Store, seal: Seal, address: Address, tool_set: str) -> ASGIApp:
    page = consent.Consent(store, seal, address, tool_set)
    provider = Provider(store, address, Clients(seal, address), page)
    # Parsed this way, the issuer gains no trailing slash. Clients compare it letter for letter.
    issuer = AuthSettings.model_validate({"issuer_url": address.base, "resource_server_url": None}).issuer_url
    (metadata,) = create_protected_resource_routes(AnyHttpUrl(address.resource), [issuer], resource_name="Athena")
    routes = [
        metadata,
        Route(metadata.path.removesuffix("/mcp"), metadata.endpoint),  # Where older clients look.
        Route(consent.PATH, page.handle, methods=["GET", "POST"]),
        Route(TOKEN_PATH, provider.handle_token_request, methods=["POST"]),
        # POST is optional here, and the SDK logs a traceback for each malformed form.
        Route(AUTHORIZATION_PATH, _error(405, "Open this address with GET.", Allow="GET"), methods=["POST"]),
        *create_auth_routes(
            provider,
            issuer,
            client_registration_options=ClientRegistrationOptions(enabled=True),
            revocation_options=RevocationOptions(enabled=True),
        ),
    ]
    return RequestBodyLimitMiddleware(Starlette(routes=routes), _MOST_ANONYMOUS_BYTES)


def _error(status: int, message: str, **headers: str) -> Response:
    return JSONResponse({"error": message}, status, headers)
