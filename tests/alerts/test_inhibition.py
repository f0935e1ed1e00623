"""Which alerts silence which, on a real Alertmanager."""

import re

import pytest

from monitor.reporting.verdict import REASONS
from tests.alerts.shipped import PROMETHEUS, RULES
from tests.support.alertmanager import alertmanager
from tests.support.processes import eventually

POOLED, GROUP = {"group": "*"}, {"group": "law"}
SEGMENT, CLASS = {"segment": "language", "value": "de"}, {"class": "refund"}


@pytest.fixture
def manager(tmp_path):
    with alertmanager(tmp_path) as started:
        yield started


def alert(name, **labels):
    name = f"Conformal{name}"
    return {"alertname": name, **RULES[name]["labels"], **labels}


def verdict(reason):
    return alert(f"Verdict{REASONS[reason].capitalize()}", reason=reason)


def silenced(manager, labels):
    (held,) = manager.held(**labels)
    return bool(held["status"]["inhibitedBy"])


@pytest.mark.slow
def test_a_cause_silences_its_own_symptoms_and_not_those_elsewhere(manager):
    pairs = [
        ("instance", alert("MonitorStuck"), alert("Lagging")),
        ("instance", alert("BrokerUnreachable"), alert("PublishFailing")),
        ("instance", alert("TopicMissing"), alert("LabelsStopped")),
        ("instance", alert("JoinRateFalling"), alert("LabelsStopped")),
        ("instance", alert("PublishFailing", to="file"), alert("StaleThresholds")),
        ("model", alert("CoverageDecay", **POOLED), alert("CoverageDecay", **GROUP)),
        ("model", alert("CoverageDecay", **POOLED), alert("WeakGroup", **GROUP)),
        ("model", alert("CoverageDecay", **POOLED), alert("CoverageDecay", **SEGMENT)),
        ("model", alert("CoverageDecay", **POOLED), alert("CoverageDecay", **CLASS)),
        ("model", alert("ShadowCoverageDecay", **POOLED), alert("WeakClass", **CLASS)),
        ("model", alert("ScoreDrift", **POOLED), alert("SetsGrowing")),
        ("model", alert("UnlistedClasses"), alert("ThresholdSaturated", **POOLED)),
        ("model", alert("UnlistedClasses"), verdict("unrestricted")),
        ("model", alert("UnlistedClasses"), verdict("under_target")),
        ("model", alert("UnlistedClasses"), verdict("weak_group")),
        ("model", alert("UnlistedClasses"), verdict("weak_class")),
        ("model", alert("UnlistedClasses"), verdict("weak_segment")),
        ("model", alert("UninformativeScores"), alert("SetsGrowing")),
        ("model", alert("NoMisses"), alert("LabelBias", **POOLED)),
        ("model", alert("PredictionsRefused"), alert("JoinRateFalling")),
        ("model", alert("PredictionsRefused"), alert("LabelsStopped", instance="a")),
        ("model", verdict("under_target"), verdict("weak_group")),
        ("model", verdict("under_target"), verdict("weak_class")),
        ("model", verdict("under_target"), verdict("weak_segment")),
        ("model", verdict("behind"), verdict("no_recent_labels")),
        ("model", verdict("behind"), alert("TooFewLabels", reason="few_labels")),
    ]
    for number, (shared, cause, symptom) in enumerate(pairs):
        here, elsewhere = {shared: f"here-{number}"}, {shared: f"elsewhere-{number}"}
        manager.post(cause | here, symptom | here, symptom | elsewhere)
        eventually(lambda labels=symptom | here: silenced(manager, labels))
        assert not silenced(manager, cause | here), cause
        assert not silenced(manager, symptom | elsewhere), symptom


@pytest.mark.slow
def test_a_lesser_verdict_does_not_silence_broken(manager):
    place = {"model": "quiz"}
    lesser = ["refused_labels", "judge_only", "unrestricted", "behind", "no_recent_labels"]
    manager.post(*(verdict(reason) | place for reason in ["under_target", *lesser]))
    eventually(lambda: silenced(manager, verdict("no_recent_labels") | place))
    assert not silenced(manager, verdict("under_target") | place)


@pytest.mark.slow
def test_no_warning_silences_a_page(manager):
    place = {"instance": "a", "model": "quiz"}
    alerts = [alert(name.removeprefix("Conformal"), **place) for name in RULES]
    critical = [each for each in alerts if each["severity"] == "critical"]
    pages = [each | part for each in critical for part in (GROUP, SEGMENT, CLASS)]
    warnings = [each | POOLED for each in alerts if each["severity"] == "warning"]
    manager.post(*warnings, *pages)
    eventually(lambda: all(silenced(manager, warning) for warning in warnings))
    assert [page for page in pages if silenced(manager, page)] == []


def test_the_example_names_only_alerts_that_exist():
    patterns = re.findall(r'alertname=~?"(.*?)"', (PROMETHEUS / "alertmanager.yml").read_text())
    assert patterns
    for pattern in patterns:
        matched = [name for name in RULES if re.fullmatch(pattern, name)]
        assert len(matched) > pattern.count("|"), pattern
