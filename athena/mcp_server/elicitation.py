"""Puts approvals to a person through their client, in both protocol eras."""

import secrets
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import anyio
import mcp_types as types
from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from athena.model.errors import AthenaError

if TYPE_CHECKING:
    from athena.registry.store import Store

# A client that accepts forms by itself leaves the box unticked, and so approves nothing.
_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Approve", "description": "Allow exactly this, once"}},
    "required": ["approve"],
}
_CAN_SHOW_FORMS = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)
_MOST_REMEMBERED = 1000


class InputRequiredError(Exception):
    """From 2026-07-28 on, a server asks by ending the call, and the client repeats it with the answer."""

    def __init__(self, result: types.InputRequiredResult) -> None:
        self.result = result


class Elicitation:
    def __init__(self) -> None:
        self._tokens: dict[str, str | None] = {}
        """For each approval that was put to a person, the token that an answer must bring, until it is used."""

    async def ask(self, store: "Store", context: ServerRequestContext[Any], approval_id: str, timeout_s: float) -> bool:
        from athena.router import approval

        if approval_id in self._tokens or not context.session.check_client_capability(_CAN_SHOW_FORMS):
            return False
        if (asked := await approval.find(store, approval_id)).status != "pending":
            return False
        self._tokens[approval_id] = token = f"{approval_id}.{secrets.token_urlsafe(16)}"
        if len(self._tokens) > _MOST_REMEMBERED:
            del self._tokens[next(iter(self._tokens))]
        message = f"Athena needs your approval.\n\n{asked.description}"
        if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            form = types.ElicitRequest(params=types.ElicitRequestFormParams(message=message, requested_schema=_FORM))
            raise InputRequiredError(types.InputRequiredResult(input_requests={"approval": form}, request_state=token))
        with suppress(MCPError), anyio.move_on_after(timeout_s):
            reply = await context.session.elicit_form(message, _FORM, context.request_id)
            return await _take(store, approval_id, reply)
        return False

    async def take_answer(self, store: "Store", call: types.CallToolRequestParams) -> str | None:
        """If the call brings an answer, record it, and return the subject of its approval."""
        from athena.router import approval

        if call.request_state is None:
            return None
        approval_id = call.request_state.partition(".")[0]
        if not secrets.compare_digest((self._tokens.get(approval_id) or "-").encode(), call.request_state.encode()):
            raise AthenaError("This answer was already used, or is not for a question that this server asked.")
        self._tokens[approval_id] = None
        if isinstance(reply := (call.input_responses or {}).get("approval"), types.ElicitResult):
            await _take(store, approval_id, reply)
        return (await approval.find(store, approval_id)).subject


async def _take(store: "Store", approval_id: str, reply: types.ElicitResult) -> bool:
    from athena.router import approval

    choice = False if reply.action == "decline" else (reply.content or {}).get("approve")
    # "cancel" is what a headless client says by itself, so it leaves the approval pending.
    if reply.action == "cancel" or not isinstance(choice, bool):
        return False
    with suppress(AthenaError):  # It expired or was answered elsewhere, which the result will show.
        await approval.answer(store, approval_id, approved=choice, via="elicitation")
    return True
