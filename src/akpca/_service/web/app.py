"""Putting the routes together, and turning each kind of error into its status."""

import re
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from akpca import __version__, report
from akpca._base.notes import InputError, as_key
from akpca._base.words import printable
from akpca._service.records import TooLargeError
from akpca._service.site import Site
from akpca._service.store.database import StoreError
from akpca._service.web import answering, reading, receiving
from akpca._service.web.guard import OPEN_PATH, Guard, problem
from akpca._service.web.metrics import SiteMetrics
from akpca._service.web.views import Done, Problem

_PAGE, _REPORT = Path(__file__).with_name("page"), Path(report.__file__).parent
_FOLDERS = {"/page": _PAGE, "/scripts": _REPORT / "_scripts", "/styles": _REPORT / "_templates"}
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_PROBLEMS = {
    400: "The body cannot be read",
    401: "The token is missing or wrong",
    403: "A write from another origin",
    404: "No such asset or event",
    413: "Past a limit",
    422: "The input cannot be used",
    503: "Nothing was stored: send it again later",
}
_ROWS = re.compile(r"/api/assets/(.*)/rows", re.DOTALL)
_SHOWN_MISTAKES = 3
_RETRY_SECONDS = "5"


def make_app(site: Site, token: str) -> ASGIApp:
    problems: Any = {
        code: {"model": Problem, "description": why} for code, why in _PROBLEMS.items()
    }
    app = FastAPI(title="akpca", version=__version__, docs_url=None, redoc_url=None)
    app.state.site, metrics = site, SiteMetrics(site)
    for module in receiving, reading, answering:
        app.include_router(module.router, prefix="/api", responses=problems)

    @app.get(OPEN_PATH, responses={503: problems[503]}, openapi_extra={"security": []})
    async def health() -> Done:
        """Whether rows can be stored. It needs no token."""
        if site.store.trouble:
            raise StoreError("Rows cannot be stored.")
        return Done(effect="Rows can be stored.")

    @app.get(
        "/metrics",
        response_class=PlainTextResponse,
        responses={401: {"description": _PROBLEMS[401]}},
    )
    def prometheus() -> Response:
        return Response(metrics.render(), media_type="text/plain; version=0.0.4")

    for path, file in _list_page_files():
        app.add_route(path, _serve_file(file), include_in_schema=False)
    for kind, explain in _ERRORS.items():
        app.add_exception_handler(kind, explain)
    app.add_middleware(GZipMiddleware, minimum_size=4000, compresslevel=1)
    app.openapi = _with_token(app.openapi)  # type: ignore[method-assign]
    return Guard(_with_short_way(app, site), token, site.settings)


def _list_page_files() -> Iterator[tuple[str, Path]]:
    yield "/", _PAGE / "index.html"
    for prefix, folder in _FOLDERS.items():
        for file in folder.iterdir():
            if file.suffix in (".js", ".css"):
                yield f"{prefix}/{file.name}", file


def _serve_file(file: Path) -> Callable[[Request], Awaitable[Response]]:
    """From memory: on a busy service, each hand-over to a thread that reads it would wait."""
    content = file.read_bytes()

    async def serve(_: Request) -> Response:
        return Response(content, media_type=_MEDIA_TYPES[file.suffix])

    return serve


def _with_short_way(app: ASGIApp, site: Site) -> ASGIApp:
    """For rows. The framework's own work on a request is more than all of ours."""

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        match = _ROWS.fullmatch(scope["path"])
        if not match or scope["method"] != "POST":
            return await app(scope, receive, send)
        request = Request(scope, receive)
        try:
            accepted = await receiving.take_rows(site, match[1], request)
            response = Response(accepted.model_dump_json(), media_type="application/json")
        except tuple(_ERRORS) as error:
            explain = next(_ERRORS[kind] for kind in _ERRORS if isinstance(error, kind))
            response = await explain(request, error)
        return await response(scope, receive, send)

    return route


def _with_token(describe: Callable[[], dict[str, Any]]) -> Callable[[], dict[str, Any]]:
    """The guard checks it, outside the routes."""

    def describe_with_token() -> dict[str, Any]:
        schema = describe()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return schema | {"security": [{"token": []}]}

    return describe_with_token


async def _explain_input(_: Request, error: Any) -> Response:
    return problem(413 if isinstance(error, TooLargeError) else 422, error.note.worded(as_key))


async def _explain_mistakes(_: Request, error: Any) -> Response:
    mistakes = error.errors()[:_SHOWN_MISTAKES]
    parts = (f"{'.'.join(map(str, each['loc']))[:100]}: {each['msg']}." for each in mistakes)
    return problem(422, printable(" ".join(parts)))


async def _explain_store(_: Request, error: Any) -> Response:
    return problem(503, str(error), {"Retry-After": _RETRY_SECONDS})


async def _explain_hang_up(_: Request, error: Any) -> Response:
    return problem(400, "The body was cut off.")


async def _explain_refusal(_: Request, error: Any) -> Response:
    return problem(error.status_code, error.detail, error.headers)


_ERRORS: dict[type[Exception], Callable[[Request, Any], Awaitable[Response]]] = {
    HTTPException: _explain_refusal,
    InputError: _explain_input,
    RequestValidationError: _explain_mistakes,
    StoreError: _explain_store,
    ClientDisconnect: _explain_hang_up,
}
