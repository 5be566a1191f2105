"""What every request passes first: the token, its origin, and its size."""

import hashlib
import os
import secrets
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from jinja2 import Environment, PackageLoader
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from akpca._base.notes import InputError
from akpca._persistence.files import replacing
from akpca._service import limits
from akpca._service.settings import Settings

OPEN_PATH = "/healthz"
_TOKEN_BYTES = 32
_COOKIE_SECONDS = 400 * 86_400  # the longest that browsers allow
_ANSWER_BYTES = 2**17  # of a body that holds no rows: a note of any characters fits
_READS = "GET", "HEAD"
_PLACE_KEYS = "asset", "event"  # of the page's addresses, which outlast a sign-in
_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
        "frame-ancestors 'none'; base-uri 'none'; form-action 'self'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}
_RAW_HEADERS = [(name.encode(), value.encode()) for name, value in _HEADERS.items()]


def read_token(data: Path) -> str:
    if token := os.environ.get("AKPCA_TOKEN", "").strip():
        return token
    path = data / "token"
    if not path.exists():
        with replacing(path) as file:
            os.chmod(file.fileno(), 0o600)  # noqa: PTH101
            file.write(f"{secrets.token_urlsafe(_TOKEN_BYTES)}\n".encode())
    if not (token := path.read_text(encoding="utf-8").strip()):
        raise InputError(f"{path} is empty.", "Delete it, and a new token is made.")
    return token


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)


class Guard:
    def __init__(self, app: ASGIApp, token: str, settings: Settings) -> None:
        self._app, self._token, self._settings = app, token.encode(), settings
        self._public = urlsplit(settings.url or "")
        # The cookie is not the token itself. Browsers share cookies among a host's ports, so each
        # service needs a name of its own.
        self._cookie = hashlib.sha256(b"cookie " + self._token).hexdigest()
        self._cookie_name = f"akpca-{hashlib.sha256(self._cookie.encode()).hexdigest()[:6]}"
        self._templates = Environment(loader=PackageLoader(__package__, "page"), autoescape=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        most = limits.MAX_BODY_BYTES if scope["path"].endswith("/rows") else _ANSWER_BYTES
        too_large = f"The body is past the limit of {most:,} bytes. Send less at once."
        n_bytes = 0

        async def receive_within_limit() -> Message:
            nonlocal n_bytes
            message = await receive()
            n_bytes += len(message.get("body", b""))
            if n_bytes > most:
                raise HTTPException(413, too_large)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_RAW_HEADERS]
            await send(message)

        refusal = self._refuse(request)
        if refusal is None and int(request.headers.get("content-length", 0)) > most:
            refusal = problem(413, too_large)
        await (refusal or self._app)(scope, receive_within_limit, send_with_headers)

    def _refuse(self, request: Request) -> Response | None:
        path, is_read = request.scope["path"], request.method in _READS
        if path == OPEN_PATH:
            return None
        if path == "/" and is_read and "token" in request.query_params:
            return self._sign_in(request)
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        has_token = scheme.lower() == "bearer" and self._is_token(given)
        cookie = "" if has_token else request.cookies.get(self._cookie_name, "")
        if not has_token and not secrets.compare_digest(cookie.encode(), self._cookie.encode()):
            return self._ask_for_token(request, is_wrong=False)
        origin = request.headers.get("origin")
        is_trusted = self._is_own(origin, request) if origin else has_token
        if not is_read and not is_trusted:
            return problem(403, "This request comes from another site. Use the service's own page.")
        return None

    def _is_token(self, given: str) -> bool:
        return secrets.compare_digest(given.strip().encode(errors="replace"), self._token)

    def _is_own(self, origin: str, request: Request) -> bool:
        """Behind a proxy the scheme differs, and the host may too."""
        host = origin.partition("://")[2]
        return bool(host) and host in (request.headers.get("host"), self._public.netloc)

    def _sign_in(self, request: Request) -> Response:
        if not self._is_token(request.query_params["token"]):
            return self._ask_for_token(request, is_wrong=True)
        query = urlencode(_place_of(request))
        response = RedirectResponse(f"./?{query}" if query else "./", 303)
        is_secure = "https" in (request.scope["scheme"], self._public.scheme)
        # "Lax" lets a link in a message open the page.
        response.set_cookie(
            self._cookie_name, self._cookie, _COOKIE_SECONDS, secure=is_secure, httponly=True
        )
        return response

    def _ask_for_token(self, request: Request, *, is_wrong: bool) -> Response:
        headers = {"WWW-Authenticate": "Bearer"}
        if request.scope["path"] != "/":
            detail = 'The token is missing or wrong. Send it as "Authorization: Bearer TOKEN".'
            return problem(401, detail, headers)
        facts = {"site": self._settings.name, "is_wrong": is_wrong, "kept": _place_of(request)}
        return HTMLResponse(
            self._templates.get_template("sign-in.html").render(facts), 401, headers
        )


def _place_of(request: Request) -> dict[str, str]:
    return {key: request.query_params[key] for key in _PLACE_KEYS if key in request.query_params}
