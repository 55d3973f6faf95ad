"""Starting and stopping the page's server."""

import mimetypes
import secrets
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import click
import uvicorn

from calibrant.errors import DataError
from calibrant.web.app import Site
from calibrant.web.runs import Runs
from calibrant.web.store import Store

_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
"""Python asks Windows' registry, where a program may have entered text/plain for any of them."""


def serve(
    commands: click.Group,
    worker: Sequence[str],
    folder: Path,
    *,
    port: int,
    show: Callable[[str], object] | None,
    most_megabytes: int,
) -> None:
    """Serve the page until interrupted, and give its address to `show`.

    `worker` starts a process that runs one of `commands`.
    """
    for ending, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, ending)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise DataError(
            f"Cannot use port {port}: {error.strerror}. Leave out --port to take a free one."
        ) from error
    with listener:
        # Or each answer's body waits some 40 ms for its head to be acknowledged.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        (host, port), token = listener.getsockname(), secrets.token_urlsafe(24)
        store = Store(folder)
        site = Site(commands, store, Runs(store.root, worker), most_megabytes)
        config = uvicorn.Config(
            site.application(port, token),
            log_level="warning",
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=2,
        )
        address = f"http://{host}:{port}/?token={token}"
        click.echo(f"Calibrant is at {address}")
        click.echo(f"Files and runs are kept in {store.root}. Stop with Ctrl+C.", err=True)
        if show:
            threading.Thread(target=show, args=[address], daemon=True).start()
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
