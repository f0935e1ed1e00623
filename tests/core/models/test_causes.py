"""An incident's causes, depth and ids, against the slice that a simulation made worse."""

from itertools import pairwise

import numpy as np
import pytest

from monitor.core.models.document import build_document
from monitor.core.packing import pack, unpack
from monitor.formats import limits
from monitor.formats.errors import ConfigError
from tests.support.core import NOW, Core, closed_loop, config_of, model_of
from tests.support.falls import BAD_APP, FallLoop, only
from tests.support.timed import START

FROZEN = {"adapt": "frozen", "initial_threshold": 0.9}
SERVED = {"threshold": 0.5}


def pooled(incidents, kind="coverage"):
    (found,) = (each for each in incidents if each.get("group") == "*" and each["kind"] == kind)
    return found


def send(core, count, misses, seed=0, classes="ABCD", **fields):
    """`misses` gives the chance of a miss from the true class. Returns the ids that missed."""
    rng, missed = np.random.default_rng(seed), []
    for number in range(count):
        truth, event_id = classes[rng.integers(len(classes))], f"{seed}-{number}"
        is_miss = rng.random() < misses(truth)
        scores = dict.fromkeys(classes, 0.95) | {truth: rng.random() / 2.5 + 0.51 * is_miss}
        core.predict(event_id, scores=scores, served=SERVED, **fields)
        core.label(event_id, label=truth)
        missed += [event_id] * is_miss
    return missed


def classifier(**settings):
    return Core(config=config_of({"score": "given", **settings}))


def a_class(core, name):
    return next(each for each in core.stream()["classes"] if each["class"] == name)


@pytest.fixture(scope="module")
def fallen():
    return FallLoop(0, 0.2, **FROZEN).run(2000).run(1500, only(BAD_APP, 0.7))


def test_one_bad_app_is_named_and_the_region_that_holds_it_is_not(fallen):
    incidents = fallen.incidents()
    assert {each.get("value") for each in incidents} == {None, BAD_APP, "region-7"}
    for incident in incidents:
        (cause,) = incident["causes"]
        assert (cause["dimension"], cause["value"]) == ("app", BAD_APP)
        assert cause["coverage"] == pytest.approx(1 - cause["misses"] / cause["labels"])
        assert abs(cause["coverage"] - 0.27) < 4 * np.sqrt(0.27 * 0.73 / cause["labels"])
        assert {fallen.missed[each] for each in incident["examples"]} == {BAD_APP}


def test_the_depth_and_the_time_are_those_of_the_fall(fallen):
    incident, truth = pooled(fallen.incidents()), 0.9 * (1 - 0.2 * 0.7)
    assert truth - 4 * np.sqrt(truth * (1 - truth) / 200) < incident["lowest_coverage"] < truth
    (stored,) = (
        e for e in fallen.model.state.incidents.open if e.kind == "coverage" and not e.slice.segment
    )
    assert abs(stored.fell_time - (START + 2000)) < 200
    assert f"app = {BAD_APP} holds" in fallen.summary()["explanations"]["coverage_alarm"]


def test_the_pool_lists_its_latest_misses(fallen):
    latest = [each for each in fallen.missed if int(each[2:]) <= fallen.served - 100]
    assert fallen.summary()["streams"][0]["missed_ids"] == latest[-limits.EXAMPLE_IDS :]


def test_a_fall_everywhere_has_no_cause():
    incident = pooled(FallLoop(0, **FROZEN).run(2000).run(1500, lambda _: 0.2).incidents())
    assert (incident["causes"], len(incident["examples"])) == ([], limits.EXAMPLE_IDS)
    assert incident["explanation"].endswith("no slice stands out.")


def test_two_causes_come_largest_first():
    loop = FallLoop(0, 0.2, **FROZEN).run(2000)
    loop.run(2000, lambda app: 0.7 * (app == BAD_APP) + 0.6 * app.endswith("3"))
    first, second = pooled(loop.incidents())["causes"]
    assert (first["value"], second["value"]) == (BAD_APP, "region-3")
    assert 1 >= first["share"] + second["share"] > 0.85


def test_a_class_that_was_always_weak_is_no_cause_of_a_fall_everywhere():
    core = classifier()
    send(core, 3000, lambda truth: 0.28 if truth == "A" else 0.03)
    send(core, 1500, lambda truth: 0.61 if truth == "A" else 0.11, seed=1)  # Four times the odds.
    assert pooled(core.summary()["alarms"])["causes"] == []


@pytest.mark.slow
def test_a_lasting_shortfall_opens_an_incident():
    core = classifier()
    send(core, 9000, lambda _: 0.135)
    incident = pooled(core.summary()["alarms"], "under_target")
    assert incident["cleared_at"] is None
    assert incident["lowest_coverage"] < 0.865


