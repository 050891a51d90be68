"""A bare MCP client over stdio, for what the SDK's client hides: the server's process, its pipes, and exact timing."""

import itertools
import json
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

Message = dict[str, Any]


class Wire:
    def __init__(self, argv: Sequence[str], env: Mapping[str, str], cwd: Path, revision: str = "2025-06-18") -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(argv, env=env, cwd=cwd, stdin=pipe, stdout=pipe, start_new_session=True)
        assert self.process.stdin
        assert self.process.stdout
        self.stdin, self.stdout = self.process.stdin, self.process.stdout
        self.last_bytes = 0
        self._ids = itertools.count(1)
        self._early: dict[int, Message] = {}
        client = {"name": "wire", "version": "1"}
        self.hello = self.ask("initialize", protocolVersion=revision, capabilities={}, clientInfo=client)
        self.notify("notifications/initialized")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(BrokenPipeError):
            self.stdin.close()
        try:
            self.process.wait(10)
        finally:
            self.process.kill()
            self.process.wait()
            self.stdout.close()

    def call(self, tool: str, /, **arguments: Any) -> Message:
        """A tool's structured result."""
        reply: Message = self.result(self.begin(tool, **arguments))["structuredContent"]
        return reply

    def begin(self, tool: str, /, **arguments: Any) -> int:
        return self.send("tools/call", name=tool, arguments=arguments)

    def ask(self, method: str, /, **params: Any) -> Message:
        return self.result(self.send(method, **params))

    def send(self, method: str, /, **params: Any) -> int:
        self._write({"id": (number := next(self._ids)), "method": method, "params": params})
        return number

    def notify(self, method: str, /, **params: Any) -> None:
        self._write({"method": method, "params": params})

    def has_answered(self, number: int) -> bool:
        """Whether its reply was among those read while waiting for others."""
        return number in self._early

    def result(self, number: int) -> Message:
        while number not in self._early:
            if not (line := self.stdout.readline()):
                raise ConnectionError("The server closed its output.")
            self.last_bytes = len(line)
            if "id" in (message := json.loads(line)):
                self._early[message["id"]] = message
        if "error" in (message := self._early.pop(number)):
            raise RuntimeError(message["error"])
        result: Message = message["result"]
        return result

    def _write(self, message: Message) -> None:
        self.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.stdin.flush()
