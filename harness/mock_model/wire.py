"""Requests and responses, and what the protocols have in common."""

import json
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.mock_model.script import Step

Json = dict[str, Any]

INPUT_TOKENS = 100
OUTPUT_TOKENS = 10
CUT_TEXT = "This answer stops half"

_WORKING_DIRECTORY = re.compile(r"(?:working directory|working in the directory): (/[^\n]*)", re.IGNORECASE)


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: Mapping[str, str]
    """Names are in lower case."""
    body: Json

    @property
    def text(self) -> str:
        """Every string in the body, unescaped: the prompts, the tools and their results."""
        return "\n".join(strings(self.body))

    def resolve(self, path: str) -> Path:
        """Some tools refuse a relative path. Their CLIs tell the model where it is working."""
        if Path(path).is_absolute():
            return Path(path)
        if match := _WORKING_DIRECTORY.search(self.text):
            return Path(match[1].strip(), path)
        raise ScriptError(f"The request names no working directory. Give an absolute path instead of {path}.")


@dataclass(frozen=True)
class Response:
    status: int
    content_type: str
    body: str
    headers: Mapping[str, str] = field(default_factory=dict)


class ScriptError(Exception):
    """The script asks for something that this CLI cannot be told."""


def unsupported(step: Step) -> ScriptError:
    return ScriptError(f"{step} cannot be sent to this CLI.")


def strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def document(body: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(status, "application/json", json.dumps(body), headers or {})


def cut_document() -> Response:
    return Response(200, "application/json", '{"id": "', {"content-length": "1000"})


def stream(events: Iterable[Json], closing: str = "") -> Response:
    return Response(200, "text/event-stream", "".join(map(_frame, events)) + closing)


def _frame(event: Json) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
