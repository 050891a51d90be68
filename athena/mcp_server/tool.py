"""What a tool is, and what its handler is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext

from athena.config import load_config_or_defaults
from athena.mcp_server.elicitation import Elicitation
from athena.mcp_server.schema import Schema, flat_schema
from athena.model.input import Arguments
from athena.model.replies import Reply

if TYPE_CHECKING:
    from athena.router.router import Router
    from athena.tasks.desk import Desk

_HEARTBEAT_S = 5


class Result(NamedTuple):
    reply: Reply
    is_error: bool = False
    content: list[types.ContentBlock] | None = None
    """In place of the reply, for what is sent once and is not JSON: a file."""


class Call:
    """One request."""

    def __init__(self, router: "Router", context: ServerRequestContext[Any], elicitation: Elicitation) -> None:
        self.router = router
        self.context = context
        self.began = anyio.current_time()
        self.resumes: str | None = None
        """If this repeats a call in order to bring a person's answer: the subject of the approval."""
        self._elicitation = elicitation
        self._told = 0, "", 0.0

    @property
    def desk(self) -> "Desk":
        if settings := load_config_or_defaults().cluster:
            from athena.cluster.desk import ClusterDesk

            return ClusterDesk(self.router, settings)
        from athena.tasks.desk import Desk

        return Desk(self.router)

    def left_of(self, wait_s: float) -> float:
        return max(0, self.began + wait_s - anyio.current_time())

    async def progress(self, *parts: str | None) -> None:
        count, told, told_at = self._told
        news = " ".join(filter(None, parts))
        if news != told or anyio.current_time() > told_at + _HEARTBEAT_S:
            self._told = count + 1, news, anyio.current_time()
            await self.context.session.report_progress(count + 1, message=news)

    async def ask_person(self, approval_id: str) -> bool:
        """Put an approval to the client's user, once, if the client can. True if they answered."""
        return await self._elicitation.ask(self.router.store, self.context, approval_id, self.left_of(45))


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[Arguments]
    handle: Callable[[Call, Any], Awaitable[Result]]
    annotations: types.ToolAnnotations

    @cached_property
    def schema(self) -> Schema:
        return flat_schema(self.arguments)


READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
STARTS_AGENTS = types.ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=True)
STOPS = types.ToolAnnotations(read_only_hint=False, destructive_hint=True, idempotent_hint=True, open_world_hint=False)
