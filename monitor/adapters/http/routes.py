"""The routes that a monitor and a relay both serve."""

import gzip
import io
from collections.abc import Callable, Iterable

from prometheus_client.exposition import gzip_accepted
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from monitor.adapters.http.heartbeat import Heartbeat
from monitor.adapters.http.latest import LatestThresholds
from monitor.formats import limits
from monitor.reporting.health import STUCK_AFTER_SECONDS

_JSON = "application/json"
_PROMETHEUS = "text/plain; version=0.0.4; charset=utf-8"


def serving_routes(
    latest: LatestThresholds, heartbeat: Heartbeat, scrape: Callable[[], Iterable[bytes]]
) -> list[Route]:
    async def healthz(_: Request) -> Response:
        if heartbeat.age() > STUCK_AFTER_SECONDS:
            return PlainTextResponse(f"the loop has not turned for {heartbeat.age():.0f} s\n", 503)
        return PlainTextResponse("ok\n")

    def metrics(request: Request) -> Response:
        # Not in a middleware, which would compress on the thread that answers long polls.
        headers, body = {"vary": "accept-encoding"}, io.BytesIO()
        if gzip_accepted(request.headers.get("accept-encoding", "")):
            headers["content-encoding"] = "gzip"
            with gzip.open(body, "wb", compresslevel=1) as compressing:
                compressing.writelines(scrape())
        else:
            body.writelines(scrape())
        return Response(body.getvalue(), media_type=_PROMETHEUS, headers=headers)

    async def thresholds(request: Request) -> Response:
        try:
            wait = float(request.query_params.get("wait", 0))
        except ValueError:
            wait = -1
        if not wait >= 0:
            return PlainTextResponse("`wait` must be a number of seconds\n", 400)
        held = request.headers.get("if-none-match", "").removeprefix("W/")
        if wait and (latest.bundle is None or latest.bundle[0] == held):
            if latest.waiting >= limits.LONG_POLLS:
                detail = f"{limits.LONG_POLLS} long polls are waiting already; use relays\n"
                return PlainTextResponse(detail, 429, {"retry-after": "1"})
            await latest.changed_from(held, min(wait, limits.LONG_POLL_SECONDS))
        if latest.bundle is None:
            return PlainTextResponse("no thresholds yet\n", 503, {"retry-after": "1"})
        etag, body = latest.bundle
        headers = {"etag": etag, "cache-control": "no-cache"}
        if etag == held:
            return Response(status_code=304, headers=headers)
        return Response(body, media_type=_JSON, headers=headers)

    return [
        Route("/healthz", healthz),
        Route("/metrics", metrics),
        Route("/v1/thresholds", thresholds),
    ]
