"""The manual agrees with the code."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import click
import pytest

from aegis import PROFILES
from athena.cli.main import athena
from athena.config import Config
from athena.model.execution import Failure, State
from athena.model.request import Request

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("contexto/*.md")]


def blocks(language, *pages):
    return [
        block for page in pages or PAGES for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in titles]


def test_example_configurations_are_valid_and_one_has_every_key():
    for block in blocks("toml"):
        Config.parse(tomllib.loads(block))
    (whole,) = map(tomllib.loads, blocks("toml", ROOT / "docs/configuration.md"))
    config = Config.parse(whole)
    assert set(Config.model_fields) - set(whole) == {"bridge", "cluster"}
    sections = [*config.providers.values(), *(getattr(config, name) for name in whole.keys() - {"providers", "combos"})]
    assert [section for section in sections if section.model_fields_set != set(type(section).model_fields)] == []


def test_example_commands_parse():
    lines = [line for block in blocks("sh") for line in block.replace("\\\n", "").splitlines()]
    examples = [shlex.split(re.split(r" [<>#|]", line)[0])[1:] for line in lines if re.match(r"(\S*/)?athena ", line)]
    assert examples
    for words in examples:
        command, context = athena, click.Context(athena)
        while isinstance(command, click.Group):
            command, words = command.get_command(context, words[0]), words[1:]
        command.make_context("athena", words)


def test_the_references_name_every_tool_argument_state_and_command(world):
    text = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    names = {*State, *Failure, *PROFILES}
    for tool in world.server("--tools", "all", BRIDGE_ALLOW_SHELL="true").ask("tools/list")["tools"]:
        names |= {tool["name"], *tool["inputSchema"].get("properties", ())}
    assert [name for name in names if f"`{name}`" not in text] == []
    commands = athena.list_commands(click.Context(athena))
    assert [name for name in commands if f"`athena {name}" not in (ROOT / "docs/cli.md").read_text()] == []


def test_the_example_result_has_the_shape_of_a_real_one(world):
    request, example = map(json.loads, blocks("json", ROOT / "docs/tools.md"))
    Request.parse(request)
    world.agent("agent", "Path('cart.py').touch(); print('Done.')")
    result = world.server().call("run_combo", **world.work("agent", verification={"files": ["cart.py"]}))
    assert result.keys() | {"usage", "sandbox"} == example.keys()


def test_the_example_adapter_works_as_one_file(world):
    (adapters := world.root / "adapters").mkdir()
    (adapters / "robot.py").write_text(blocks("python", ROOT / "docs/providers.md")[0])
    (robot := world.root / "bin" / "robot").write_text(
        '#!/bin/sh\necho "{\\"type\\": \\"done\\", \\"text\\": \\"$3\\"}"'
    )
    robot.chmod(0o755)
    boot = f"import athena.providers as p, athena.cli.serve as s; p.__path__.append({str(adapters)!r}); s.serve()"
    assert (
        world.connect(["python", "-c", boot]).call("ask_provider", provider_id="robot", prompt="Hi")["output"] == "read"
    )
