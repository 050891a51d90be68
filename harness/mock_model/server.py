"""The HTTP server: records each request and answers it with the script's next step."""

import contextlib
import json
import socketserver
import threading
from collections.abc import Callable, Sequence
from functools import partial
from http.server import BaseHTTPRequestHandler
from typing import Any, Protocol, Self

from harness.mock_model import aider, anthropic, chat, gemini, responses, wire
from harness.mock_model.script import Fault, Say, Script, Step
from harness.mock_model.wire import Request, Response, ScriptError


class _Api(Protocol):
    def side_answer(self, request: Request) -> str | None:
        """What to say to a request that is not a turn of the conversation, such as one for a title."""

    def respond(self, request: Request, step: Step) -> Response: ...


_APIS: dict[str, _Api] = {
    "/messages": anthropic,
    "/responses": responses,
    "/chat/completions": chat,
    ":streamGenerateContent": gemini,
    ":generateContent": gemini,
}


class MockModel:
    """Serves `steps` at `url`, one per turn, repeating the last.

    `requests` holds everything received, and `turns` the requests that the script answered.
    A step that the CLI cannot be sent raises ScriptError when the context ends.
    """

    def __init__(self, steps: Sequence[Step]) -> None:
        self.requests: list[Request] = []
        self.turns: list[Request] = []
        self._script = Script(steps)
        self._answer_start = 0
        self._errors: list[ScriptError] = []
        self._changed = threading.Condition()
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        self._server = _Server(("127.0.0.1", 0), partial(_Handler, self._answer))
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
        if self._errors:
            raise self._errors[0]

    def wait_for_turns(self, count: int = 1, timeout: float = 90) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: len(self.turns) >= count, timeout):
                raise TimeoutError(f"The model was asked {len(self.turns)} times in {timeout} s, not {count}.")

    def _answer(self, request: Request) -> Response | None:
        self.requests.append(request)
        api = next((api for end, api in _APIS.items() if request.path.partition("?")[0].endswith(end)), None)
        if api is None or request.method != "POST":
            return wire.document({"error": {"message": "Not found"}}, 404)
        if (text := api.side_answer(request)) is not None:
            return api.respond(request, Say(text))
        try:
            step = self._next_step(request)
            if step is not Fault.HANG:
                return api.respond(request, step)
        except ScriptError as error:
            self._errors.append(error)
            return wire.document({"error": {"message": str(error)}}, 400)
        self._closed.wait()
        return None

    def _next_step(self, request: Request) -> Step:
        with self._changed:
            self.turns.append(request)
            self._changed.notify_all()
            if not aider.is_aider(request):
                return self._script.take()
            if aider.asks_again(request):
                self._script.position = self._answer_start
            self._answer_start = self._script.position
            return aider.next_step(request, self._script)


# Not http.server's own class, which looks up the host's name when it binds.
class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, answer: Callable[[Request], Response | None], *args: Any) -> None:
        self._answer = answer
        super().__init__(*args)

    def handle(self) -> None:
        # Tests kill agents in the middle of a request.
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        if response := self._answer(self._read()):
            self._send(response)

    do_GET = do_HEAD = do_POST

    def _read(self) -> Request:
        length = int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionAbortedError
        headers = {name.lower(): value for name, value in self.headers.items()}
        return Request(self.command, self.path, headers, json.loads(body or "{}"))

    def _send(self, response: Response) -> None:
        self.send_response(response.status)
        for name, value in {"content-type": response.content_type, "connection": "close", **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body.encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Silent: `MockModel.requests` is the log."""
