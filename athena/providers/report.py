"""What an agent has done so far, in the same words for every CLI. Adapters write it and the router reads it."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from athena.model.evidence import Ran
from athena.model.execution import Failure, Usage
from athena.process.channels import Sink
from athena.process.output import Capped
from athena.providers.resets import reset_time
from athena.redact import Redactor


@dataclass(frozen=True)
class Trouble:
    failure: Failure
    message: str
    resets_at: float | None = None


class Report:
    def __init__(self, log: Sink, redactor: Redactor) -> None:
        self.stdout = Capped(log, redactor)
        """What the agent said and did, as lines that a person can read."""
        self.stderr = Capped(log, redactor)
        self.session: str | None = None
        self.usage = Usage()
        self.commands: deque[Ran] = deque(maxlen=200)
        self.denials: deque[str] = deque(maxlen=20)
        self.tools_running = 0
        self.tools_succeeded = 0
        self.worked = False
        """It has used a tool, so leaving now would waste something."""
        self.done = False
        self.error: Trouble | None = None
        self.retry: Trouble | None = None
        """The error that the CLI is retrying, if it has not got further since."""
        self.outage_s = 0.0
        """How long that error will have lasted when the next try is made."""
        self.on_news: Callable[[], None] = lambda: None
        """Called on a retry, a failure or the final event, none of which should wait to be noticed."""
        self._outage_began = 0.0
        self._retry_count = 0
        self._redactor = redactor
        self._activity = ""
        self._answer = bytearray()
        self._saying: Capped | None = None
        self._said = b""
        """The last whole message. It is redacted only if it turns out to be the answer."""

    def says(self, text: str) -> None:
        """A whole message. The last one is the answer."""
        self.end_message()
        self._said = text.encode(errors="replace") + b"\n"
        self.stdout.write(self._said)
        self._activity, self.retry = "", None

    def says_more(self, piece: bytes) -> None:
        """A piece of a message. The message ends at `end_message`, or when anything else is reported."""
        if self._saying is None:
            self._forget_answer()
            self._saying = Capped(self._answer.extend, self._redactor)
        self._saying.write(piece)
        self.stdout.write(piece)
        self._activity = ""
        self.progresses()

    def end_message(self) -> None:
        if self._saying:
            self._saying.close()
            self._saying = None
            self.stdout.write(b"" if self._answer.endswith(b"\n") else b"\n")

    def progresses(self) -> None:
        """The model is answering, so any error that was being retried is over."""
        self.retry = None

    def uses(self, tool: str, subject: str = "") -> None:
        """A tool call begins."""
        self._activity = f"{tool}: {subject}" if subject else tool
        self.log(f"> {self._activity}")
        self._forget_answer()  # What it said on the way is not its answer.
        self.worked = True
        self.tools_running += 1
        self.progresses()

    def used(self, *, ok: bool, output: str = "", ran: Ran | None = None) -> None:
        """A tool call ends. `ran` is for shell commands."""
        self.tools_running = max(0, self.tools_running - 1)
        self.tools_succeeded += ok
        if output:
            self.log(output.rstrip())
        if ran:
            self.commands.append(ran)

    def is_denied(self, tool: str) -> None:
        """The CLI's own permissions refused a tool call."""
        self.denials.append(tool)

    def retries(self, failure: Failure, message: str, *, wait_s: float = 0, count: int | None = None) -> None:
        """A request failed, and the CLI will try again in `wait_s`. Only transient errors are worth that.

        `count` is the CLI's own number for this retry. When that starts over, an earlier request got through.
        """
        if not failure.transient:
            return self.fails(failure, message)
        if self.retry is None or (count is not None and count <= self._retry_count):
            self._outage_began = time.monotonic()
        self._retry_count = count or 0
        self.outage_s = time.monotonic() - self._outage_began + wait_s
        self.retry = Trouble(failure, self._brief(message))
        self._activity = f"retrying after {failure}: {message}"
        self.log(f"! {self._activity}")
        return self.on_news()

    def fails(self, failure: Failure, message: str, *, resets_at: float | None = None) -> None:
        """The CLI itself, never the agent's prose, reports that the run is lost. The first report stands."""
        if self.error is None:
            self.error = Trouble(failure, self._brief(message), resets_at or reset_time(message[:2000], time.time()))
            self.log(f"! {failure}: {message}")
            self.on_news()

    def finishes(self, answer: str | None = None) -> None:
        """The CLI's final event. Without `answer`, the last message is the answer."""
        self.end_message()
        if answer is not None and self._redactor.text(answer).strip() != self.answer:
            self.says(answer)
        self.done = True
        self.progresses()
        self.on_news()

    def log(self, line: str) -> None:
        self.end_message()
        self.stdout.write(line.encode(errors="replace") + b"\n")

    def close(self) -> None:
        self.end_message()
        self.stdout.close()
        self.stderr.close()

    @property
    def answer(self) -> str:
        """Redacted and capped."""
        if said := self._said:
            self._forget_answer()
            (answer := Capped(self._answer.extend, self._redactor)).write(said)
            answer.close()
        return self._answer.decode(errors="replace").strip()

    @property
    def activity(self) -> str:
        """The latest thing that it did, redacted."""
        return self._brief(self._activity or self.stdout.end.rpartition("\n")[2], 160)

    def _forget_answer(self) -> None:
        self._answer.clear()
        self._said = b""

    def _brief(self, text: str, limit: int = 400) -> str:
        return " ".join(self._redactor.text(text[:20_000]).split())[:limit]
