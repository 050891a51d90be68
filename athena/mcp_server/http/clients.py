"""Dynamic registration. A client's id is its sealed registration, so registering stores nothing."""

import json
import re
import secrets

from mcp.server.auth.provider import RegistrationError
from mcp.shared.auth import OAuthClientInformationFull
from pydantic import AnyUrl

from athena.mcp_server.http.address import LOOPBACK, Address, is_confidential, origin_of
from athena.mcp_server.http.seal import Seal

_CALLBACKS = {
    "https://chatgpt.com": r"/connector/oauth/[\w-]+|/connector_platform_oauth_redirect",
    "https://claude.ai": "/api/mcp/auth_callback",
    "https://claude.com": "/api/mcp/auth_callback",
}
_METHODS = ("none", "client_secret_post", "client_secret_basic")
_LONGEST_NAME = 60
_LONGEST_ID = 2000


class Client(OAuthClientInformationFull):
    def validate_scope(self, requested_scope: str | None) -> list[str] | None:
        """A grant covers all of a server's tools, whatever a client calls that."""
        return requested_scope.split() if requested_scope else None

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        """A program on the user's machine listens on whichever port is free (RFC 8252, section 7.3)."""
        local = [_without_port(uri) for uri in self.redirect_uris or () if uri.host in LOOPBACK]
        if redirect_uri and _without_port(redirect_uri) in local:
            return redirect_uri
        return super().validate_redirect_uri(redirect_uri)


class Clients:
    def __init__(self, seal: Seal, address: Address) -> None:
        self._seal, self._address = seal, address

    def register(self, client: OAuthClientInformationFull) -> None:
        """Changes the registration in place, since that is what the SDK sends back."""
        uris = [str(uri) for uri in client.redirect_uris or () if self._may_receive_codes(uri)]
        if not uris:
            raise RegistrationError(
                "invalid_redirect_uri",
                "Only ChatGPT, Claude and loopback addresses may receive codes. "
                "For another web client, add its origin to BRIDGE_ALLOWED_ORIGINS and restart Athena.",
            )
        name = "".join(filter(str.isprintable, client.client_name or ""))[:_LONGEST_NAME].strip() or "Unnamed client"
        fields = [secrets.token_urlsafe(6), _METHODS.index(client.token_endpoint_auth_method or "none"), name, *uris]
        client.client_id = self._seal.wrap("client", json.dumps(fields, separators=(",", ":")))
        if len(client.client_id) > _LONGEST_ID:
            raise RegistrationError("invalid_client_metadata", "The redirect URIs are too long. Register fewer.")
        client.redirect_uris = list(map(AnyUrl, uris))
        client.client_secret = client.client_secret and self._seal.sign("secret", client.client_id)

    def find(self, client_id: str) -> Client | None:
        if (text := self._seal.unwrap("client", client_id)) is None:
            return None
        _, method, name, *uris = json.loads(text)
        return Client(
            client_id=client_id,
            client_secret=None if _METHODS[method] == "none" else self._seal.sign("secret", client_id),
            token_endpoint_auth_method=_METHODS[method],
            client_name=name,
            redirect_uris=[uri for uri in map(AnyUrl, uris) if self._may_receive_codes(uri)],
        )

    def _may_receive_codes(self, uri: AnyUrl) -> bool:
        if uri.username or uri.password or uri.fragment is not None or not is_confidential(uri):
            return False
        if path := _CALLBACKS.get(origin_of(uri)):
            return not uri.query and re.fullmatch(path, uri.path or "") is not None
        return uri.host in LOOPBACK or origin_of(uri) in self._address.allowed_origins


def _without_port(uri: AnyUrl) -> tuple[str | None, ...]:
    return uri.scheme, uri.username, uri.password, uri.host, uri.path or "/", uri.query, uri.fragment
