"""Refuses a request for another host's name.

A web page can point its own name at 127.0.0.1, and the browser then lets it read what answers there.
"""

import ipaddress
import re
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_REFUSAL = "this server does not answer to that Host; add it to `http.allowed_hosts`"


def checking_host(app: ASGIApp, allowed: Collection[str]) -> ASGIApp:
    """Starlette's own check takes neither every address, nor an exception for probes."""
    names = {"localhost", *map(_name_in, allowed)}

    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        name = _name_in(Headers(scope=scope).get("host", "localhost"))
        # An address cannot be pointed elsewhere, and a probe learns nothing of the traffic.
        if name in names or _is_address(name) or scope["path"] == "/healthz":
            await app(scope, receive, send)
        else:
            await JSONResponse({"error": _REFUSAL}, 403)(scope, receive, send)

    return app if "*" in names else checked


def _name_in(host: str) -> str:
    return re.sub(r":\d*$", "", host).lower().removesuffix(".")


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name.removeprefix("[").removesuffix("]"))
    except ValueError:
        return False
    return True
