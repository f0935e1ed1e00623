"""Segments and classes in the metrics, on the status page and in a terminal."""

import io

import pytest
from prometheus_client.parser import text_string_to_metric_families

from monitor.core.facts import Pin
from monitor.formats.slices import CLASS, SEGMENT, Slice
from monitor.reporting import terminal
from monitor.reporting.baseline import Baseline
from monitor.reporting.metrics import scrape
from monitor.reporting.summary import status_of
from monitor.reporting.view import view_of_engine
from tests.reporting.test_status_page import WELL, page_of
from tests.support.core import NOW, Core
from tests.support.pages import table_in

SEGMENTED = {"segments": ["language", "tier"]}
HOSTILE = '<img src=x>"} 1\\n{0}[bold]'


def send(core, name, count, misses_in_ten, batch=""):
    """`name` is both the true class and the language."""
    for n in range(count):
        event_id, score = f"{batch}{name}{n}", 0.8 if n % 10 < misses_in_ten else 0.2
        segments = {"language": name, "tier": "free"}
        probs = {name: 1 - score, "never": score}
        core.predict(event_id, probs=probs, segments=segments, served={"threshold": 0.5})
        core.label(event_id, label=name)


def with_a_weak_part(model, name="weak"):
    core = Core(model)
    send(core, "good", 300, 0)
    send(core, name, 60, 5)
    return core


def samples(core, name, baseline=None):
    text = b"".join(scrape(view_of_engine(core.engine), baseline or Baseline(), WELL, NOW)).decode()
    families = text_string_to_metric_families(text)
    return [s for family in families for s in family.samples if s.name == f"conformal_{name}"]


def by(label, found):
    return {sample.labels[label]: sample.value for sample in found}


def printed(show, core):
    on = terminal.console()
    on.file = io.StringIO()
    show(status_of(view_of_engine(core.engine), WELL, NOW), on)
    return [" ".join(line.split()) for line in on.file.getvalue().splitlines()]


def test_segments_count_apart_from_groups_and_from_zero_after_a_restart():
    core = with_a_weak_part(SEGMENTED)
    assert by("value", samples(core, "segment_misses_total")) == {"good": 0, "weak": 30, "free": 30}
    assert sum(each.value for each in samples(core, "labels_total")) == 360
    core.restart()
    baseline = Baseline().plus(view_of_engine(core.engine))
    send(core, "weak", 10, 2, batch="later")
    counted = by("value", samples(core, "segment_misses_total", baseline))
    assert counted == {"good": 0, "weak": 2, "free": 2}


@pytest.mark.parametrize(
    ("by_class", "shown"), [(True, {"good": 1, "weak": 1}), (False, {"weak": 0})]
)
def test_a_class_has_series_if_it_is_promised_or_broken(by_class, shown):
    promised = by("class", samples(with_a_weak_part({"by_class": by_class}), "class_promised"))
    promised.pop("__other__", None)
    assert promised == shown


def test_hostile_names_stay_text():
    core = with_a_weak_part(SEGMENTED, HOSTILE)
    assert by("value", samples(core, "segment_coverage_ratio"))[HOSTILE] == 0.5
    assert by("class", samples(core, "class_coverage_ratio")) == {HOSTILE: 0.5}
    page = page_of(core)
    assert "<img" not in page
    assert table_in(page, "Classes")[0]["Class"] == f"class {HOSTILE}"
    assert any(
        line.startswith(f"quiz {HOSTILE} 60") for line in printed(terminal.print_status, core)
    )


@pytest.mark.parametrize(
    ("model", "part", "table", "heading", "name"),
    [
        (SEGMENTED, Slice(SEGMENT + "language", "weak"), "Segments", "Segment", "language weak"),
        ({"by_class": True}, Slice(CLASS, "weak"), "Classes", "Class", "class weak"),
    ],
)
def test_the_page_names_a_weak_part_first_and_in_its_pin_and_incident(
    model, part, table, heading, name
):
    core = with_a_weak_part(model)
    send(core, "weak", 60, 5, batch="later")  # A class starts afresh with its own threshold.
    core.models["quiz"].state.pins.append(Pin(None, part, 0.7, "why", NOW))
    page = page_of(core)
    first = table_in(page, table)[0]
    assert (first[heading], first["Verdict"].split()[0], first["Threshold"]) == (
        name,
        "broken",
        "0.7",
    )
    assert table_in(page, "Pinned thresholds")[0]["Stream"] == f"quiz {name}"
    assert f"quiz {name}" in [row["Stream"] for row in table_in(page, "Incidents")]


@pytest.mark.parametrize("show", [terminal.print_status, terminal.print_summary])
def test_a_terminal_lists_segments_and_the_weakest_classes(show):
    core = with_a_weak_part(SEGMENTED)
    for name in "abcde":
        send(core, name, 1, 0)
    lines = printed(show, core)
    assert any(line.startswith("quiz language=weak 60") and "broken" in line for line in lines)
    first = lines.index("model class labels coverage recent verdict") + 2
    assert lines[first] == "quiz weak 60 0.500 0.500 broken"
    assert lines[first + 5] == "these are the weakest; --json lists 2 more classes"