def test_a_corrected_miss_is_no_example():
    core = classifier()
    for number in range(60):
        core.predict(number, scores={"A": 0.1, "B": 0.9}, served=SERVED)
        core.label(number, label="B")
    wrong = [*pooled(core.summary()["alarms"])["examples"], *core.stream()["missed_ids"]]
    for event_id in wrong:
        core.label(event_id, NOW + 1, label="A")
    assert not {*pooled(core.summary()["alarms"])["examples"], *core.stream()["missed_ids"]} & set(
        wrong
    )
    assert len(core.stream()["missed_ids"]) == limits.EXAMPLE_IDS


def test_a_restart_changes_no_diagnosis():
    summaries = []
    for restarts in (False, True):
        core = classifier()
        for seed in range(6):
            send(core, 150, lambda truth, at=seed: 0.7 if truth == "B" and at > 2 else 0.1, seed)
            core.restart() if restarts else core.commit()
        summaries.append(core.summary())
    assert summaries[0] == summaries[1]
    assert pooled(summaries[0]["alarms"])["causes"][0]["value"] == "B"


@pytest.mark.slow
def test_a_class_has_figures_as_recent_as_its_verdict():
    core = classifier()
    send(core, 4000, lambda _: 0.08, classes="AB")
    send(core, 300, lambda truth: 0.59 if truth == "A" else 0.08, 1, "AB")
    fallen = a_class(core, "A")
    assert fallen["verdict"] == "broken"
    assert abs(fallen["recent_coverage"] - 0.41) < 4 * np.sqrt(0.25 / 150)
    send(core, 5000, lambda _: 0.06, 2, "AB")
    mended = a_class(core, "A")
    assert mended["verdict"] != "broken"
    assert abs(mended["recent_coverage"] - 0.94) < 4 * np.sqrt(0.06 / 1000)


def test_classes_that_fell_with_the_pool_recover_with_it_but_for_one_that_stays_weak():
    core, classes = classifier(), "ABCDEFGH"
    send(core, 1000, lambda _: 0.08, classes=classes)
    send(core, 800, lambda _: 0.5, 1, classes)
    assert {each["verdict"] for each in core.stream()["classes"]} == {"broken"}
    send(core, 1800, lambda truth: 0.3 if truth == "C" else 0.02, 2, classes)
    assert core.stream()["verdict"] == "kept"
    assert [e["class"] for e in core.stream()["classes"] if e["verdict"] == "broken"] == ["C"]


def test_a_broken_stream_that_reads_well_again_says_why_it_is_still_broken():
    core = classifier()
    send(core, 500, lambda _: 0.08)
    send(core, 60, lambda _: 0.7, 1)
    send(core, 800, lambda _: 0.01, 2)
    stream = core.stream()
    assert (stream["verdict"], stream["recent_coverage"] > 0.9) == ("broken", True)
    said = stream["explanations"]["coverage_alarm"]
    assert said.startswith("Coverage fell to 0.")
    assert "has not yet lasted long enough" in said


def test_what_is_kept_is_bounded_and_still_shows_an_old_fall():
    model, rng = model_of(window=200, **FROZEN), np.random.default_rng(0)
    closed_loop(model, np.concatenate([rng.random(1000), 2 * rng.random(100), rng.random(15_000)]))
    version = unpack(pack(model.state), type(model.state)).versions[""]
    marks = version.pooled.history.marks()
    assert len(marks) <= 120
    assert len(version.recent.table()) <= 1.25 * model.config.recent_labels + 50
    spans = pairwise(marks)
    old = [
        (b.missed_weight - a.missed_weight) / (b.weight - a.weight)
        for a, b in spans
        if b.labels < 2000
    ]
    assert max(old) > 0.3


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings", [{}, {"by_class": True}, {"groups": True}, {"segments": ["tier"]}]
)
def test_watch_changes_no_threshold_and_no_verdict(settings):
    seen = []
    for watch in ([], ["app"]):
        core, rng = classifier(watch=watch, **settings), np.random.default_rng(0)
        for number in range(1500):
            app, group = str(rng.choice(["ios", "web", "web", "web", "web"])), str(number % 2)
            scores = {"A": 1 - rng.random() ** (5 if app == "ios" else 0.3), "B": 1}
            core.predict(number, scores=scores, group=group, segments={"app": app, "tier": group})
            core.label(number, label="A")
        document = build_document(core.models["quiz"], 1, "test", NOW)
        seen.append((document, core.summary()["verdict"]))
    assert seen[0] == seen[1]
    (ios,) = (each for each in core.summary()["segments"] if each["value"] == "ios")
    assert (ios["verdict"], ios["promised"]) == ("broken", False)
    assert "ios" not in repr(document)


def test_a_key_cannot_be_watched_twice():
    with pytest.raises(ConfigError, match="`watch` names one twice"):
        config_of({"watch": ["app", "app"]})
