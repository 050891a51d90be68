"""Serves tools to an MCP client, in either protocol era."""

import logging
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import mcp_types as types
from mcp.server import Server
from mcp.server.context import ServerRequestContext

from athena.config import load_config_or_defaults
from athena.mcp_server.elicitation import Elicitation, InputRequiredError
from athena.mcp_server.instructions import roster
from athena.mcp_server.schema import coerce
from athena.mcp_server.tool import Call, Result, Tool
from athena.model.errors import AthenaError, one_line
from athena.model.input import unknown
from athena.model.replies import as_json

if TYPE_CHECKING:
    from athena.router.router import Router

_logger = logging.getLogger(__name__)


def make_server(
    tools: Sequence[Tool], router: Callable[[], "Router"], instructions: str, why_off: Callable[[str], str | None]
) -> Server[Any]:
    by_name, elicitation = {tool.name: tool for tool in tools}, Elicitation()

    async def list_tools(_: ServerRequestContext[Any], __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listed(tool) for tool in tools])

    async def call_tool(
        context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        try:
            if (tool := by_name.get(call.name)) is None:
                raise AthenaError(why_off(call.name) or unknown("tool", call.name, by_name))
            arguments = tool.arguments.parse(coerce(call.arguments or {}, tool.schema))
            request = Call(router(), context, elicitation)
            request.resumes = await elicitation.take_answer(request.router.store, call)
            result = await tool.handle(request, arguments)
        except InputRequiredError as question:
            return question.result
        except Exception as error:
            if not isinstance(error, AthenaError | OSError):
                _logger.exception("%s failed", call.name)
            result = Result({"error": load_config_or_defaults().redactor.text(one_line(error))[:2000]}, is_error=True)
        if result.content is not None:
            return types.CallToolResult(content=result.content)
        # Clients show the model one form or the other, so each carries the whole answer.
        text = types.TextContent(text=as_json(result.reply))
        return types.CallToolResult(content=[text], structured_content=result.reply, is_error=result.is_error)

    return Server(
        "athena",
        version=version("athena-mcp"),
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _listed(tool: Tool) -> types.Tool:
    # Not every client passes the server's instructions on, and the providers may have changed since.
    description = f"{tool.description} {roster()}" if tool.name == "run_combo" else tool.description
    return types.Tool(name=tool.name, description=description, input_schema=tool.schema, annotations=tool.annotations)
