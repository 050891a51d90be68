"""The athena-mcp command."""

import gc
import sys
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from athena.mcp_server.core import ToolSet


@click.command()
@click.option(
    "--tools", type=click.Choice(["agents", "bridge", "all"]), default="agents", help="The set of tools to serve."
)
@click.option("--transport", type=click.Choice(["stdio", "http"]), default="stdio", help="How clients connect.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="PORT", help="For HTTP, on loopback.  [default: 8787]")
@click.option("--public-url", metavar="URL", help="For HTTP: the https address of a tunnel to the port.")
@click.version_option(package_name="athena-mcp")
def serve(tools: "ToolSet", transport: str, port: int | None, public_url: str | None) -> None:
    """Serve Athena's tools to an MCP client."""
    if transport == "http":
        _over_http(tools, port, public_url)
    elif port is None and public_url is None:
        _over_stdio(tools)
    else:
        raise click.UsageError("--port and --public-url are for HTTP. Add --transport http.")


def _over_http(tools: "ToolSet", port: int | None, public_url: str | None) -> None:
    from athena.mcp_server.http.listener import serve_http
    from athena.model.errors import AthenaError, UsageError, one_line

    if _configuration_is_broken():
        sys.exit(2)
    try:
        serve_http(tools, port, public_url)
    except* (AthenaError, OSError) as errors:
        click.echo(f"athena-mcp: {one_line(errors)}", err=True)
        sys.exit(2 if errors.subgroup(UsageError) else 1)


def _over_stdio(tools: "ToolSet") -> None:
    gc.disable()  # Importing makes many objects and no garbage.
    import anyio

    from athena.mcp_server.stdio import serve_stdio
    from athena.model.errors import UsageError

    gc.freeze()
    gc.enable()
    # A desktop client shows its user a tool's error, but not why a server failed to start. So it starts anyway.
    broken = _configuration_is_broken()
    if broken and tools != "agents":  # Without its settings, the bridge would not know where it may work.
        sys.exit(2)
    try:
        anyio.run(serve_stdio, tools)
    except UsageError as error:
        click.echo(f"athena-mcp: {error}", err=True)
        sys.exit(2)
    sys.exit(2 if broken else 0)


def _configuration_is_broken() -> bool:
    from athena.config import load_config
    from athena.model.errors import UsageError
    from athena.providers.catalog import all_providers

    try:
        all_providers(load_config())
    except UsageError as error:
        click.echo(f"athena-mcp: {error}", err=True)
        return True
    return False
