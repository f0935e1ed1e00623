"""What `by_class` and `segments` cost, in the service and in the client."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from benchmarks.measure import Result, compared, in_turn, per_call
from benchmarks.service import ROUND, Fed
from benchmarks.stand import Bench
from benchmarks.traffic import Traffic
from monitor import Client


def parts(bench: Bench) -> Iterator[Result]:
    """The warm-up gives nearly every one of the classes a threshold of its own."""
    wide, narrow = Traffic(classes=1000, labelled=1, label_delay=10), Traffic(labelled=1)
    cases = (
        ("`by_class`, 1,000 classes", wide, replace(wide, by_class=True), ROUND // 10, "1.5×"),
        ("Three families of segments", narrow, replace(narrow, segments=3), ROUND // 2, "2×"),
    )
    for name, plain, promised, size, target in cases:
        fed = [
            Fed(bench, each, bench.scaled(size)).warm(bench.scaled(ROUND // 2))
            for each in (promised, plain)
        ]
        for each in fed:  # As in the other benchmarks of the service.
            each.traffic = replace(each.traffic, labelled=0.5)
        costs = in_turn(*(each.round for each in fed), rounds=bench.rounds)
        yield compared(f"{name}, per message", costs[0], "Pooled", costs[1], target)
        with ExitStack() as stack:
            steps = []
            for each in fed:
                each.check()
                client = stack.enter_context(Client(each.monitor.url))
                client.wait_ready(10)
                _, prediction = next(each.traffic.events(range(1)))
                del prediction["served"]
                steps.append(per_call(partial(client.decide, prediction), bench.scaled(size // 5)))
            costs = in_turn(*steps, rounds=bench.rounds)
        yield compared("… `decide`", costs[0], "Pooled", costs[1], "2×")
        for each in fed:
            each.monitor.kill()
