"""A decision through `relay --decide`, beside an empty route of the same server."""

import http.client
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks.measure import Result, compared, in_turn
from benchmarks.stand import Bench, cpu_used
from benchmarks.traffic import encode


def relay(bench: Bench) -> Iterator[Result]:
    """One connection, one request at a time. The CPU time includes sending the events to Kafka."""
    rig, count = bench.rig().create(), bench.scaled(5000)
    monitor = rig.monitor({"initial_threshold": 0.9}).start()
    server = rig.monitor(folder="relay", command="relay --decide").start()
    server.until(server.document)
    monitor.kill()
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
    prediction = {"id": "7f3a9c", "probs": {"A": 0.612, "B": 0.274, "C": 0.083, "D": 0.031}}
    post = partial(connection.request, "POST", headers={"content-type": "application/json"})
    waits: list[list[float]] = [[], []]

    def measure(request: Callable[[], None], its_waits: list[float]) -> float:
        before = cpu_used(server)
        for _ in range(count):
            start = time.perf_counter()
            request()
            response = connection.getresponse()
            if not response.read() or response.status != 200:
                raise RuntimeError(f"the relay answered {response.status}")
            its_waits.append(time.perf_counter() - start)
        time.sleep(0.5)
        return (cpu_used(server) - before) / count

    costs = in_turn(
        partial(measure, partial(post, "/v1/decide", encode(prediction)), waits[0]),
        partial(measure, partial(connection.request, "GET", "/healthz"), waits[1]),
        rounds=bench.rounds,
    )
    if server.metric("conformal_reporter_sent_total") != len(waits[0]):
        raise RuntimeError("not every decision reached Kafka")
    yield compared("A decision through the relay", costs[0], "An empty route", costs[1], "2×")
    for name, share in (("median", 0.5), ("99th percentile", 0.99)):
        ours, empty = (float(np.quantile(each, share)) for each in waits)
        yield compared(f"… wall time, {name}", ours, "An empty route", empty, "")
