"""The SDK's Streamable HTTP transport, set up to work through a proxy that buffers."""

from functools import partial
from typing import Any, NoReturn

import mcp_types as types
from mcp import MCPError
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import BaseModel

from athena.model.request import MAX_PROMPT_BYTES

SESSION_IDLE_S = 1800

_MOST_SESSIONS = 2000
_MOST_BYTES = 8 * MAX_PROMPT_BYTES  # JSON can take six bytes for one.
# The conformance suite asks for these whatever a server declares, and takes "Method not found" for a fault.
_EMPTY_LISTS = {
    "prompts/list": types.ListPromptsResult(prompts=[]),
    "resources/list": types.ListResourcesResult(resources=[]),
    "resources/templates/list": types.ListResourceTemplatesResult(resource_templates=[]),
}


def make_transport(server: Server[Any]) -> StreamableHTTPSessionManager:
    # No tool mirrors an argument in a header. Left to find that out, the SDK would list the tools at every call.
    server.get_tool_input_schema = lambda _: None
    for method, nothing in _EMPTY_LISTS.items():
        server.add_request_handler(method, types.PaginatedRequestParams, partial(_answer, nothing))
    server.add_request_handler("resources/read", types.ReadResourceRequestParams, _no_such_resource)
    return StreamableHTTPSessionManager(
        server,
        json_response=True,
        json_cancel_on_disconnect=True,
        session_idle_timeout=SESSION_IDLE_S,
        max_request_body_size=_MOST_BYTES,
        max_sessions=_MOST_SESSIONS,
    )


async def _answer(result: BaseModel, *_: object) -> BaseModel:
    return result


async def _no_such_resource(_: object, params: types.ReadResourceRequestParams) -> NoReturn:
    raise MCPError(types.INVALID_PARAMS, "Athena has no resources. Use its tools.", {"uri": params.uri})
