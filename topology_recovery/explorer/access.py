"""Who may talk to the explorer."""

import secrets
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

LOOPBACK = ("127.0.0.1", "localhost", "::1")
SHORTEST_TOKEN = 16
MAX_BODY_BYTES = 200_000
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

Handler = Callable[[Request], Awaitable[Response]]


def _is_loopback(host: str) -> bool:
    try:
        return urlsplit(f"//{host}").hostname in LOOPBACK
    except ValueError:
        return False


def _same(given: str | None, token: str) -> bool:
    return given is not None and secrets.compare_digest(given.encode(), token.encode())


def _intercept(request: Request, token: str | None) -> Response | None:
    """The response that stops a request, if any.

    Without a token only loopback host names are served, which defeats DNS rebinding.
    """
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    if not token and not _is_loopback(host):
        return PlainTextResponse("Open the explorer at 127.0.0.1 or localhost.", 403)
    foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if origin not in (None, f"http://{host}", f"https://{host}") or (
        foreign and request.url.path != "/"
    ):
        return PlainTextResponse("Requests from other sites are refused.", 403)
    if token:
        cookie = f"explorer-{request.url.port}"  # browsers share cookies between ports
        if _same(request.query_params.get("token"), token):
            welcome = RedirectResponse("/", 303)
            welcome.set_cookie(cookie, token, httponly=True, samesite="lax")
            return welcome
        if not _same(request.cookies.get(cookie), token):
            return PlainTextResponse(
                "Open the address with ?token= that the explorer printed.", 401
            )
    length = request.headers.get("content-length", "")
    if request.method == "POST" and not (length.isdigit() and int(length) <= MAX_BODY_BYTES):
        return PlainTextResponse(f"A request may hold at most {MAX_BODY_BYTES:,} bytes.", 413)
    return None


def guard(token: str | None) -> Callable[[Request, Handler], Awaitable[Response]]:
    async def middleware(request: Request, handle: Handler) -> Response:
        response = _intercept(request, token) or await handle(request)
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return middleware
