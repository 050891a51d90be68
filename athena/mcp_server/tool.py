"""What a tool is, and what its handler is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import mcp_types as types
from mcp.server.context import ServerRequestContext

from athena.mcp_server.schema import Schema, flat_schema
from athena.model.input import Input
from athena.model.replies import Reply

if TYPE_CHECKING:
    from athena.router.router import Router


class Result(NamedTuple):
    reply: Reply
    is_error: bool = False


@dataclass
class Call:
    router: "Router"
    context: ServerRequestContext[Any]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[Input]
    handle: Callable[[Call, Any], Awaitable[Result]]
    annotations: types.ToolAnnotations

    @cached_property
    def schema(self) -> Schema:
        return flat_schema(self.arguments)


READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
STARTS_AGENTS = types.ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=True)
STOPS = types.ToolAnnotations(read_only_hint=False, destructive_hint=True, idempotent_hint=True, open_world_hint=False)
