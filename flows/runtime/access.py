"""Who may use a server that Vertiscale starts. Whoever reaches Prefect's API can start programs.

Prefect's own password covers only its API. It is not sent when a link to a report is followed, and Prefect
checks neither the origin nor the host of a request. So one check stands in front of the whole server.
"""

import base64
import hmac
import re

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

# Any port is allowed, because the near end of an SSH tunnel may have another one.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?")


def owner_only(app: ASGIApp, login: str) -> ASGIApp:
    """Applies to HTTP and to websockets. `login` has the form `name:password`."""
    expected = b"Basic " + base64.b64encode(login.encode())

    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else _refusal(Headers(scope=scope), expected)
        await (refusal or app)(scope, receive, send)

    return checked


def _refusal(headers: Headers, expected: bytes) -> Response | None:
    host = headers.get("host", "")
    # A web page can point its own host name at 127.0.0.1, and the browser then sees no foreign origin.
    if not _LOOPBACK_HOST.fullmatch(host):
        return PlainTextResponse("This server answers only as 127.0.0.1 or localhost.", 403)
    # The browser adds a password that it remembers even to another page's requests. That page may link to
    # the server, but it may not call it or show it in a frame.
    from_elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    embedded = from_elsewhere and headers.get("sec-fetch-dest") != "document"
    if embedded or headers.get("origin", f"http://{host}") != f"http://{host}":
        return PlainTextResponse("Other web pages may not use this server.", 403)
    if not hmac.compare_digest(headers.get("authorization", "").encode("latin-1"), expected):
        return PlainTextResponse(
            "Sign in with the name and password that `vertiscale serve` pointed to when it started.",
            401,
            {"WWW-Authenticate": 'Basic realm="Vertiscale", charset="UTF-8"'},
        )
    return None
