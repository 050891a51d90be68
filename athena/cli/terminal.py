"""Printing. What users and agents wrote stays text: it can never steer the terminal."""

import json
from collections.abc import Iterable, Sequence

import click

from athena.model.text import visible

_COLOURS = {
    **dict.fromkeys(("completed", "pass", "allow", "ready"), "green"),
    **dict.fromkeys(("failed", "fail", "deny", "timed_out", "termination_unconfirmed"), "red"),
}

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, in the shape that the tools return.")


def status(word: str) -> str:
    return click.style(word, fg=_COLOURS.get(word, "yellow"))


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for place, title in enumerate(header):
        table.add_column(title, no_wrap=place == 0, overflow="fold")
    for row in rows:
        cells = ("" if cell is None else visible(str(cell)) for cell in row)
        table.add_row(*(Text(cell, style=_COLOURS.get(cell, "")) for cell in cells))
    console = Console()
    (console if console.is_terminal else Console(width=1000)).print(table)
