"""Sends a request to a running monitor, and returns its JSON reply."""

import json
import urllib.error
import urllib.request
from http.client import HTTPException

from monitor.formats.errors import Failure, printable
from monitor.formats.wire import Fields, dumps


def ask(address: str, route: str, body: Fields | None = None, token: str | None = None) -> Fields:
    request = urllib.request.Request(address + route, None if body is None else dumps(body))
    if token is not None:
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    try:
        with urllib.request.urlopen(request, timeout=30) as response:
            reply: Fields = json.load(response)
    except urllib.error.HTTPError as error:
        said = printable(error.read(500).decode(errors="replace").strip())
        raise Failure(f"{address} answered {error.code}: {said}") from None
    except (OSError, HTTPException) as error:
        raise Failure(
            f"no monitor answers at {address}: {getattr(error, 'reason', error)}"
        ) from None
    except ValueError:
        raise Failure(f"what answers at {address} is not a monitor") from None
    return reply
