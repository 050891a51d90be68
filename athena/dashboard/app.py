"""The dashboard's addresses."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from athena.dashboard import actions, configuration, executions, overview
from athena.dashboard.login import Login
from athena.dashboard.providers import ProvidersPage
from athena.dashboard.render import page, templates
from athena.model.errors import AthenaError, UsageError, one_line
from athena.router.router import Router


def build(router: Router, login: Login) -> ASGIApp:
    routes = [
        Route("/", overview.now),
        Route("/tasks", overview.task_list),
        Route("/tasks/{handle}", overview.task),
        Route("/executions", executions.history),
        Route("/executions/{id}", executions.story),
        Route("/executions/{id}/{view}", executions.text),
        Route("/executions/{id}/screenshots/{name}", executions.screenshot),
        Route("/providers", ProvidersPage().show),
        Route("/configuration", configuration.editor),
        Route("/configuration/preview", configuration.preview, methods=["POST"]),
        Route("/configuration/apply", configuration.apply, methods=["POST"]),
        Route("/{kind}/{name}/{verb}", actions.act, methods=["POST"]),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]
    app = Starlette(
        routes=[Mount(login.base, routes=routes)],
        exception_handlers=dict.fromkeys((AthenaError, OSError, HTTPException), _explain),
    )
    app.router.redirect_slashes = False
    app.state.router, app.state.templates = router, templates(login)
    return login.guard(app)


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, message = error.status_code, f"{error.detail}."
    else:
        status, message = 400 if isinstance(error, UsageError) else 409, one_line(error)
    if request.method == "POST":
        return PlainTextResponse(message, status)
    return await page(request, "error", status, message=message)
