"""The monitor's HTTP routes."""

import secrets
import time
from collections.abc import Callable, Iterator

from msgspec import to_builtins
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from monitor.adapters.http.heartbeat import Heartbeat
from monitor.adapters.http.latest import LatestThresholds
from monitor.adapters.http.routes import serving_routes
from monitor.formats.events import rfc3339
from monitor.formats.version import VERSION
from monitor.formats.wire import Fields, dumps
from monitor.reporting.baseline import Baseline
from monitor.reporting.health import Health
from monitor.reporting.metrics import scrape
from monitor.reporting.pages.status import status_page
from monitor.reporting.summary import summarise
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
        return Response(dumps(status_of(get_view()[0], health())), media_type=_JSON)

    def page(_: Request) -> Response:
        view, nonce = get_view()[0], secrets.token_urlsafe()
        policy = f"{_POLICY}; script-src 'nonce-{nonce}'"
        headers = {"content-security-policy": policy, "cache-control": "no-store"}
        return HTMLResponse(status_page(view, status_of(view, health()), nonce), headers=headers)

    return Starlette(
        routes=[
            *serving_routes(latest, heartbeat, metrics),
            Route("/v1/status", status),
            Route("/", page),
            *writes,
        ]
    )


def status_of(view: View, health: Health) -> Fields:
    now = time.time()
    known = health.broker_reachable and not health.missing_topics and health.lag
    return {
        "version": VERSION,
        **summarise(view, now, health.behind(now)),
        "recent_refusals": to_builtins(view.ingest.recent),
        "other_writers": health.other_writers,
        "lag": sum(health.lag.values()) if known else None,
        "schema_registry": {"problem": health.registry_problem} if health.has_registry else None,
        "kafka": {
            "reachable": health.broker_reachable,
            "problem": health.problem,
            "missing_topics": health.missing_topics,
            "lag": health.lag,
            "read_up_to": health.read_up_to and rfc3339(health.read_up_to),
        },
    }
