"""The routes of `relay --decide`. A decision comes from memory, and never waits for Kafka."""

from collections.abc import Awaitable, Callable, Mapping
from importlib.resources import files
from typing import Any, TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from monitor.adapters.http.guards import CHALLENGE, NO_TOKEN, has_token, read_body
from monitor.client.deciding import Decider, stamped
from monitor.client.reporter import Reporter, checked_label
from monitor.formats import limits
from monitor.formats.wire import Fields, dumps, parse_batch, plain, spell
from monitor.runners.relay.labels import Labels

_JSON = "application/json"
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}

_T = TypeVar("_T")
_Handler = Callable[[Request, list[Fields], bool], Response | Awaitable[Response]]
"""Takes the request, its events, and whether they came as a list. Raises `ValueError`."""


def decide_routes(
    decider: Decider, reporter: Reporter, labels: Labels, token: str | None
) -> list[Route]:
    """A request is checked whole before any of it is reported, so a caller can mend and resend it."""

    def decide(request: Request, events: list[Fields], is_list: bool) -> Response:
        query: Mapping[str, str] = request.query_params if request.scope["query_string"] else {}
        enforce = _TRUTHS.get(query.get("enforce", "true").lower())
        if enforce is None:
            raise ValueError("`enforce` must be true or false")
        decisions = _each(events, is_list, lambda event: decider.decide(event, enforce))
        replies = [
            {
                "id": event["id"],
                "output": plain(decision.output),
                "threshold": spell(decision.threshold),
                "revision": decision.revision,
                "unrestricted": decision.unrestricted,
                "stale": decision.stale,
                "reported": reporter.decision(decision),
            }
            for event, decision in zip(events, decisions, strict=True)
        ]
        return _reply(200, replies if is_list else replies[0])

    def label(_: Request, events: list[Fields], is_list: bool) -> Response | Awaitable[Response]:
        values = _each(events, is_list, lambda event: dumps(stamped(checked_label(event))))
        for index, value in enumerate(values):
            if why := labels.outbox.why_too_large(value):
                return _error(413, f"element {index}: " * is_list + why)
        return keep(values)

    async def keep(values: list[bytes]) -> Response:
        if values and (why := await labels.keep(values)):
            return _error(503, f"{why}; send them all again later", {"retry-after": "1"})
        return _reply(202, {"queued": len(values)})

    description = files(__package__).joinpath("openapi.json").read_bytes()

    async def openapi(_: Request) -> Response:
        return Response(description, media_type=_JSON)

    return [
        _guarded("/v1/decide", decide, token),
        _guarded("/v1/labels", label, token),
        Route("/openapi.json", openapi),
    ]


def _guarded(path: str, handle: _Handler, token: str | None) -> Route:
    async def endpoint(request: Request) -> Response:
        # A browser names the page's origin in every POST, even where DNS makes it the relay's own.
        if "origin" in request.headers:
            return _error(403, "a web page may not post here")
        if token is not None and not has_token(request, token):
            return _error(401, NO_TOKEN, CHALLENGE)
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != _JSON:
            return _error(415, f"send the header Content-Type: {_JSON}")
        if (body := await read_body(request, limits.RECORD_BYTES)) is None:
            return _error(413, f"the body is over {limits.RECORD_BYTES:,} bytes")
        reply = _handled(request, body, handle)
        return reply if isinstance(reply, Response) else await reply

    return Route(path, endpoint, methods=["POST"])


def _handled(request: Request, body: bytes, handle: _Handler) -> Response | Awaitable[Response]:
    """It never waits, so only one body is held parsed, which takes many times its size."""
    try:
        given = parse_batch(body)
        if isinstance(given, dict):
            return handle(request, [given], False)
        if len(given) > limits.RELAY_BATCH:
            return _error(413, f"the list has over {limits.RELAY_BATCH:,} events")
        return handle(request, given, True)
    except ValueError as error:
        return _error(400, str(error))


def _each(events: list[Fields], is_list: bool, take: Callable[[Fields], _T]) -> list[_T]:
    taken = []
    for index, event in enumerate(events):
        try:
            if not isinstance(event, dict):
                raise ValueError("an event must be a JSON object")
            taken.append(take(event))
        except ValueError as error:
            raise ValueError(f"element {index}: " * is_list + str(error)) from None
    return taken


def _reply(status: int, body: Any, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(body), status, headers, _JSON)


def _error(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return _reply(status, {"error": detail}, headers)
