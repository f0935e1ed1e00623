"""What the status page says of a state. `test_in_a_browser.py` has how it looks and behaves."""

import re
from dataclasses import replace

import pytest

from monitor.core.facts import Pin
from monitor.core.models.incidents import Incident
from monitor.formats.slices import GROUP, POOL, Slice
from monitor.reporting.health import Health
from monitor.reporting.pages.status import status_page
from monitor.reporting.summary import status_of
from monitor.reporting.view import view_of_engine
from tests.support.core import DAY, NOW, Core
from tests.support.pages import table_in, ticks_in, words

TASK = {"task": "classification"}
SERVED = {"probs": {"A": 0.7, "B": 0.3}, "served": {"threshold": 0.5}}
WELL = Health(
    broker_reachable=True,
    problem=None,
    missing_topics=[],
    lag={"labels": 0},
    read_up_to=NOW,
    loop_age=0,
    publish_failures={},
)


def page_of(core, **health):
    core.commit()
    view = view_of_engine(core.engine)
    return status_page(view, status_of(view, replace(WELL, **health), NOW), "nonce")


def headline(page):
    return words(re.search(r"<header.*?</header>", page, re.S)[0])


def card_titles(page):
    return [words(each) for each in re.findall(r'class="card".*?<h2>(.*?)</h2>', page, re.S)]


def labelled(core, count=300, misses_in_ten=1, start=NOW, step=0, label=None, **fields):
    for number in range(count):
        event_id, time = f"{fields} {start} {number}", start + number * step
        core.predict(event_id, time, **SERVED, **fields)
        truth = "B" if number % 10 < misses_in_ten else "A"
        core.label(event_id, time, **{"label": truth, **(label or {})})


@pytest.mark.parametrize(
    ("traffic", "health", "said"),
    [
        ({}, {}, ["The promise is being kept."]),
        ({"label": {"weight": -1}}, {}, ["in doubt.", "100% of recent labels were refused"]),
        ({"start": NOW - 3 * DAY}, {}, ["not known", "No label has been learnt for 3 days"]),
        ({}, {"loop_age": 600}, ["not known", "has not turned for 10 minutes"]),
        (
            {},
            {"read_up_to": NOW - 7200, "lag": {"labels": 90_000}},
            ["not known", "2 hours behind its topics, with a lag of 90,000"],
        ),
    ],
    ids=["healthy", "refused", "none for days", "stuck", "lag"],
)
def test_the_headline_is_green_only_with_evidence_and_otherwise_says_why(traffic, health, said):
    core = Core()
    labelled(core, **traffic)
    shown = headline(page_of(core, **health))
    assert [each for each in said if each not in shown] == []


def test_labels_that_match_nothing_put_the_headline_in_doubt():
    core = Core()
    for number in range(50):
        core.predict(number, NOW - 60, **SERVED)
        core.label(f"other {number}", NOW - 60, label="A")
    core.engine.advance(NOW)
    shown = headline(page_of(core))
    assert shown.startswith("The promise is in doubt.")
    assert "found no prediction with their id" in shown


@pytest.mark.slow
def test_a_small_lasting_shortfall_is_broken():
    core = Core({"adapt": "frozen"})
    for number in range(5000):
        core.predict(number, **SERVED)
        core.label(number, label="A" if number % 8 else "B")
    shown = headline(page_of(core))
    assert shown.startswith("The promise is broken.")
    assert "give 0.875, and the target is 0.900. under_target" in shown


@pytest.mark.slow
def test_a_weak_promised_group_among_200_is_first_and_breaks_the_model():
    core = Core({"groups": True})
    for number in range(200):
        # Some are at 0.5 by the luck of two labels, which is lower but proves nothing.
        count, misses = (200, 4) if number == 63 else (2, 1) if number % 9 == 0 else (30, 0)
        labelled(core, count, misses, group=f"g{number:03}")
    page = page_of(core)
    first, *others = table_in(page, "Groups")
    assert (first["Group"], first["Verdict"].split()[0], len(others)) == ("g063", "broken", 199)
    assert headline(page).startswith("The promise is broken.")
    assert "group 'g063' at 0.600" in headline(page)


def test_models_go_worst_first_and_a_broken_shadow_stays_out_of_the_headline():
    core = Core(models={"a_trial": {**TASK, "shadow": True}, "good": TASK, "new": TASK})
    labelled(core, misses_in_ten=5, model="a_trial")
    labelled(core, model="good")
    page = page_of(core)
    assert headline(page).startswith("The promise is being kept.")
    assert "a_trial" not in headline(page)
    assert "No predictions yet for new." in headline(page)
    labelled(core, 20, model="new")
    assert [title.split()[:4:2] for title in card_titles(page_of(core))] == [
        ["new", "unknown"],
        ["good", "kept"],
        ["a_trial", "broken"],
    ]


