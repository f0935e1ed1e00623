"""`promise: shown` at alpha 0.05, against the truth. A confidence here is the chance of being right."""

import math

import numpy as np
import pytest
from msgspec.msgpack import decode

from monitor.core.calibration.risk_curve import RiskCurve
from monitor.core.facts import Forget
from monitor.core.packing import pack
from tests.support.answers import Answers, HandingOver
from tests.support.core import NOW, Core, config_of
from tests.support.data import write_rows

CALIBRATED = Answers.calibrated()
OVERCONFIDENT = Answers(CALIBRATED.confidences, CALIBRATED.chances**4)
BEST_SHARE = 0.2
"""Over 0.9."""


def drawn(count, pool=CALIBRATED):
    return pool.drawn(count, np.random.default_rng(count))


def most_error(labels):
    """What a threshold may let through, when so many labels of shown answers are behind it."""
    return 0.05 + 3 * math.sqrt(0.05 * 0.95 / labels)


def curve_of(rows):
    curve = RiskCurve()
    for key, (confidence, is_wrong) in enumerate(rows):
        curve.add((confidence, is_wrong, 1.0, 0.0, key), True, 1000)
    return curve


def test_the_curve_is_read_over_the_mix_and_is_pessimistic_under_its_labels():
    rows = [(0.9, n < 10) for n in range(100)] + [(0.6, n < 30) for n in range(100)]
    found = curve_of(rows).over(np.array([0.95, 0.9, 0.7, 0.5]), 0.05)
    assert found.shares.tolist() == [0.25, 0.5, 0.75, 1]
    assert found.errors == pytest.approx([0.1, 0.1, 0.5 / 3, 1.1 / 4])
    both = math.sqrt(4 * 0.09 / 100 + 0.21 / 100)
    assert found.standard_errors == pytest.approx([0.03, 0.03, both / 3, both / 4])


def test_many_hidden_labels_push_out_no_shown_one():
    curve = curve_of([(0.9, True)])
    for key in range(50):
        curve.add((0.5, False, 1.0, 0.0, key), False, 10)
    assert (curve.count, curve.has_wrong_answer) == (11, True)


def test_labels_of_hidden_answers_start_a_version_and_are_in_no_coverage():
    loop = HandingOver(of_shown=0).run(drawn(5000))
    stream = loop.stream()
    assert (stream.labels, stream.coverage) == (0, None)
    assert loop.core.summary()["abstention_labels"] > 3000
    assert stream.threshold < 1
    assert stream.alpha == 0.05


@pytest.mark.slow
def test_with_no_history_it_finds_nearly_the_best_threshold():
    loop = HandingOver(of_shown=0.5).run(drawn(12_000))
    assert loop.error(slice(6000, None)) <= most_error(400)
    assert loop.share(slice(6000, None)) >= BEST_SHARE / 2


@pytest.mark.slow
@pytest.mark.parametrize("of_hidden", [0, 0.05])
def test_harder_traffic_does_not_loosen_the_threshold(of_hidden):
    answers = drawn(5000) + CALIBRATED.harder(10_000, np.random.default_rng(0))
    loop = HandingOver(of_hidden=of_hidden, initial_threshold=0.9).run(answers)
    # Keeping the share shown would take it to 0.75, and the error to 0.15.
    assert loop.error(slice(5000, None)) <= most_error(150)


@pytest.mark.slow
def test_a_change_of_mix_moves_the_threshold_with_no_label():
    loop = HandingOver(of_shown=1).run(drawn(8000))
    loop.chances = (0, 0)
    loop.run(drawn(4000, CALIBRATED[CALIBRATED.confidences < 0.94]))
    # At 0.9 they would now be 8% wrong, and no threshold gives under 6%.
    assert loop.share(slice(11_000, None)) <= 0.03


@pytest.mark.slow
def test_a_model_that_gets_worse_is_repaid():
    loop = HandingOver(of_shown=1).run(drawn(6000) + drawn(20_000, OVERCONFIDENT))
    assert loop.error(slice(6000, None)) <= most_error(1000)


@pytest.mark.slow
def test_a_new_version_starts_safe_and_finds_its_own_threshold():
    loop = HandingOver(of_shown=1).run(drawn(4000))
    loop.run(drawn(8000, OVERCONFIDENT), [{"model_version": "new"}] * 8000)
    assert loop.error(slice(4000, None)) <= most_error(150)  # The old threshold gives 0.18.
    assert 0.95 < loop.thresholds[-1] < 1


@pytest.mark.slow
@pytest.mark.parametrize("by", ["groups", "segments"])
def test_each_slice_keeps_the_promise(by):
    names = ["sound", "overconfident"] * 6000
    answers = (drawn(6000) + drawn(6000, OVERCONFIDENT))[np.arange(12_000).reshape(2, -1).T.ravel()]
    fields = [{"group": n} if by == "groups" else {"segments": {"app": n}} for n in names]
    loop = HandingOver(of_shown=1, **{by: by == "groups" or ["app"]}).run(answers, fields)
    assert loop.error(slice(4000, None, 2)) <= most_error(500)
    assert loop.error(slice(4001, None, 2)) <= most_error(150)
    assert loop.share(slice(4000, None, 2)) >= BEST_SHARE / 2


class Judged(HandingOver):
    """A judge passes half of the wrong answers. People see the hidden, and a fifth of the rest."""

    def labels(self, is_shown, is_right):
        lenient, reviewed = self.rng.random(2) < (0.5, 0.2)
        judge = [{"correct": bool(is_right or lenient)}] * is_shown
        return judge + [{"correct": is_right, "priority": 1}] * bool(reviewed or not is_shown)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"trust_priority": 1}])
