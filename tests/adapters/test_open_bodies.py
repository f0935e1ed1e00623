"""Unfinished requests share one bound, and those that hang up are counted without a traceback."""

import socket
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pytest

from monitor.formats import limits
from tests.runners.test_relay_decides import PREDICTION, alone, post

pytestmark = pytest.mark.slow

UNREAD = "conformal_http_unread_requests_total"
SIZE, CLIENTS = 4_000_000, 40
HEAD = b"POST /v1/decide HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"


@pytest.mark.parametrize(
    "framing",
    [
        b"Content-Length: %d\r\n\r\n" % (SIZE + 1),
        b"Transfer-Encoding: chunked\r\n\r\n%x\r\n" % SIZE,
    ],
    ids=["length", "chunked"],
)
def test_unfinished_bodies_are_bounded_and_their_room_comes_back(tmp_path, framing):
    relay = alone(tmp_path)
    with ExitStack() as running:
        running.callback(relay.kill)
        before = relay.start().metric("process_resident_memory_bytes")
        with ExitStack() as clients:
            for _ in range(CLIENTS):
                address = "127.0.0.1", urlsplit(relay.url).port
                client = clients.enter_context(socket.create_connection(address, 30))
                with suppress(ConnectionError):
                    client.sendall(HEAD + framing + b" " * SIZE)
            fitting = limits.OPEN_BODIES_BYTES // SIZE
            relay.until(lambda: relay.metric(UNREAD, reason="no_room") >= CLIENTS - fitting)
            grown = relay.metric("process_resident_memory_bytes") - before
            assert grown < 2 * limits.OPEN_BODIES_BYTES < CLIENTS * SIZE
            assert post(relay, "/v1/decide", PREDICTION)[0] == 200
        relay.until(lambda: relay.metric(UNREAD) == CLIENTS)
        assert relay.metric(UNREAD, reason="hung_up") > 0
        assert post(relay, "/v1/decide", PREDICTION | {"note": "x" * 500_000})[0] == 200
        assert "Traceback" not in relay.log() and "ERROR" not in relay.log()
