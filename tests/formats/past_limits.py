"""Goes past the limits in a process that has caps on memory and CPU time, and prints what came."""

import gzip
import json
import resource
import select
import socket
import sys
import threading
from collections import Counter
from contextlib import suppress
from http.client import HTTPResponse
from pathlib import Path
from urllib.parse import urlsplit

from starlette.applications import Starlette

from monitor.adapters.config_file import load_relay_config
from monitor.adapters.http.commands import command_routes
from monitor.adapters.http.heartbeat import Heartbeat
from monitor.adapters.http.latest import LatestThresholds
from monitor.adapters.http.routes import serving_routes
from monitor.adapters.http.server import serving
from monitor.adapters.readers import json_rows, lines
from monitor.adapters.readers.rows import read_rows
from monitor.client.table import read_bundle
from monitor.config import HttpConfig
from monitor.formats import limits
from monitor.formats.errors import Failure, Refusal
from monitor.formats.events import Kind
from monitor.formats.wire import parse_object
from monitor.runners.relay.run import Deciding, relay
from tests.support.core import NOW, Core
from tests.support.processes import eventually, free_port, get

_MEBIBYTE = 1 << 20
_SPARE_BYTES = 400 * _MEBIBYTE
_CPU_SECONDS = 60


def outcome(attempt, *arguments):
    try:
        return attempt(*arguments) or "taken"
    except Refusal as refusal:
        return f"{refusal.reason}: {refusal}"
    except (Failure, ValueError) as error:
        return str(error)


def _take(task, kind, *events):
    engine = Core({"task": task}).engine
    for event in events:
        raw = event if isinstance(event, bytes) else json.dumps({"id": "a", **event}).encode()
        engine.ingest.join(engine.ingest.check(kind, parse_object(raw), NOW))


def _predict(*events, task="interval"):
    _take(task, Kind.PREDICTION, *events)


def _padded(size):
    return b'{"id":1,"point":1}'.ljust(size)


def _nested(depth):
    return b'{"id":1,"point":1,"x":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


EVENTS = {
    "RECORD_BYTES": lambda n: _predict(_padded(n)),
    "NESTING": lambda n: _predict(_nested(n)),
    "ID_CHARS": lambda n: _predict({"id": "x" * n, "point": 1}),
    "NAME_CHARS": lambda n: _predict({"group": "x" * n, "point": 1}),
    "CLASS_NAME_CHARS": lambda n: _predict({"probs": {"x" * n: 1}}, task="classification"),
    "CLASSES": lambda n: _predict({"probs": [0] * n}, task="classification"),
    "CLAIMS": lambda n: _predict({"claims": [0] * n}, task="claims"),
    "SAMPLES": lambda n: _predict({"samples": [{"score": 0}] * n}, task="generation"),
    "PREDICTIONS_PER_ID": lambda n: _predict(*({"model_version": v, "point": 1} for v in range(n))),
    "LABELS_PER_ID": lambda n: _take("interval", Kind.LABEL, *({"value": v} for v in range(n))),
    "THRESHOLDS_BYTES": lambda n: read_bundle(b'{"schema":1,"models":{}}'.ljust(n)),
}


def events():
    return {
        name: [outcome(attempt, getattr(limits, name) + over) for over in (0, 1)]
        for name, attempt in EVENTS.items()
    } | {"brackets alone": outcome(_predict, b"[" * limits.RECORD_BYTES)}


