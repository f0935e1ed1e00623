"""The serving side's own metrics. Imported only when a registry is given."""

from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from monitor.client.reloader import Reloader


class ReloadMetrics(Collector):
    """Prometheus metrics for a client's thresholds: revision, age and errors."""

    def __init__(self, reloader: Reloader) -> None:
        self._reloader = reloader

    def collect(self) -> Iterator[Metric]:
        reloader = self._reloader
        revisions = GaugeMetricFamily(
            "conformal_client_revision", "The revision held.", labels=["model"]
        )
        ages = GaugeMetricFamily(
            "conformal_client_age_seconds", "Time since it was received.", labels=["model"]
        )
        for model, held in reloader.held.items():
            revisions.add_metric([model], held.table.document.revision)
            ages.add_metric([model], held.age)
        yield revisions
        yield ages
        yield GaugeMetricFamily(
            "conformal_client_failing",
            "1 while the last read of the source failed.",
            reloader.problems.current is not None,
        )
        yield CounterMetricFamily(
            "conformal_client_errors",
            "Failures of the source or the cache, and predictions that fit no document.",
            reloader.errors,
        )


class ReportMetrics(Collector):
    """Prometheus metrics for a reporter's sent and dropped events."""

    def __init__(self, counts: Callable[[], tuple[int, int]]) -> None:
        self._counts = counts

    def collect(self) -> Iterator[Metric]:
        sent, dropped = self._counts()
        yield CounterMetricFamily(
            "conformal_reporter_sent", "Events that Kafka acknowledged.", sent
        )
        yield CounterMetricFamily(
            "conformal_reporter_dropped", "Events dropped: the queue was full, or closed.", dropped
        )
