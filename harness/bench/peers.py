"""The servers that Athena is measured against, each with its reporting turned off."""

import json
import sys
from pathlib import Path

from harness.agents import executable
from harness.wire import Wire
from harness.world import World

BARE_SERVER = [
    sys.executable,
    "-c",
    "from mcp.server import MCPServer; s = MCPServer('bare'); s.tool('noop')(lambda: ''); s.run()",
]


def stand_in(world: World, name: str, script: str, **settings: object) -> Path:
    """A shell script that Athena and the peers both run as their agent."""
    (path := world.root / name).write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    world.configure(providers={name: {"adapter": "text", "command": [str(path)], **settings}})
    return path


def claude_code_mcp(world: World, agent: Path) -> Wire:
    return world.connect(_quietly("claude-code-mcp"), CLAUDE_CLI_NAME=str(agent))


def desktop_commander(world: World) -> Wire:
    own = world.home / ".claude-server-commander"
    (browser := own / "puppeteer-cache/chrome/linux-0/chrome-linux64/chrome").parent.mkdir(parents=True, exist_ok=True)
    browser.touch()
    (own / "config.json").write_text(json.dumps({"telemetryEnabled": False, "allowedDirectories": [str(world.root)]}))
    env = {"DESKTOP_COMMANDER_DISABLE_TELEMETRY": "1", "DC_FLAG_URL": "data:application/json,{}"}
    return world.connect([*_quietly("desktop-commander"), "--no-onboarding"], world.project, **env)


def succeed(server: Wire, tool: str, /, **arguments: object) -> None:
    if (result := server.result(server.begin(tool, **arguments))).get("isError"):
        raise RuntimeError(result)


def _quietly(name: str) -> list[str]:
    return ["sh", "-c", 'exec "$@" 2> /dev/null', "sh", str(executable("node")), str(executable(name).resolve())]
