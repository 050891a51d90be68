"""The athena command."""

import gc
from importlib import import_module
from typing import Any

import click

from athena.model.errors import AthenaError, UsageError, one_line
from athena.model.text import visible

# The module that holds each command, and its line in the help, which thus loads none of them.
_COMMANDS = {
    "demo": ("demo", "Watch a failover and a caught lie. Needs no agent or account."),
    "run": ("run", "Hand work to agents, and wait for the verdict."),
    "list": ("executions", "List executions, newest first."),
    "show": ("executions", "Show an execution, with every decision."),
    "logs": ("executions", "Print an execution's log."),
    "diff": ("executions", "Print what an execution changed."),
    "cancel": ("executions", "Cancel an execution or task."),
    "undo": ("undo", "Take back what an execution changed."),
    "approve": ("approvals", "Approve what awaits a person, or list it."),
    "deny": ("approvals", "Refuse what awaits a person."),
    "task": ("task", "Submit and manage durable tasks."),
    "worker": ("task", "Carry out tasks in the foreground."),
    "stop": ("task", "End everything now, and pause the queue."),
    "clean": ("task", "Let expired logs, checkpoints and worktrees go now."),
    "audit": ("audit", "Print or export the audit log."),
    "stats": ("stats", "Show how each provider's work has stood up."),
    "dashboard": ("dashboard", "See and steer the agents in a browser."),
    "providers": ("providers", "List the providers, or clear a cooldown."),
    "doctor": ("doctor", "Check the setup, and say how to mend what is wrong."),
    "token": ("token", "Give and take back access over HTTP."),
    "install": ("install", "Register Athena with an MCP client."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        gc.disable()  # Importing makes many objects and no garbage.
        values = vars(import_module(f"athena.cli.{_COMMANDS[cmd_name][0]}")).values()
        gc.freeze()
        gc.enable()
        return next(value for value in values if isinstance(value, click.Command) and value.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, line) for name, (_, line) in _COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (AthenaError, OSError) as error:
            click.echo(f"athena: {visible(one_line(error))}", err=True)
            ctx.exit(2 if isinstance(error, UsageError) else 1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="athena-mcp")
def athena() -> None:
    """Hand work to agent CLIs, with failover, leases and verification."""
