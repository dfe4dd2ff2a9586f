"""The review's web server. It shows patients' signals and writes files, so it trusts nothing.

Every address begins with a secret token. A cookie would not do, since browsers send one to every
port of a host.
"""

import asyncio
import signal
import socket
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from hmac import compare_digest
from importlib.resources import files
from pathlib import Path

import uvicorn
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route, Router
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ecgflow.holter.review.opening import Found

# Plotly adds an empty style element, and fills it by script. This is the hash of no text.
_EMPTY = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' {_EMPTY}; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def serve(found: Found, listener: socket.socket, token: str) -> None:
    """Until Ctrl-C. `listener` is bound to loopback."""
    # uvicorn passes the signal on when it has stopped, and the outputs are yet to be written.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Or each step of a request would wait 5 ms for a thread that writes the outputs.
    sys.setswitchinterval(0.001)
    with ExitStack() as running, ThreadPoolExecutor(1) as loader, suppress(KeyboardInterrupt):
        # The browser reads the page and Plotly while pandas loads. Each takes most of a second.
        site = _site(loader.submit(_load_routes, found, running))
        app = _guarded(Router([Mount(f"/{token}", site)]), listener.getsockname()[1], token)
        config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none")
        uvicorn.Server(config).run([listener])


def _load_routes(found: Found, running: ExitStack) -> ASGIApp:
    from ecgflow.holter.review.folder import Folder
    from ecgflow.holter.review.routes import routes

    folder = Folder(found.folder, found.given)
    running.enter_context(folder.following_edits())
    return routes(folder)


def _site(routes: Future[ASGIApp]) -> ASGIApp:
    async def api(scope: Scope, receive: Receive, send: Send) -> None:
        await (await asyncio.wrap_future(routes))(scope, receive, send)

    def plotly(_: Request) -> Response:
        script = files("plotly") / "package_data" / "plotly.min.js"
        return Response(script.read_bytes(), media_type="text/javascript")

    web = StaticFiles(directory=Path(__file__).with_name("web"), html=True)
    return Router([Mount("/api", api), Route("/plotly.js", plotly), Mount("/", web)])


def _guarded(site: ASGIApp, port: int, token: str) -> ASGIApp:
    hosts = f"127.0.0.1:{port}", f"localhost:{port}"

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        # A page elsewhere may point its own name at loopback, or post here from afar.
        host, origin = map(Request(scope).headers.get, ("host", "origin"))
        given = scope["raw_path"].removeprefix(b"/").partition(b"/")[0]
        is_ours = host in hosts and origin in (None, f"http://{host}")
        if is_ours and compare_digest(given, token.encode()):
            return await site(scope, receive, with_headers)
        refusal = PlainTextResponse("Open the address that ecgflow review printed.", 403)
        return await refusal(scope, receive, with_headers)

    return guard
