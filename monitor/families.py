"""Shorthands for Prometheus metric families."""

from collections.abc import Iterable, Sequence

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric


def counter(
    name: str, about: str, labels: Sequence[str], samples: Iterable[tuple[Sequence[str], float]]
) -> Metric:
    family = CounterMetricFamily(f"conformal_{name}", about, labels=labels)
    for values, count in samples:
        family.add_metric(values, count)
    return family


def gauge(
    name: str,
    about: str,
    labels: Sequence[str],
    samples: Iterable[tuple[Sequence[str], float | None]],
) -> Metric:
    family = GaugeMetricFamily(f"conformal_{name}", about, labels=labels)
    for values, value in samples:
        if value is not None:  # A NaN would fire no alert, and poison every average.
            family.add_metric(values, value)
    return family
