"""Runs an app on uvicorn, in a thread."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette

from monitor.adapters.http.latest import LatestThresholds
from monitor.config import HttpConfig
from monitor.formats import limits
from monitor.formats.errors import Failure


@contextmanager
def serving(app: Starlette, http: HttpConfig, latest: LatestThresholds) -> Iterator[str]:
    """Yields the address that it serves."""
    family = socket.AF_INET6 if ":" in http.host else socket.AF_INET
    try:
        listener = socket.create_server((http.host, http.port), family=family)
    except OSError as error:
        raise Failure(f"cannot listen on {http.host}:{http.port}: {error.strerror}") from None
    # asyncio sets this only on sockets that it made. Without it, a reply's body can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    logging.getLogger("uvicorn").setLevel(logging.WARNING)
    server = uvicorn.Server(
        uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            lifespan="off",
            server_header=False,
            limit_concurrency=2 * limits.LONG_POLLS,
            timeout_graceful_shutdown=1,
        )
    )
    host = f"[{http.host}]" if ":" in http.host else http.host
    address = f"http://{host}:{listener.getsockname()[1]}"
    thread = threading.Thread(
        target=server.run, args=([listener],), name="conformal-http", daemon=True
    )
    thread.start()
    try:
        yield address
    finally:
        latest.close()
        server.should_exit = True
        thread.join(3)
