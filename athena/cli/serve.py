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
@click.option("--transport", type=click.Choice(["stdio"]), default="stdio", help="How clients connect.")
@click.version_option(package_name="athena-mcp")
def serve(tools: "ToolSet", transport: str) -> None:
    """Serve Athena's tools to an MCP client."""
    gc.disable()  # Importing makes many objects and no garbage.
    import anyio

    from athena.mcp_server.stdio import serve_stdio

    gc.freeze()
    gc.enable()
    # A desktop client shows its user a tool's error, but not why a server failed to start. So it starts anyway.
    broken = _configuration_is_broken()
    anyio.run(serve_stdio, tools)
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
