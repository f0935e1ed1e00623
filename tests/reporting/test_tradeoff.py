"""The summary's `tradeoff`, against a simulation's truth, and how pages and terminals give it."""

import json
import math
import re
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import beta

import monitor
from monitor.core.facts import Predicted
from monitor.core.ingest.parser import EventParser
from monitor.core.models.sampled import chance_of
from monitor.core.packing import pack
from monitor.formats import limits
from monitor.formats.summary import read_status
from monitor.formats.wire import dumps
from monitor.reporting import tradeoff
from monitor.reporting.baseline import Baseline
from monitor.reporting.metrics import scrape
from monitor.reporting.summary import status_of
from monitor.reporting.terminal import as_text, print_status
from monitor.reporting.view import view_of_engine
from monitor.runners.cluster.sampling import sample_predictions
from tests.reporting.test_status_page import WELL, page_of
from tests.support.answers import Answers, HandingOver
from tests.support.core import NOW, Core, config_of, summary_of
from tests.support.pages import table_in, words
from tests.support.stages import Stages
from tests.support.truths import TASKS, model_of, rows_of, truth_of

ROUND = [0.01, 0.02, 0.05, 0.1, 0.2]
TRUTHS = 50_000
Z, TAIL = 4.0, 3e-5
"""One bound, in two forms. About 200 are tested, so chance fails one in under 1% of seeds."""


def fed(core, rows):
    for row in rows:
        core.predict(row["id"], **row)
        core.label(row["id"], **row)
    return core


def core_of(task, count, **settings):
    return fed(Core(config=config_of(model_of(task, **settings))), rows_of(task, count))


def sampled(core):
    return core.models["quiz"].state.versions[""].sampled


def status_text(core):
    status = read_status(json.loads(dumps(status_of(view_of_engine(core.engine), WELL, NOW))))
    return as_text(lambda on: print_status(status, on))


def assert_true(task, rows, labels, predictions, is_conformal=True):
    """The miss rate of an order statistic has a Beta law, and a mean size a standard error."""
    truth = truth_of(task, TRUTHS)
    for row in rows:
        missed, sizes = truth(row["threshold"])
        allowed = math.floor((labels + 1) * row["alpha"])
        low, high = beta(allowed, labels + 1 - allowed).ppf([TAIL, 1 - TAIL])
        chance = Z * math.sqrt(high / TRUTHS)
        assert low * is_conformal - chance <= missed.mean() <= high + chance, row
        error = sizes.std() * math.sqrt(1 / predictions + 1 / TRUTHS)
        assert row["size"] == pytest.approx(sizes.mean(), abs=Z * error), row


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_each_row_gives_the_miss_rate_and_the_size_that_it_says(task):
    core = core_of(task, 4000, alpha=0.15)
    pool = core.stream()
    assert [row["alpha"] for row in pool["tradeoff"]] == sorted([*ROUND, 0.15])
    assert_true(task, pool["tradeoff"], pool["window_labels"], len(sampled(core).features))


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.filterwarnings("ignore:.*nearly useless")
def test_so_does_each_row_of_calibrate(task):
    rows = [row for row in rows_of(task, 3000) if row.get("audit", True)]
    fit = monitor.calibrate(rows, **model_of(task, alpha=0.15))
    found = {row["alpha"]: row for row in fit.tradeoff}
    assert {0.05, 0.1, 0.15, 0.2} <= found.keys()
    assert_true(task, fit.tradeoff, len(rows), 1000, is_conformal=task != "generation")
    assert found[0.15]["threshold"] == fit.threshold
    assert (
        found[0.05]["threshold"] == monitor.calibrate(rows, **model_of(task, alpha=0.05)).threshold
    )


def test_calibrate_gives_each_row_among_shown_answers_by_that_promise():
    rows, model = rows_of("answer", 4000), model_of("answer", promise="shown")
    found = {row["alpha"]: row for row in monitor.calibrate(rows, **model, alpha=0.1).tradeoff}
    assert found[0.2]["threshold"] == monitor.calibrate(rows, **model, alpha=0.2).threshold
    shown = [row["confidence"] > found[0.2]["threshold"] for row in rows]
    assert found[0.2]["size"] == pytest.approx(np.mean(shown))


