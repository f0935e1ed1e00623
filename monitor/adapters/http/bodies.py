"""Keeps the bodies of all open requests within one bound, and counts the clients that hang up."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector, CollectorRegistry
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from monitor.formats import limits


class _NoRoom(Exception):
    """Other requests hold all the memory that bodies may."""


class BoundedBodies(Collector):
    """Middleware. A body counts from when it is read until its request is answered."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._held = 0
        self._unread = {"hung_up": 0, "no_room": 0}
        registry.register(self)

    def collect(self) -> Iterator[Metric]:
        family = CounterMetricFamily(
            "conformal_http_unread_requests",
            "Requests whose body was not read: the client hung up, or there was no room.",
            labels=["reason"],
        )
        for reason, count in self._unread.items():
            family.add_metric([reason], count)
        yield family

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        taken = 0

        async def counted() -> Message:
            nonlocal taken
            message = await receive()
            size = len(message.get("body", b""))
            taken += size
            self._held += size
            # Large bodies leave room for a small one on every connection, so they cannot stop decisions.
            room = limits.OPEN_BODIES_BYTES - 2 * limits.LONG_POLLS * limits.HTTP_BODY_BYTES
            if taken > limits.HTTP_BODY_BYTES and self._held > room:
                raise _NoRoom
            return message

        try:
            await self._app(scope, counted, send)
        except ClientDisconnect:
            self._unread["hung_up"] += 1
        except _NoRoom:
            self._unread["no_room"] += 1
            refusal = {"error": "too many large requests are open; send this one again later"}
            await JSONResponse(refusal, 503, {"retry-after": "1"})(scope, receive, send)
        finally:
            self._held -= taken
