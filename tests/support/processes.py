"""Ports, waiting and HTTP, for tests that start real servers."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from itertools import count

COMMAND = [sys.executable, "-m", "monitor"]

# Below the range that the kernel hands to outgoing connections, and apart for each test process.
_ports = count(10_000 + os.getpid() % 70 * 300)


def free_port():
    for port in _ports:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
    raise AssertionError("unreachable")


def eventually(condition, seconds=90):
    """The first true value of `condition`. The limit only ends a hang; it measures nothing."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if value := condition():
                return value
            problem = f"it was {value!r}"
        except (OSError, KeyError, IndexError) as error:
            problem = repr(error)
        assert time.monotonic() < deadline, f"gave up waiting: {problem}"
        time.sleep(0.05)


def get(url, seconds=20):
    with urllib.request.urlopen(url, timeout=seconds) as response:
        return response.read().decode()


def get_json(url):
    return json.loads(get(url), parse_constant=_not_strict)


def cli(*arguments, status=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, **options).stdout, parse_constant=_not_strict)


def _not_strict(constant):
    raise AssertionError(f"bare {constant} in JSON")