def test_among_shown_answers_each_row_is_within_its_alpha_and_near_the_best():
    loop = HandingOver(of_shown=1.0, window=2000)
    pool = loop.run(Answers.calibrated().drawn(5000, loop.rng)).stream()
    assert {0.05, 0.1, 0.2} <= {row.alpha for row in pool.tradeoff}
    for row in pool.tradeoff:
        # Confidences are uniform from a half up, and each is its chance of being right.
        share, error = 2 * (1 - row.threshold), (1 - row.threshold) / 2
        chance = math.sqrt(row.alpha * (1 - row.alpha) / (2000 * share))
        assert row.alpha - (Z + 1) * chance <= error <= row.alpha + (Z - 1) * chance, row
        assert row.size == pytest.approx(share, abs=Z * math.sqrt(share * (1 - share) / 2000))


def test_sizes_follow_recent_predictions_with_no_new_label():
    core = core_of("answer", 1000)
    before = core.stream()["tradeoff"]
    for number in range(3000):
        core.predict(number, confidence=1.0)
    assert core.stream()["tradeoff"] == [row | {"size": 1} for row in before] != before


def test_large_predictions_count_in_full_though_fewer_of_them_are_sampled():
    core = Core(config=config_of({"task": "items"}))
    for number, first in enumerate(np.random.default_rng(0).random(1500).tolist()):
        core.predict(number, items=[first] + [1.0] * (0, 99)[number % 2])
        core.label(number, relevant=[0])
    chances = np.array([chance_of(each) for each in sampled(core).features])
    assert chances.max() > 3 * chances.min()
    # Each of the 750 of a kind adds (49.5 / 1500) ** 2 * (1 - chance) / chance to the variance.
    error = 49.5 / 1500 * math.sqrt(sum(750 * (1 - each) / each for each in set(chances)))
    assert core.stream()["tradeoff"][0]["size"] == pytest.approx(50.5, abs=Z * error)


def test_alphas_that_the_labels_cannot_support_are_left_out():
    def alphas(count):
        return [
            row["alpha"] for row in core_of("interval", count, min_labels=20).stream()["tradeoff"]
        ]

    assert [alphas(count) for count in (19, 48, 49, 99)] == [[], ROUND[2:], ROUND[1:], ROUND]


def test_labels_that_give_no_scores_give_no_rows_and_keep_no_sample():
    core = core_of("claims", 400, feedback="served", initial_threshold=0.5)
    assert (core.stream()["tradeoff"], sampled(core).features) == ([], [])


def test_labels_that_never_say_wrong_give_no_rows():
    loop = HandingOver(of_shown=1.0)
    pool = loop.run(Answers(np.linspace(0, 1, 999), np.ones(999)).drawn(1500, loop.rng)).stream()
    assert ("no_misses" in pool.reasons, pool.tradeoff) == (True, [])


def test_only_a_pool_has_rows_and_they_are_of_one_threshold_for_all():
    rows = [row | {"group": "ab"[at % 2]} for at, row in enumerate(rows_of("classification", 600))]
    plain = fed(Core(config=config_of()), rows).stream()["tradeoff"]
    for promise in ("groups", "by_class"):
        core = fed(Core(config=config_of({promise: True})), rows)
        assert core.stream()["tradeoff"] == plain != []
        assert "tradeoff" not in core.stream("a")
        assert "one threshold for all requests" in page_of(core)


def test_the_sample_is_bounded_in_count_and_in_bytes(monkeypatch):
    assert len(sampled(core_of("answer", 3000)).features) == limits.SAMPLED_PREDICTIONS
    monkeypatch.setattr(limits, "SAMPLED_BYTES", 100_000)
    core, probs = Core(), [0.001] * 1000
    for number in range(1000):
        core.predict(number, probs=probs)
    kept = sampled(core).features
    assert len(kept) == 100_000 // len(kept[0])


def test_predictions_too_large_to_sample_give_thresholds_and_no_size():
    core = Core(config=config_of({"min_labels": 20}))
    for number in range(100):
        core.predict(number, probs=[0.0001] * 6000)
        core.label(number, label=0)
    assert [row["size"] for row in core.stream()["tradeoff"]] == [None] * 5
    assert "each alpha" not in page_of(core)


def test_a_crash_a_cluster_and_a_replay_give_the_same_rows():
    rows, model = rows_of("interval", 900), model_of("interval")
    whole, crashed = fed(Core(config=config_of(model)), rows), Core(config=config_of(model))
    for start in range(0, 900, 300):
        fed(crashed, rows[start : start + 300]).restart()
    stages = Stages(config_of(model))
    for start in range(0, 900, 100):
        for topic in ("predictions", "labels"):
            stages.route(topic, [dumps(row) for row in rows[start : start + 100]])
            stages.join()
            stages.calibrate()
    wanted = [pytest.approx(row) for row in whole.stream()["tradeoff"]]
    assert len(wanted) == 5
    assert crashed.stream()["tradeoff"] == whole.stream()["tradeoff"]
    assert summary_of(stages.worker.view(), NOW)["streams"][0]["tradeoff"] == wanted
    assert monitor.replay(rows, **model).summary["streams"][0]["tradeoff"] == wanted


