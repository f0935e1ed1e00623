"""The monitor's HTTP routes."""

import secrets
from collections.abc import Callable

from msgspec import to_builtins
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from monitor.events import rfc3339
from monitor.pages.status import status_page
from monitor.summary import summarise
from monitor.view import View
from monitor.web.baseline import Baseline
from monitor.web.board import Board
from monitor.web.health import Health, Pulse
from monitor.web.metrics import scrape
from monitor.web.routes import serving_routes
from monitor.wire import Fields, dumps

_JSON = "application/json"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:"


def monitor_app(
    look: Callable[[], tuple[View, Baseline]],
    health: Callable[[], Health],
    board: Board,
    pulse: Pulse,
    writes: list[Route],
) -> Starlette:
    process = CollectorRegistry()
    ProcessCollector(registry=process)

    def metrics() -> bytes:
        return scrape(*look(), health()) + generate_latest(process)

    def status(_: Request) -> Response:
        return Response(dumps(status_of(look()[0], health())), media_type=_JSON)

    def page(_: Request) -> Response:
        now, nonce = look()[0], secrets.token_urlsafe()
        policy = f"{_POLICY}; script-src 'nonce-{nonce}'"
        headers = {"content-security-policy": policy, "cache-control": "no-store"}
        return HTMLResponse(status_page(now, status_of(now, health()), nonce), headers=headers)

    return Starlette(
        routes=[
            *serving_routes(board, pulse, metrics),
            Route("/v1/status", status),
            Route("/", page),
            *writes,
        ]
    )


def status_of(view: View, health: Health) -> Fields:
    known = health.broker_reachable and not health.missing_topics and health.lag
    return {
        **summarise(view),
        "recent_refusals": to_builtins(view.intake.recent),
        "other_writers": health.other_writers,
        "lag": sum(health.lag.values()) if known else None,
        "kafka": {
            "reachable": health.broker_reachable,
            "problem": health.problem,
            "missing_topics": health.missing_topics,
            "lag": health.lag,
            "read_up_to": health.read_up_to and rfc3339(health.read_up_to),
        },
    }
