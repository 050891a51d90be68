"""Printing. What users and agents wrote stays text: it can never steer the terminal."""

import json
import re
from collections.abc import Iterable, Sequence

import click

_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]|\r(?!\n)")
_COLOURS = {
    **dict.fromkeys(("completed", "pass", "allow", "ready"), "green"),
    **dict.fromkeys(("failed", "fail", "deny", "timed_out", "termination_unconfirmed"), "red"),
}

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, in the shape that the tools return.")


def plain(text: str) -> str:
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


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
        cells = ("" if cell is None else plain(str(cell)) for cell in row)
        table.add_row(*(Text(cell, style=_COLOURS.get(cell, "")) for cell in cells))
    console = Console()
    (console if console.is_terminal else Console(width=1000)).print(table)
