"""The names under which the server answers, and the web pages that may call it."""

from contextlib import suppress
from dataclasses import dataclass

from pydantic import AnyUrl, ValidationError

from athena.model.errors import UsageError

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


@dataclass(frozen=True)
class Address:
    port: int
    public_url: str | None
    allowed_origins: tuple[str, ...]

    @property
    def base(self) -> str:
        return self.public_url or f"http://127.0.0.1:{self.port}"

    @property
    def resource(self) -> str:
        return f"{self.base}/mcp"

    @property
    def own_origins(self) -> list[str]:
        return [self.base, *(f"http://{host}:{self.port}" for host in LOOPBACK)]

    @property
    def hosts(self) -> list[str]:
        return [origin.partition("://")[2] for origin in self.own_origins]

    def is_resource(self, named: str | None) -> bool:
        """Older clients name no resource, or the bare origin. Their tokens are bound to this server all the same."""
        return not named or _origin(named, "/mcp") == self.base


def origin_of(url: AnyUrl) -> str:
    """As a browser writes it in the Origin header."""
    port = "" if url.port == {"http": 80, "https": 443}.get(url.scheme) else f":{url.port}"
    return f"{url.scheme}://{url.host}{port}"


def parse_public_url(text: str) -> str:
    origin = _origin(text, "/mcp")
    if not origin or not is_confidential(AnyUrl(origin)):
        raise UsageError(
            "--public-url must be https, with no path but /mcp, such as https://athena.example.org. "
            "Give the address that your tunnel shows."
        )
    return origin


def parse_origin(text: str) -> str:
    if not (origin := _origin(text)):
        raise UsageError(
            f'"{text[:80]}" in BRIDGE_ALLOWED_ORIGINS or allowed_origins is not an origin. '
            "Name each one in full, with no path or wildcard, such as https://app.example.org."
        )
    return origin


def is_confidential(url: AnyUrl) -> bool:
    return url.scheme == "https" or (url.scheme == "http" and url.host in LOOPBACK)


def _origin(text: str, optional_path: str = "") -> str | None:
    with suppress(ValidationError):
        url = AnyUrl(text)
        extras = url.username or url.password or url.query or url.fragment
        if url.host and "*" not in url.host and not extras and (url.path or "").rstrip("/") in ("", optional_path):
            return origin_of(url)
    return None
