import secrets
import socket
import webbrowser
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Annotated
from urllib.parse import urlencode

from typer import Argument, Exit, Option

from ecgflow.cli.commands import annotate
from ecgflow.errors import EcgflowError


def command(
    path: Annotated[
        Path, Argument(help="A folder of annotate's results, one of them, or a recording.")
    ],
    out: Annotated[
        Path | None,
        Option(help="The folder for a recording's results. By default its own, or ./labelled."),
    ] = None,
    fs: Annotated[float | None, Option(help="Samples a second, if a file lacks it.")] = None,
    lead: Annotated[str | None, Option(help="Read this lead alone.")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="By default, any free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the address in a browser.")] = True,
) -> None:
    """Check and correct beats and rhythms in the browser. A new recording is labelled first."""
    from ecgflow.holter.review.opening import DEFAULT_OUT, find_results
    from ecgflow.holter.review.server import serve

    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise EcgflowError(f"Cannot serve on port {port} ({error.strerror}); try --port.") from None
    with listener:
        found = None if fs or lead else find_results(path, out)
        if found is None:
            out = out or DEFAULT_OUT
            # It names each failure itself, and the rest of a cohort can still be reviewed.
            with suppress(Exit):
                annotate.command([path], out, fs=fs, lead=lead)
            if (found := find_results(path, out)) is None:
                raise Exit(1)
        token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
        chosen = f"#{urlencode({'recording': found.name})}" if found.name else ""
        address = f"http://127.0.0.1:{port}/{token}/{chosen}"
        print(f"Review at {address}  (Ctrl-C stops it)", flush=True)
        if browser:
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        serve(found, listener, token)