def _read_bomb(start, filler, size, end):
    """Gzip members follow one another, so a gibibyte costs one mebibyte's compression."""
    member = gzip.compress(filler * (_MEBIBYTE // len(filler)))
    path = Path("bomb.gz")
    path.write_bytes(gzip.compress(start) + member * (size // _MEBIBYTE + 1) + gzip.compress(end))
    return [
        str(row.fields.reason) if isinstance(row.fields, Refusal) else row.fields["id"]
        for row in read_rows(path)
    ]


def files():
    first, last, table = b'{"id":"a"}\n', b'\n{"id":"b"}\n', b"id,point\na,1\n"
    bombs = {
        "long line": (first, b"x", _SPARE_BYTES, last),
        "long line of spaces": (first, b" ", limits.RECORD_BYTES, last),
        "long CSV line": (table, b"x", 4 * limits.RECORD_BYTES, b"\nb,1\n"),
        "long array row": (b'[{"id":"a"},{"id":"', b"x", limits.RECORD_BYTES, b'"},{"id":"b"}]'),
        "endless line": (first, b"x", lines.SKIPPED_LINE_BYTES, last),
        "endless blank lines": (first, b"\n", 100 * lines.BLANK_LINES, last),
        "endless array row": (b'[{"id":"', b"x", 100 * json_rows.ARRAY_ROW_BYTES, b'"}]'),
        "endless nesting": (b'[{"id":"a"},', b"[", _SPARE_BYTES, b""),
    }
    return {name: outcome(_read_bomb, *bomb) for name, bomb in bombs.items()}


def series():
    core = Core({"task": "interval", "groups": True, "max_groups": 5, "max_versions": 3})
    for number in range(5000):
        core.predict(number, point=1, group=f"g{number}", model_version=f"v{number % 100}")
    return core.summary()["streams"]


def _send(port, request):
    connection = socket.create_connection(("127.0.0.1", port), timeout=60)
    connection.sendall(request.encode())
    return connection


def _answer(connection):
    with connection, HTTPResponse(connection) as response:
        response.begin()
        return f"{response.status} {response.read().decode()}"


def http():
    latest = LatestThresholds()
    routes = serving_routes(latest, Heartbeat(), bytes) + command_routes("t", lambda _: None)
    with serving(Starlette(routes=routes), HttpConfig(port=0), latest) as address:
        port = urlsplit(address).port

        def pin(reason, size=0, declared=None):
            body = json.dumps({"model": "quiz", "threshold": 1, "reason": reason}).ljust(size)
            head = f"Host: localhost\r\nAuthorization: Bearer t\r\nContent-Length: {declared or len(body)}"
            return _answer(_send(port, f"POST /v1/pin HTTP/1.1\r\n{head}\r\n\r\n{body}"))

        answers = {
            "full body": pin("x", limits.HTTP_BODY_BYTES),
            "endless body": pin("x", limits.HTTP_BODY_BYTES + 1, declared=1 << 40),
            "long reason": pin("x" * (limits.REASON_CHARS + 1)),
        }
        poll = "GET /v1/thresholds?wait=1e9 HTTP/1.1\r\nHost: localhost\r\n\r\n"
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 3 * limits.LONG_POLLS), hard))
        waiting = [_send(port, poll) for _ in range(limits.LONG_POLLS)]
        eventually(lambda: latest.waiting == limits.LONG_POLLS)
        answers["one poll more"] = _answer(_send(port, poll))
        answers["health"] = _answer(_send(port, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"))
        latest.post({"quiz": b"{}"})
        return answers | {"waiting polls": sorted({_answer(each)[:3] for each in waiting})}


def _post(port, route, body, declared=None):
    head = f"POST {route} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return _send(port, f"{head}Content-Length: {declared or len(body)}\r\n\r\n{body}")


def deciding():
    """With Kafka away, it is sent more labels, and more unfinished bodies, than the cap would hold."""
    port, stop = free_port(), threading.Event()
    kafka = {"bootstrap_servers": f"127.0.0.1:{free_port()}"}
    config = load_relay_config(None, {"kafka": kafka, "http": {"port": port}})
    options = Deciding(None, 100_000)
    threading.Thread(target=relay, args=(config, stop, options), daemon=True).start()
    eventually(lambda: get(f"http://127.0.0.1:{port}/healthz"))
    label = json.dumps({"id": 1, "label": "A", "note": "x" * 1_000_000})
    labels = [_answer(_post(port, "/v1/labels", label)) for _ in range(_SPARE_BYTES // len(label))]
    unfinished, body = [], " " * 4_000_000
    for _ in range(150):
        with suppress(ConnectionError):
            unfinished.append(_post(port, "/v1/decide", body, len(body) + 1))
    answered = select.select(unfinished, [], [], 60)[0]
    return {
        "labels": Counter(labels),
        "body": _answer(answered[0]),
        "decision": _answer(_post(port, "/v1/decide", '{"id": 1, "probs": 0.5}')),
    }


if __name__ == "__main__":
    # Libraries reserve address space by the number of cores, so the cap starts from what is held.
    held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (held + _SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (_CPU_SECONDS,) * 2)
    print(
        json.dumps(
            {"events": events, "files": files, "series": series, "http": http, "relay": deciding}[
                sys.argv[1]
            ]()
        )
    )
