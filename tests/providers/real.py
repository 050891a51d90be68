"""Puts a real agent CLI, talking to a mock model, into a World."""

import json

from harness.agents import mocked_agent


def add(world, name, model, *, without=(), env=None, **settings):
    """`without` names variables to leave out of its environment, and `env` adds to it."""
    agent = mocked_agent(name, world.home, model.url)
    kept = {variable: value for variable, value in agent.env.items() if variable not in without}
    basics = {"command": list(agent.command), "model": agent.model, "env": kept | (env or {})}
    world.configure(providers={name: basics | settings})


def put(path, content):
    """Add to one of a CLI's own files: a dict to its JSON, or text to its end."""
    path.parent.mkdir(parents=True, exist_ok=True)
    before = path.read_text() if path.exists() else ""
    path.write_text(json.dumps(json.loads(before or "{}") | content) if isinstance(content, dict) else before + content)


def finish(server, tool="run_combo", **arguments):
    """The ended execution, however long a loaded machine takes over it."""
    result = server.call(tool, **arguments)
    while result["state"] in ("queued", "running", "verifying"):
        result = server.call("get_execution", execution_id=result["execution_id"])
    return result
