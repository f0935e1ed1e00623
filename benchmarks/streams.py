"""`run` with 10,000 streams: its cost for a message, and for a scrape."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from threading import Event
from urllib.request import Request, urlopen

from benchmarks.measure import Result, compared, duration, in_turn, mebibytes
from benchmarks.service import ROUND, Fed
from benchmarks.stand import Bench, cpu_used, paused, peak_resident
from benchmarks.traffic import Traffic
from tests.support.processes import get

_TRAFFIC = Traffic(models=50, groups=200)
_SCRAPE_SECONDS = 15


def streams(bench: Bench) -> Iterator[Result]:
    size = bench.scaled(ROUND)
    many = Fed(bench, _TRAFFIC, size).warm(20 * size)  # Until each group has its own threshold.
    one = Fed(bench, Traffic(), size).warm(size)
    costs = in_turn(partial(_scraped, many), partial(_scraped, one), rounds=bench.rounds)
    many.check()
    yield compared("50 models of 200 groups, per message", costs[0], "One stream", costs[1], "2×")
    yield Result("… peak memory", mebibytes(peak_resident(many.monitor)))


def scrapes(bench: Bench) -> Iterator[Result]:
    size = bench.scaled(ROUND // 2)
    full, brief = feds = [
        Fed(bench, _TRAFFIC, size, group_metrics=detail).warm(size) for detail in ("full", "brief")
    ]
    costs = in_turn(*(partial(_scrape_cost, fed) for fed in feds), rounds=bench.rounds)
    yield Result(f"A scrape, of {_series(full):,} series", duration(costs[0]))
    yield compared(f"… `brief`, of {_series(brief):,} series", costs[1], "Full", costs[0], "")
    (wait,) = in_turn(partial(_scrape_wait, full), rounds=bench.rounds)
    yield Result("… wall time, under a backlog", duration(wait))
    for name, scraper in (("with no scrape", _nothing), ("scraped without a pause", _scrape)):
        gap = in_turn(partial(_longest_gap, full, scraper), rounds=bench.rounds)[0]
        yield Result(f"… the longest wait for a publication, {name}", duration(gap))


def _series(fed: Fed) -> int:
    lines = get(f"{fed.monitor.url}/metrics", 120).splitlines()
    return sum(not line.startswith("#") for line in lines)


def _scrape(fed: Fed) -> None:
    """As Prometheus asks for it."""
    request = Request(f"{fed.monitor.url}/metrics", headers={"accept-encoding": "gzip"})
    with urlopen(request, timeout=120) as response:
        response.read()


def _nothing(_: Fed) -> None:
    time.sleep(0.1)


def _scrape_cost(fed: Fed) -> float:
    """After traffic to every stream, so that nothing could be kept from the last scrape."""
    fed.warm(_TRAFFIC.models * _TRAFFIC.groups)
    time.sleep(2)
    before = cpu_used(fed.monitor)
    _scrape(fed)
    return cpu_used(fed.monitor) - before


def _scraped(fed: Fed) -> float:
    """A round, and a scrape for each 15 seconds that the round kept the monitor busy."""
    return fed.round() * (1 + _scrape_cost(fed) / _SCRAPE_SECONDS)


@contextmanager
def _backlog(fed: Fed) -> Iterator[None]:
    with paused(fed.monitor):
        fed.stand.send(fed.events(fed.size))
    time.sleep(1)
    yield
    fed.stand.wait_until_read()


def _scrape_wait(fed: Fed) -> float:
    with _backlog(fed):
        start = time.monotonic()
        _scrape(fed)
        return time.monotonic() - start


def _longest_gap(fed: Fed, scraper: Callable[[Fed], None]) -> float:
    """Between bundles, which only a loop that turns can bring."""
    is_over, etag = Event(), ""
    times: list[float] = []

    def keep_scraping() -> None:
        while not is_over.is_set():
            scraper(fed)

    with _backlog(fed), ThreadPoolExecutor() as pool:
        scraping, until = pool.submit(keep_scraping), time.monotonic() + 10 * fed.size / ROUND
        try:
            while len(times) < 2 or times[-1] < until:
                url = f"{fed.monitor.url}/v1/thresholds?wait=60"
                with urlopen(Request(url, headers={"if-none-match": etag})) as response:
                    times.append(time.monotonic())
                    etag, _ = response.headers["etag"], response.read()
        finally:
            is_over.set()
        scraping.result()
    return max(later - earlier for earlier, later in pairwise(times))
