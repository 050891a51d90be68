"""The options that describe work, shared by `athena run` and `athena task submit`."""

import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import click

from athena.model.errors import UsageError
from athena.model.request import MAX_PROMPT_BYTES, Verification

_F = TypeVar("_F", bound=Callable[..., Any])

# Each is stored under the name of the tools' argument that it stands for.
_OPTIONS = (
    click.argument("prompt"),
    click.option("-p", "--provider", "attempts", multiple=True, metavar="NAME[:MODEL]", help="Repeat for fallbacks."),
    click.option("--combo", metavar="NAME", help="A configured combo, in place of --provider."),
    click.option("--profile", metavar="NAME", default="code_agent", show_default=True, help="What the work may do."),
    click.option("-C", "--dir", "working_directory", metavar="FOLDER", help="Where to work.  [default: here]"),
    click.option("--check", "commands", multiple=True, metavar="COMMAND", help="Must exit 0. Repeatable."),
    click.option("--file", "files", multiple=True, metavar="PATH", help="Must exist. Repeatable."),
    click.option("--protect", multiple=True, metavar="GLOB", help="Must not change. Repeatable."),
    click.option("--write-set", multiple=True, metavar="GLOB", help="Nothing else may change. Repeatable."),
    click.option("--page", "pages", multiple=True, metavar="URL", help="Must load without an error. Repeatable."),
    click.option("--serve", metavar="COMMAND", help="Serves the pages."),
    click.option("--max-repairs", type=int, help="Chances to mend a failed check.  [default: 1]"),
    click.option("--review", is_flag=True, help="Add another provider's opinion."),
    click.option("--isolation", type=click.Choice(["in_place", "worktree"]), help="A worktree ends as a branch."),
    click.option("--timeout", "overall_timeout_s", type=float, metavar="SECONDS", help="For all of it."),
    click.option("--attempt-timeout", "attempt_timeout_s", type=float, metavar="SECONDS", help="For each attempt."),
    click.option("--idle-timeout", "idle_timeout_s", type=float, metavar="SECONDS", help="For a silent agent."),
    click.option("--max-cost", "max_cost_usd", type=float, metavar="USD", help="A budget for all attempts."),
    click.option("--key", "idempotency_key", help="The same key and request do the work only once."),
)


def work_options(command: _F) -> _F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def as_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """The options in the shape of a tool's arguments."""
    arguments = {name: value for name, value in options.items() if name not in Verification.model_fields}
    folder = options["working_directory"] or (None if options.get("resume") else ".")
    try:
        folder = folder and os.path.abspath(os.path.expanduser(folder))
    except FileNotFoundError:
        raise UsageError("The current folder no longer exists. Change to another, or give --dir.") from None
    return arguments | {
        "prompt": _read_prompt() if options["prompt"] == "-" else options["prompt"],
        "working_directory": folder,
        "attempts": [name for given in options["attempts"] for name in given.split(",")],
        "verification": {name: options[name] for name in Verification.model_fields},
    }


def _read_prompt() -> str:
    if len(data := sys.stdin.buffer.read(MAX_PROMPT_BYTES + 1) if sys.stdin else b"") > MAX_PROMPT_BYTES:
        raise UsageError("The prompt is over the limit of 1 MB. Put the material in a file and name that.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError("The prompt is not UTF-8 text. Save it as UTF-8.") from None
