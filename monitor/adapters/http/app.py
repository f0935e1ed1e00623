"""The monitor's HTTP routes."""

import secrets
import time
from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from monitor.adapters.http.heartbeat import Heartbeat
from monitor.adapters.http.latest import LatestThresholds
from monitor.adapters.http.routes import serving_routes
from monitor.formats.wire import dumps
from monitor.reporting.baseline import Baseline
from monitor.reporting.health import Health
from monitor.reporting.metrics import scrape
from monitor.reporting.pages.status import status_page
from monitor.reporting.summary import status_of
from monitor.reporting.view import View

_JSON = "application/json"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:"


def monitor_app(
    get_view: Callable[[], tuple[View, Baseline]],
    health: Callable[[], Health],
    latest: LatestThresholds,
    heartbeat: Heartbeat,
    writes: list[Route],
    is_brief: bool = False,
) -> Starlette:
    process = CollectorRegistry()
    ProcessCollector(registry=process)

    def metrics() -> Iterator[bytes]:
        yield from scrape(*get_view(), health(), time.time(), is_brief)
        yield generate_latest(process)

    def status(_: Request) -> Response:
        return Response(dumps(status_of(get_view()[0], health(), time.time())), media_type=_JSON)

    def page(_: Request) -> Response:
        view, nonce = get_view()[0], secrets.token_urlsafe()
        policy = f"{_POLICY}; script-src 'nonce-{nonce}'"
        headers = {"content-security-policy": policy, "cache-control": "no-store"}
        shown = status_page(view, status_of(view, health(), time.time()), nonce)
        return HTMLResponse(shown, headers=headers)

    return Starlette(
        routes=[
            *serving_routes(latest, heartbeat, metrics),
            Route("/v1/status", status),
            Route("/", page),
            *writes,
        ]
    )
