"""Runs the service on a socket until the process is told to stop."""

import contextlib
import socket
import sys
from collections.abc import Collection
from types import FrameType

import uvicorn

from synth.api import run_on_new_loop
from synth.errors import InputError
from synth.server.app import create_app
from synth.server.pages.showing import warm_up
from synth.server.service import Service

# A request gives up the GIL at every read and write, and a busy job then keeps it for this many seconds.
_SWITCH_INTERVAL = 0.0005


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another with --port."
        ) from error


def serve(service: Service, listener: socket.socket, token: str, hosts: Collection[str]) -> None:
    """Returns after Ctrl-C or SIGTERM, once the jobs' calls in flight are stored."""

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            service.closing = True  # Ends the event streams, which would hold the server open.
            super().handle_exit(sig, frame)

    config = uvicorn.Config(
        create_app(service, token, hosts),
        access_log=False,  # It would hold the link, and so the token.
        log_config=None,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=10,
    )
    sys.setswitchinterval(_SWITCH_INTERVAL)
    warm_up()
    service.open()
    with contextlib.suppress(KeyboardInterrupt), contextlib.closing(service):
        run_on_new_loop(Server(config).serve([listener]))
