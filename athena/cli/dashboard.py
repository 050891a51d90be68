"""athena dashboard."""

import signal
import sys
from contextlib import suppress

import click

from athena.dashboard import Dashboard


@click.command("dashboard")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1.  [default: a free one]")
def dashboard(port: int) -> None:
    """See and steer the agents in a browser. Prints a link that logs one browser in."""

    def offer(link: str) -> None:
        # In a file or a pipe, an unused link would lie where an agent might read it.
        if sys.stdout.isatty():
            click.echo(f"A browser logged in. For another, open {link}")

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Dashboard(port, on_login=offer) as running:
        click.echo(f"Open {running.link}")
        click.echo("The link works once. Ctrl-C stops the dashboard, and leaves the agents running.", err=True)
        running.wait()
