"""athena demo: three scripted agents go through the real router, on a scratch project with a scratch state folder."""

import json
import os
import shlex
import sys
import tempfile
from pathlib import Path

import click

from athena.cli import demo_agent
from athena.cli.render import exit_code, print_execution
from athena.cli.session import with_router
from athena.cli.terminal import json_option
from athena.model.request import Request, Verification
from athena.model.text import visible
from athena.router.pages import read_page
from athena.router.router import Router

_PROJECT = {
    "cart.py": "def total(prices, discount):\n    return sum(prices) + discount\n",
    "test_cart.py": (
        "import unittest\n\nfrom cart import total\n\n\nclass CartTest(unittest.TestCase):\n"
        "    def test_discount_lowers_the_total(self):\n        self.assertEqual(total([10, 5], 3), 12)\n"
    ),
}
_INTRODUCTION = """\
A scratch project has a failing test. Three scripted agents (no model, no account) are asked in turn to fix it.
The router, Aegis and the verifier are the real ones.
"""


@click.command("demo")
@json_option
def demo(as_json: bool) -> None:
    """Watch a failover and a caught lie. Needs no agent or account, and leaves nothing behind."""
    with tempfile.TemporaryDirectory(prefix="athena-demo-") as scratch:
        project, config = Path(scratch, "shop"), Path(scratch, "config.toml")
        project.mkdir()
        for name, content in _PROJECT.items():
            (project / name).write_text(content)
        config.write_text("".join(map(_provider, demo_agent.ROLES)), "utf-8")
        os.environ.update(ATHENA_CONFIG=str(config), ATHENA_STATE_DIR=str(Path(scratch, "state")))
        _play(project, as_json)


def _provider(role: str) -> str:
    command = json.dumps([sys.executable, "-I", demo_agent.__file__, role], ensure_ascii=False)
    return f'[providers.{role}]\nadapter = "claude"\nauth = "login"\ncommand = {command}\nenv.CLAUDE_CONFIG_DIR = "/"\n'


@with_router
async def _play(router: Router, /, project: Path, as_json: bool) -> int:
    request = Request(
        prompt="Make the cart's test pass.",
        profile="code_agent",
        working_directory=str(project),
        attempts=tuple(demo_agent.ROLES),
        verification=Verification(commands=(shlex.join([sys.executable, "-m", "unittest"]),), max_repairs=0),
    )
    if not as_json:
        click.echo(_INTRODUCTION)
    started, _ = await router.start(request, origin="person")
    execution = await router.wait(started.execution_id, 120)
    if not as_json:
        click.echo(visible((await read_page(router, execution.execution_id, "diff")).text))
    print_execution(execution, as_json=as_json)
    return exit_code(execution)
