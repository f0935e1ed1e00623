"""The routes that write: `/v1/pin`, `/v1/unpin` and `/v1/forget`."""

import time
from collections.abc import Callable
from typing import Annotated

from msgspec import Meta, Struct, field
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from monitor.adapters.http.guards import CHALLENGE, NO_TOKEN, has_token, read_body
from monitor.core.facts import Command, Forget, Pin, Pinned
from monitor.formats import limits
from monitor.formats.errors import Failure, Reason
from monitor.formats.events import POOLED, ClassName, read_time, rfc3339
from monitor.formats.slices import Slice, slice_in
from monitor.formats.wire import Spelled, dumps, parse_object, validate
from monitor.reporting.summary import describe_pin

CarryOut = Callable[[Command], None]
"""Returns once the change is stored. Raises `LookupError`, `ValueError` or `Failure` if not."""

_Name = Annotated[str, Meta(max_length=limits.NAME_CHARS)]
_Reason = Annotated[str, Meta(pattern=r"\S", max_length=limits.REASON_CHARS)]


class _Unpin(Struct, forbid_unknown_fields=True, kw_only=True):
    """The body of a request to `/v1/unpin`."""

    model: _Name
    group: _Name = POOLED
    model_version: _Name | None = None
    segment: _Name | None = None
    value: _Name | None = None
    true_class: ClassName | None = field(default=None, name="class")

    @property
    def slice(self) -> Slice:
        if (self.segment is None) != (self.value is None):
            raise ValueError("`segment` and `value` go together")
        if (self.group != POOLED) + (self.segment is not None) + (self.true_class is not None) > 1:
            raise ValueError("name only one of `group`, `segment` and `class`")
        return slice_in(self.group, self.segment, self.value, self.true_class)


class _Pin(_Unpin, kw_only=True):
    """The body of a request to `/v1/pin`."""

    threshold: Spelled
    reason: _Reason
    seconds: Annotated[float, Meta(gt=0, le=1e9)] | None = None


class _Forget(Struct, forbid_unknown_fields=True):
    """The body of a request to `/v1/forget`."""

    model: _Name
    since: str | float
    reason: _Reason
    model_version: _Name | None = None


_BODIES: dict[str, type[_Unpin | _Forget]] = {"pin": _Pin, "unpin": _Unpin, "forget": _Forget}


def command_routes(token: str | None, carry_out: CarryOut) -> list[Route]:
    async def write(request: Request) -> Response:
        if token is None:
            return PlainTextResponse("writes are off; set `http.token` or `http.token_file`\n", 403)
        if not has_token(request, token):
            return PlainTextResponse(f"{NO_TOKEN}\n", 401, CHALLENGE)
        if (body := await read_body(request, limits.HTTP_BODY_BYTES)) is None:
            return PlainTextResponse(f"the body is over {limits.HTTP_BODY_BYTES:,} bytes\n", 413)
        try:
            fact = _read(body, _BODIES[request.url.path.rpartition("/")[2]])
            await run_in_threadpool(carry_out, fact)
        except LookupError as error:
            return PlainTextResponse(f"{error}\n", 404)
        except Failure as error:
            return PlainTextResponse(f"{error}\n", 503)
        except ValueError as error:
            return PlainTextResponse(f"{error}\n", 400)
        done: dict[str, object]
        if isinstance(fact, Pinned):
            done = {"pin": fact.pin and describe_pin(fact.model, fact.pin)}
        else:
            done = {"since": rfc3339(fact.since)}
        return Response(dumps({"model": fact.model, **done}), media_type="application/json")

    return [Route(f"/v1/{name}", write, methods=["POST"]) for name in _BODIES]


def _read(body: bytes, shape: type[_Unpin | _Forget]) -> Command:
    asked, now, pin = validate(parse_object(body), shape, Reason.INVALID_JSON), time.time(), None
    if isinstance(asked, _Forget):
        since = read_time(asked.since, Reason.INVALID_JSON, "since")
        if since > now:
            raise ValueError(f"`since` is {rfc3339(since)}, which is in the future")
        return Forget(asked.model, asked.model_version, since, asked.reason, now)
    if isinstance(asked, _Pin):
        expires_at = None if asked.seconds is None else now + asked.seconds
        pin = Pin(asked.model_version, asked.slice, asked.threshold, asked.reason, now, expires_at)
    return Pinned(asked.model, asked.model_version, asked.slice, pin)
