"""The configuration's page: edit, preview, apply."""

from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import Response

from athena.dashboard.config_file import ConfigFile, Edit
from athena.dashboard.diff import coloured
from athena.dashboard.render import fragment, page, router_of
from athena.model.errors import UsageError

_MAX_FORM_BYTES = 4 * 1024 * 1024


async def editor(request: Request) -> Response:
    return await page(request, "configuration", file=ConfigFile())


async def preview(request: Request) -> Response:
    _, edit = await _edited(request)
    return fragment(request, "preview", lines=coloured(edit.diff), dropped=edit.dropped)


async def apply(request: Request) -> Response:
    file, edit = await _edited(request)
    await router_of(request).store.write(file.apply, edit)
    return fragment(request, "editor", file=ConfigFile(), applied=True)


async def _edited(request: Request) -> tuple[ConfigFile, Edit]:
    body = bytearray()
    async for piece in request.stream():
        if len(body := body + piece) > _MAX_FORM_BYTES:
            raise UsageError("The text is too long for a configuration. Shorten it.")
    form = dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
    if not {"text", "version"} <= form.keys():
        raise UsageError("The form needs both text and version. Reload the page, then try again.")
    file = ConfigFile()
    return file, file.edit(form["text"], form["version"])