@pytest.mark.parametrize(("worse", "better"), ["ab", "ba"])
def test_of_two_broken_models_the_headline_gives_the_figures_of_the_worse(worse, better):
    core = Core(models={"a": TASK, "b": TASK})
    labelled(core, misses_in_ten=6, model=worse)
    labelled(core, misses_in_ten=4, model=better)
    shown = headline(page_of(core))
    assert f"{worse}: Coverage fell to 0.400" in shown
    assert f"{better}: Coverage" not in shown


def test_an_open_coverage_incident_comes_before_any_number_of_newer_ones():
    core = Core()
    labelled(core, misses_in_ten=5)
    incidents = core.models["quiz"].state.incidents
    for at in range(1000, 1060):
        drift = {"model_version": "", "raised_at": at, "raised_time": NOW + at, "shift": 0.2}
        ended = {"cleared_at": at, "cleared_time": NOW + at}
        incidents.open.append(Incident("score_drift", slice=Slice(GROUP, f"g{at}"), **drift))
        incidents.cleared.append(Incident("coverage", slice=POOL, **drift, **ended))
    page = page_of(core)
    rows = table_in(page, "Incidents")
    assert rows[0]["Alarm"].startswith("coverage decay")
    assert {row["Cleared"] for row in rows} == {"still open"}
    assert "102 more, of which 42 are open" in words(page)


def test_each_reason_for_refusal_keeps_its_examples():
    core = Core()
    core.predict("early", model="quizz", **SERVED)
    for number in range(100):
        core.label(number, label="A", weight=-1)
    page = page_of(core)
    assert "quizz" in table_in(page, "Examples of unknown_model")[0]["Cause"]
    assert len(table_in(page, "Examples of invalid_label")) == 3


@pytest.mark.parametrize("confidences", [[0.0], [0.0, 5e-324], [-1.7e308, 1.7e308]])
def test_a_flat_or_extreme_threshold_is_drawn_inside_its_box(confidences):
    core = Core({"task": "answer", "window": 100})
    for number in range(600):
        core.predict(number, confidence=confidences[number * len(confidences) // 600])
        core.label(number, correct=number % 2 == 0)
    (path,) = re.findall(r'data-key="Threshold".*? d="(.*?)"', page_of(core), re.S)
    numbers = [float(each) for each in re.split(r"[ MLh]", path) if each]
    assert numbers
    assert all(0 <= each <= 100 for each in numbers)


def test_the_overflow_is_explained():
    core = Core({"max_groups": 1, "max_versions": 1})
    for version, group in (("v1", "art"), ("v1", "law"), ("v2", "art")):
        labelled(core, 5, model_version=version, group=group)
    said = words(page_of(core))
    assert "__overflow__ the groups past max_groups" in said
    assert "__overflow__ the versions past max_versions" in said


def test_it_says_how_long_labels_are_held_and_why():
    core = Core({"label_wait": "6h"})
    labelled(core, 40)
    said = words(page_of(core))
    assert "until their prediction is 6 hours old, as label_wait says so. Held now: 40." in said


def test_the_axes_have_dates():
    core = Core({"window": 200})
    labelled(core, 600, start=NOW - 599 * 600, step=600)
    first, *_, last = ticks_in(page_of(core))
    assert (first[:10], last) == ("2027-01-11", "2027-01-15 08:00 UTC")


def test_labels_in_batches_leave_no_gaps_in_the_line_of_sizes():
    core = Core({"window": 200})
    for batch in (range(300), range(300, 600)):
        for number in batch:
            core.predict(number, **SERVED)
        for number in batch:
            core.label(number, label="A")
    (path,) = re.findall(r'data-key="Mean size".*? d="(.*?)"', page_of(core), re.S)
    assert path.count("M") == 1
    assert "L100.0 " in path


def test_a_pin_is_shown_with_its_reason_as_text():
    core = Core()
    labelled(core)
    pin = {"model_version": "", "slice": POOL, "pinned_at": NOW, "expires_at": NOW + DAY}
    core.models["quiz"].state.pins.append(Pin(threshold=0.7, reason="<b>bad</b> labels", **pin))
    (row,) = table_in(page_of(core), "Pinned thresholds")
    assert (row["Reason"], row["Until"]) == ("<b>bad</b> labels", "2027-01-16 08:00:00 UTC")


@pytest.mark.slow
def test_a_chart_reaches_back_to_an_incident_that_fast_traffic_has_left_behind():
    core = Core({"window": 100, "min_labels": 100})
    labelled(core, 300, start=NOW - 600, step=0.02)
    labelled(core, 60, misses_in_ten=8, start=NOW - 594, step=0.02)
    labelled(core, 4000, misses_in_ten=1, start=NOW - 592, step=0.02)
    core.restart()
    page = page_of(core)
    chart = re.search(r'<figure data-key="Coverage">.*?</figure>', page, re.S)[0]
    assert 'class="incident"' in chart
    assert float(re.search(r"between ([\d.]+) and", chart)[1]) < 0.5
    assert table_in(page, "Incidents")[0]["What happened"].startswith("Coverage fell to 0.")
