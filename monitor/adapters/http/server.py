"""Runs an app on uvicorn, in a thread."""

import asyncio
import ipaddress
import logging
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette
from uvicorn.protocols.http.h11_impl import H11Protocol

from monitor.adapters.http.hosts import checking_host
from monitor.adapters.http.latest import LatestThresholds
from monitor.config import HttpConfig
from monitor.formats import limits
from monitor.formats.errors import Failure


class _ClosingWhenIdle(H11Protocol):
    """uvicorn times out only between requests, and not before one, or within one that never ends."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _watch(self, cycle: object) -> None:
        self._timer = self.loop.call_later(limits.IDLE_CONNECTION_SECONDS / 2, self._check, cycle)

    def _check(self, earlier: object) -> None:
        cycle = self.cycle
        is_answering = cycle is not None and not cycle.more_body and not cycle.response_complete
        if cycle is earlier and not is_answering:
            self.transport.close()
        else:
            self._watch(cycle)


class _Server(uvicorn.Server):
    """uvicorn looks ten times a second whether to stop. That takes 0.25% of a core, and this 0.04%."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping: Future[None] = Future()

    async def main_loop(self) -> None:
        stopping = asyncio.wrap_future(self.stopping)
        while not stopping.done():
            await self.on_tick(0)  # It brings the Date header up to date.
            await asyncio.wait([stopping], timeout=1)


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
    # Elsewhere its names are not known: a Service's, a load balancer's, the machine's own.
    checks_host = http.allowed_hosts or ipaddress.ip_address(listener.getsockname()[0]).is_loopback
    server = _Server(
        uvicorn.Config(
            checking_host(app, [http.host, *http.allowed_hosts]) if checks_host else app,
            http=_ClosingWhenIdle,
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
        server.stopping.set_result(None)
        thread.join(3)