def test_a_lenient_judge_does_not_loosen_it(settings):
    loop = Judged(**settings).run(drawn(16_000))
    assert loop.stream().judge.pairs > 100
    assert loop.error(slice(8000, None)) <= most_error(250)  # The judge alone would give 0.1.
    assert loop.share(slice(8000, None)) >= BEST_SHARE / 3


class Complained(HandingOver):
    def labels(self, is_shown, is_right):
        return [{"covered": False}] * (is_shown and not is_right)


@pytest.mark.slow
def test_complaints_and_silence_steer_it_from_no_history():
    loop = Complained(assume_correct_after="2m").run(drawn(16_000))
    assert loop.error(slice(8000, None)) <= most_error(800)
    assert loop.share(slice(8000, None)) >= BEST_SHARE / 2


class Praised(HandingOver):
    def labels(self, is_shown, is_right):
        return [{"correct": True}] * (is_shown and is_right)


@pytest.mark.slow
def test_thumbs_that_only_go_up_are_doubted_and_the_first_threshold_returns():
    loop = Praised(initial_threshold=0.9).run(drawn(14_000))
    assert (loop.thresholds[-1], loop.stream().reasons) == (0.9, ["no_misses"])


@pytest.mark.slow
def test_a_written_min_shown_is_obeyed_and_named_where_it_breaks_the_promise():
    loop = HandingOver(of_shown=1, min_shown=0.6).run(drawn(3000))
    assert loop.share(slice(200, None)) == pytest.approx(0.6, abs=4 * math.sqrt(0.24 / 1000))
    assert loop.stream().verdict == "broken"
    assert "`min_shown` of 0.6" in loop.stream().explanations["coverage_alarm"]


@pytest.mark.slow
@pytest.mark.parametrize(("of_hidden", "least", "most"), [(0, 0.003, 0.05), (1, 0, 0)])
def test_the_default_min_shown_lapses_once_hidden_answers_get_labels(of_hidden, least, most):
    poor = Answers(CALIBRATED.confidences, np.full(20_000, 0.4))
    loop = HandingOver(of_shown=1, of_hidden=of_hidden).run(drawn(6000, poor))
    assert least <= loop.share(slice(3000, None)) <= most
    assert loop.stream().verdict != "kept"


def test_a_calibration_file_fills_the_curve(tmp_path):
    answers, rng = drawn(2000), np.random.default_rng(0)
    rows = [
        {"id": f"row-{n}", "confidence": each, "correct": bool(rng.random() < each)}
        for n, each in enumerate(answers.confidences.tolist())
    ]
    loop = HandingOver(
        of_shown=0, of_hidden=0, calibration_file=str(write_rows(tmp_path / "rows.jsonl", rows))
    )
    assert loop.run(drawn(1000)).error() <= most_error(250)
    assert loop.share() >= BEST_SHARE / 4


@pytest.mark.slow
@pytest.mark.parametrize("loop", [HandingOver, Judged])
def test_it_is_exact_through_kills(loop):
    killed, unbroken = (loop().run(drawn(4000), None, 170, each) for each in (True, False))
    assert killed.thresholds == unbroken.thresholds
    states = [decode(pack(each.core.models["quiz"].state)) for each in (killed, unbroken)]
    assert states[0] == states[1]


def test_a_new_alpha_keeps_the_labels():
    loop = HandingOver(of_shown=1).run(drawn(3000))
    config = config_of({"task": "answer", "promise": "shown", "alpha": 0.15})
    threshold = Core(store=loop.core.store, config=config).stream()["threshold"]
    # The error is half of what the threshold is under 1.
    assert (1 - threshold) / 2 == pytest.approx(0.14, abs=4 * math.sqrt(0.15 * 0.85 / 1500))


def test_forgotten_labels_leave_the_curve():
    loop = HandingOver(of_shown=1, in_flight=0).run(drawn(2000))
    since, before = loop.now, loop.stream().threshold
    loop.run(drawn(300, Answers(CALIBRATED.confidences, np.zeros(20_000))))
    assert loop.stream().threshold > before
    loop.core.models["quiz"].apply(Forget("quiz", None, since, "a broken labeller", loop.now))
    assert loop.stream().threshold == pytest.approx(before, abs=0.02)


def test_a_corrected_label_of_a_hidden_answer_replaces_the_first():
    core = Core({"task": "answer", "promise": "shown"})
    core.predict(1, confidence=0.3, served={"threshold": 0.9})
    core.label(1, correct=False)
    core.label(1, correct=True, priority=1)
    risk = core.models["quiz"].state.versions[""].pooled.risk
    assert (risk.count, risk.has_wrong_answer) == (1, False)


def test_a_correction_never_overtakes_the_label_of_a_hidden_answer_that_its_batch_holds():
    core, count = Core({"task": "answer", "promise": "shown"}), 100
    for number in range(count):
        core.predict(number, NOW - 9000 + 60 * number, confidence=0.3, served={"threshold": 0.9})
    for number in range(count):
        core.label(number, NOW - 1000, correct=number != count - 1)
    state = core.models["quiz"].state
    assert state.held.queue
    core.label(count - 1, NOW, correct=True, priority=1)
    core.engine.advance(NOW)
    risk = state.versions[""].pooled.risk
    assert (risk.count, risk.has_wrong_answer) == (count, False)
