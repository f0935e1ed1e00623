"""The HTTP routes."""

import secrets
from collections.abc import Callable

from msgspec import to_builtins
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from monitor import limits
from monitor.events import rfc3339
from monitor.pages.status import status_page
from monitor.summary import summarise
from monitor.view import View
from monitor.web.board import Board
from monitor.web.health import STUCK_AFTER_SECONDS, Health, Pulse
from monitor.web.metrics import Metrics
from monitor.wire import Fields, dumps

_JSON = "application/json"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:"


def monitor_app(
    view: Callable[[], View], health: Callable[[], Health], board: Board, pulse: Pulse
) -> Starlette:
    registry = CollectorRegistry()
    registry.register(Metrics(view, health))
    ProcessCollector(registry=registry)

    def status(_: Request) -> Response:
        return Response(dumps(status_of(view(), health())), media_type=_JSON)

    def page(_: Request) -> Response:
        now, nonce = view(), secrets.token_urlsafe()
        policy = f"{_POLICY}; script-src 'nonce-{nonce}'"
        headers = {"content-security-policy": policy, "cache-control": "no-store"}
        return HTMLResponse(status_page(now, status_of(now, health()), nonce), headers=headers)

    return Starlette(
        routes=[
            *serving_routes(board, pulse, registry),
            Route("/v1/status", status),
            Route("/", page),
        ]
    )


def serving_routes(board: Board, pulse: Pulse, registry: CollectorRegistry) -> list[Route]:
    async def healthz(_: Request) -> Response:
        if pulse.age() > STUCK_AFTER_SECONDS:
            return PlainTextResponse(f"the loop has not turned for {pulse.age():.0f} s\n", 503)
        return PlainTextResponse("ok\n")

    def metrics(request: Request) -> Response:
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(registry), headers={"content-type": content_type})

    async def thresholds(request: Request) -> Response:
        try:
            wait = float(request.query_params.get("wait", 0))
        except ValueError:
            wait = -1
        if not wait >= 0:
            return PlainTextResponse("`wait` must be a number of seconds\n", 400)
        held = request.headers.get("if-none-match", "").removeprefix("W/")
        if wait and (board.latest is None or board.latest[0] == held):
            if board.waiting >= limits.LONG_POLLS:
                detail = f"{limits.LONG_POLLS} long polls are waiting already; use relays\n"
                return PlainTextResponse(detail, 429, {"retry-after": "1"})
            await board.changed_from(held, min(wait, limits.LONG_POLL_SECONDS))
        if board.latest is None:
            return PlainTextResponse("no thresholds yet\n", 503, {"retry-after": "1"})
        etag, body = board.latest
        headers = {"etag": etag, "cache-control": "no-cache"}
        if etag == held:
            return Response(status_code=304, headers=headers)
        return Response(body, media_type=_JSON, headers=headers)

    return [
        Route("/healthz", healthz),
        Route("/metrics", metrics),
        Route("/v1/thresholds", thresholds),
    ]


def status_of(view: View, health: Health) -> Fields:
    known = health.broker_reachable and not health.missing_topics and health.lag
    return {
        **summarise(view),
        "recent_refusals": to_builtins(view.intake.recent),
        "lag": sum(health.lag.values()) if known else None,
        "kafka": {
            "reachable": health.broker_reachable,
            "problem": health.problem,
            "missing_topics": health.missing_topics,
            "lag": health.lag,
            "read_up_to": health.read_up_to and rfc3339(health.read_up_to),
        },
    }
