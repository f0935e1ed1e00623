"""The serving side's own metrics. Imported only when a registry is given."""

from collections.abc import Callable, Iterator

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from monitor.client.reloader import Reloader
from monitor.families import counter, gauge


class ReloadMetrics(Collector):
    def __init__(self, reloader: Reloader) -> None:
        self._reloader = reloader

    def collect(self) -> Iterator[Metric]:
        reloader = self._reloader
        held = [((model,), each) for model, each in reloader.held.items()]
        yield gauge(
            "client_revision",
            "The revision held.",
            ["model"],
            ((m, each.table.document.revision) for m, each in held),
        )
        yield gauge(
            "client_age_seconds",
            "Time since it was received.",
            ["model"],
            ((m, each.age) for m, each in held),
        )
        yield gauge(
            "client_failing",
            "1 while the last read of the source failed.",
            [],
            [((), reloader.trouble.current is not None)],
        )
        yield counter(
            "client_errors",
            "Failures of the source or the cache, and predictions that fit no document.",
            [],
            [((), reloader.errors)],
        )


class ReportMetrics(Collector):
    def __init__(self, counts: Callable[[], tuple[int, int]]) -> None:
        self._counts = counts

    def collect(self) -> Iterator[Metric]:
        sent, dropped = self._counts()
        yield counter("reporter_sent", "Events that Kafka acknowledged.", [], [((), sent)])
        yield counter(
            "reporter_dropped",
            "Events dropped: the queue was full, or closed.",
            [],
            [((), dropped)],
        )
