"""`group_metrics: brief` leaves a group few series, and the shipped rules all that they read."""

import re
from collections import Counter

import pytest
from prometheus_client.parser import text_string_to_metric_families

from monitor.reporting.baseline import Baseline
from monitor.reporting.metrics import scrape
from monitor.reporting.view import view_of_engine
from tests.alerts.shipped import RULES
from tests.reporting.test_status_page import WELL
from tests.support.core import NOW, Core

QUERIES = " ".join(rule["expr"] for rule in RULES.values())
SELECTORS = set(re.findall(r"(conformal_\w+){([^}]*)}", QUERIES))
GROUPS = ("strong", "weak", "quiet")


@pytest.fixture(scope="module")
def scrapes():
    """With a judge, and a group that has several reasons, which gives the most series."""
    core = Core({"groups": True, "trust_priority": 1})
    for group, count, misses_in_ten in zip(GROUPS, (300, 300, 3), (0, 6, 0), strict=True):
        for n in range(count):
            name, truth = f"{group}{n}", "unlisted" if n % 10 < misses_in_ten else "A"
            core.predict(name, probs={"A": 0.8, "B": 0.2}, group=group, served={"threshold": 0.5})
            core.label(name, label="A")
            core.label(name, label=truth, priority=1)

    def samples(is_brief):
        text = b"".join(scrape(view_of_engine(core.engine), Baseline(), WELL, NOW, is_brief))
        families = text_string_to_metric_families(text.decode())
        return [sample for family in families for sample in family.samples]

    return samples(False), samples(True)


def is_count(name):
    return name.endswith(("_total", "_bucket", "_count", "_sum"))


def test_a_group_has_at_most_ten_series(scrapes):
    full, brief = (Counter(sample.labels.get("group") for sample in each) for each in scrapes)
    assert all(full[group] > 50 and 5 <= brief[group] <= 10 for group in GROUPS)
    assert brief["weak"] == 10


def test_counters_and_histograms_have_the_same_sums(scrapes):
    def summed(samples):
        sums = Counter()
        for sample in samples:
            if is_count(sample.name):
                labels = {**sample.labels, "group": None}
                sums[sample.name, *sorted(labels.items())] += sample.value
        return dict(sums)

    assert summed(scrapes[1]) == pytest.approx(summed(scrapes[0]))
    grouped = re.findall(r"by \([^)]*group[^)]*\) \(\w*\(?(conformal_\w+)", QUERIES)
    assert grouped
    assert not any(map(is_count, grouped))


def test_each_gauge_that_a_rule_selects_is_the_same(scrapes):
    def selected(samples, name, matchers):
        """Which streams it selects, and their values. A rule needs only one reason of each."""
        wanted = re.findall(r'(group|reason)=(~?)"(.*?)"', matchers)
        return {
            (*sorted({**sample.labels, "reason": ""}.items()), sample.value)
            for sample in samples
            if sample.name == name
            and all(
                sample.labels[label] in (value.split("|") if is_pattern else [value])
                for label, is_pattern, value in wanted
            )
        }

    compared = set()
    for name, matchers in SELECTORS:
        if not is_count(name):
            full, brief = (selected(each, name, matchers) for each in scrapes)
            assert brief == full, name
            compared |= {name for sample in full if ("group", "weak") in sample}
    assert {"conformal_alarm", "conformal_threshold_status", "conformal_verdict_reason"} <= compared