def test_a_busy_cluster_thins_the_sample_as_it_does_other_predictions():
    config = config_of({"task": "answer"})
    parser = EventParser(config.models)
    event = {"confidence": 0.7, "served": {"threshold": 0.5}}
    facts = [parser.prediction({"id": at, **event}, NOW).fact for at in range(8000)]
    whole = [each for each in sample_predictions(facts, 800, (0, 1)) if isinstance(each, Predicted)]
    chance = chance_of(pack(0.7))
    error = math.sqrt(chance * (1 - chance) / len(whole))
    assert np.mean([bool(each.features) for each in whole]) == pytest.approx(chance, abs=Z * error)


def test_a_scrape_works_out_no_row(monkeypatch):
    core = core_of("answer", 300)
    monkeypatch.delattr(tradeoff, "sized_rows")
    assert b"conformal_alpha" in b"".join(
        scrape(view_of_engine(core.engine), Baseline(), WELL, NOW, False)
    )
    with pytest.raises(NameError):
        core.summary()


def test_a_status_without_the_new_fields_is_read_and_printed():
    reply = json.loads(dumps(status_of(view_of_engine(core_of("answer", 300).engine), WELL, NOW)))
    for stream in reply["streams"]:
        del stream["tradeoff"], stream["promise"]
    assert re.search(r"quiz +\* +300", as_text(lambda on: print_status(read_status(reply), on)))


@pytest.mark.parametrize(
    ("promise", "wrong_of", "of"),
    [("shown", "answers", ""), ("all", "questions", ", of all questions,")],
)
def test_the_page_and_status_speak_of_answers(promise, wrong_of, of):
    core = core_of("answer", 1500, promise=promise)
    pool, page, printed = (
        core.stream(),
        words(page_of(core).partition("<body>")[2]),
        status_text(core),
    )
    first, *_, last = pool["tradeoff"]
    for said in (page, printed):
        assert f"At {first['alpha']:.0%} wrong{of} you answer {first['size']:.0%}; " in said
        assert f"; at 20%, {last['size']:.0%}." in said
        assert f"wrong, of recent {wrong_of}" in said.lower()
    wrong, (low, high) = 1 - pool["recent_coverage"], pool["recent_interval"]
    assert f"Recently answered{pool['recent_size']:.1%}" in page
    assert f"{wrong:.1%} {1 - high:.1%} to {1 - low:.1%}" in page
    assert re.search(rf"{pool['recent_size']:.1%} +{wrong:.1%} +\S+ +10.0%", printed)
    assert not re.search("(Recent|Mean) (coverage|size)|Coverage;", page)


def test_infinity_is_said_to_hand_everything_over():
    core = core_of("answer", 5)
    assert "Infinity everything is handed over" in words(page_of(core))
    assert "Infinity (everything is handed over)" in status_text(core)
    assert "handed over" not in words(page_of(core_of("interval", 5)))


def dot_and_line(html):
    figure = re.search(r'class="charts tradeoff">.*?</figure>', html, re.S)[0]
    points = [
        re.findall(r"[ML]([\d.]+ [\d.]+)", re.search(rf'class="{name}" d="(.*?)"', figure)[1])
        for name in ("today", "line")
    ]
    return *points, words(figure)


def test_the_page_the_report_and_a_notebook_mark_todays_alpha(tmp_path: Path):
    rows, model = rows_of("answer", 1000), model_of("answer", alpha=0.03)
    monitor.replay(rows, **model).save(tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text()
    fit = monitor.calibrate(rows, **model)
    page = page_of(fed(Core(config=config_of(model)), rows))
    for html in (page, report, unescape(fit._repr_html_())):
        dot, line, said = dot_and_line(html)
        assert (dot, len(line)) == ([line[2]], 6)
        assert "the dot is today's, 3%" in said
    assert list(table_in(report, "Rules")[0])[1:4] == [
        "Wrong, of all questions",
        "Worst stretch",
        "Answered",
    ]
    assert re.search(r"It answered [\d.]+% of questions, with", report)
    own = fit.tradeoff[2]
    assert re.search(rf"3% +{own['threshold']:.4g} +{own['size']:.0%} +<- configured", repr(fit))
