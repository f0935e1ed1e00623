"""Our writer of Prometheus's text format gives the very bytes that prometheus-client would."""

from itertools import accumulate
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from monitor.reporting.exposition import Histogram, Series, counter, gauge

NAMES = ("model", "group")
VALUES = st.tuples(*[st.text('a{}0"\\\n\r,= é😀')] * 2)
NUMBERS = (st.floats(allow_nan=False) | st.integers(0, 2**62) | st.booleans()).map(lambda n: n + 0)


def by_the_library(family):
    return generate_latest(SimpleNamespace(collect=lambda: [family])).decode()


@given(st.lists(st.tuples(VALUES, NUMBERS), max_size=3), st.integers(0, 2))
def test_counters_and_gauges(samples, width):
    samples = [(values[:width], number) for values, number in samples]
    for ours, theirs in ((counter, CounterMetricFamily), (gauge, GaugeMetricFamily)):
        family = theirs("conformal_x", "About.", labels=NAMES[:width])
        for values, number in samples:
            family.add_metric(values, number)
        assert ours("x", "About.", NAMES[:width], samples) == by_the_library(family)


COUNTS = st.lists(st.integers(0, 10**9), min_size=3, max_size=3)


@given(st.lists(st.tuples(VALUES, st.sampled_from([2.5, 7.0]), COUNTS, NUMBERS), max_size=4))
def test_histograms(samples):
    family = HistogramMetricFamily("conformal_x", "About.", labels=NAMES)
    for values, bound, counts, total in samples:
        buckets = zip(("0.0", str(bound), "+Inf"), accumulate(counts), strict=True)
        family.add_metric(values, list(buckets), total)
    series = Series(NAMES, [values for values, *_ in samples])
    ours = [Histogram((0, bound), counts, total) for _, bound, counts, total in samples]
    assert series.histogram("x", "About.", ours) == by_the_library(family)


def test_an_unknown_value_has_no_sample():
    assert gauge("x", "About.", (), [((), None)]) == gauge("x", "About.", (), [])
    assert gauge("x", "", ["a"], [("1", None), ("2", 5)]) == gauge("x", "", ["a"], [("2", 5)])
