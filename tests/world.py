"""The harness's World, with what only tests need."""

import json

from mcp import Client, StdioServerParameters

from harness import world
from harness.world import BIN, until

__all__ = ["BIN", "World", "until"]


class World(world.World):
    def client(self, *arguments, **options):
        """The SDK's client, to be entered with `async with`."""
        server = StdioServerParameters(command=str(BIN / "athena-mcp"), args=list(arguments), env=self.env, cwd="/")
        return Client(server, **options)

    def cli_json(self, *arguments):
        done = self.cli(*arguments, "--json")
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def stored(self):
        """Every byte in the state folder, but for the checkpoints, which hold the user's own files."""
        files = (path for path in self.state.rglob("*") if path.is_file() and "checkpoints" not in path.parts)
        return b"".join(path.read_bytes() for path in files)
