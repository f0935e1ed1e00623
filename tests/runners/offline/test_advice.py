"""The advice that ends `replay --report`. Where it names keys, a replay with them must do better."""

import numpy as np
import pytest

from tests.support.logs import MINUTE, Replayed, rows_of, two_files

pytestmark = pytest.mark.long

SHORT = {"window": 300}
HOUR = 60 * MINUTE


def uniform(count):
    return np.random.default_rng(0).random(count)


def test_a_decaying_model_gets_adaptive_with_its_cost_in_size(tmp_path):
    scores = uniform(3000) * np.linspace(1, 2, 3000)
    model = {**SHORT, "adapt": "frozen"}
    before = Replayed(tmp_path, rows_of(scores), model=model)
    frozen, adaptive = before.rules["frozen"], before.rules["adaptive"]
    assert "Deploy the adaptive rule." in before.advice
    assert f"Frozen covered only {frozen['Coverage']:.3f}" in before.advice
    cost = adaptive["Mean size"] / frozen["Mean size"] - 1
    assert f"adaptive costs {cost:.0%} more" in before.advice
    assert "Expect the coverage alarm" not in before.advice
    after = Replayed(tmp_path, rows_of(scores), model=model | before.advised)
    # By the end, the true class's score is no better than the others'.
    assert (before.summary["verdict"], after.summary["reasons"]) == ("broken", ["uninformative"])


def test_another_rule_is_advised_where_it_is_clearly_smaller_and_as_safe(tmp_path):
    """A frozen 0.9 covers nine in ten exactly. The others go past it, and take in many classes."""
    scores = np.where(np.arange(1500) % 10 == 9, 1.5, 0.1)
    report = Replayed(tmp_path, rows_of(scores), model={"initial_threshold": 0.15})
    assert report.advised == {"adapt": "frozen"}
    assert "Frozen does not correct its own misses" in report.advice


def test_alarms_under_the_advised_rule_are_owned_up_to(tmp_path):
    scores = uniform(3000) + 0.5 * (np.arange(3000) >= 1000) * (np.arange(3000) < 1300)
    report = Replayed(tmp_path, rows_of(scores), model=SHORT, options=["--label-delay", 60])
    assert sum(each["kind"] == "coverage" for each in report.summary["alarms"]) == 1
    assert "Even under the adaptive rule it was raised once" in report.advice


def test_no_rule_is_advised_if_none_keeps_the_promise(tmp_path):
    report = Replayed(tmp_path, rows_of(uniform(1000)), model={**SHORT, "max_threshold": 0.6})
    assert "No rule keeps the promise" in report.advice
    assert report.advised == {}


def test_no_rule_is_advised_on_a_few_labels(tmp_path):
    report = Replayed(tmp_path, rows_of(uniform(250)))
    assert "too few labels to choose a rule" in report.advice
    assert report.advised == {}


def test_labels_of_only_what_was_served_compare_no_rules(tmp_path):
    rows = rows_of(uniform(600), served={"threshold": 0.9})
    report = Replayed(tmp_path, rows, model={"feedback": "served", "initial_threshold": 0.9})
    assert list(report.rules) == ["as served"]
    assert "cannot be compared" in report.advice


def test_a_group_that_the_average_hides_gets_its_own_threshold(tmp_path):
    rows = rows_of(uniform(3000) * np.tile([1.5, 1, 1, 1, 1], 600))
    rows = [{**row, "group": "art" if n % 5 else "law"} for n, row in enumerate(rows)]
    before = Replayed(tmp_path, rows, model=SHORT)
    assert "The average hides group 'law' at 0.6" in before.advice
    after = Replayed(tmp_path, rows, model=SHORT | before.advised)
    assert not any("▼" in row["Adaptive"] for row in after.table("Coverage by group"))


def test_late_misses_get_a_wait_that_covers_them(tmp_path):
    scores = uniform(4000)
    files = two_files(rows_of(scores), np.where(scores > 0.85, 5 * HOUR, 1))
    before = Replayed(tmp_path, *files, model={"label_wait": 0})
    assert "Hold labels for 5 hours." in before.advice
    assert "The monitor waits for them." in Replayed(tmp_path, *files).advice
    after = Replayed(tmp_path, *files, model=before.advised)
    assert "Leave label_wait as it is." in after.advice
    assert "Labels are held until their prediction is 5 hours old" in after.html
    assert before.rules["adaptive"]["Worst stretch"] < after.rules["adaptive"]["Worst stretch"]


@pytest.mark.parametrize(
    ("wait", "action"), [("auto", "Leave label_wait as it is."), ("6h", "Stop holding labels.")]
)
def test_labels_that_are_all_as_late_need_no_wait(tmp_path, wait, action):
    files = two_files(rows_of(uniform(2100)), np.random.default_rng(1).exponential(HOUR, 2100))
    assert action in Replayed(tmp_path, *files, model={"label_wait": wait}).advice


def test_one_file_cannot_clear_its_labels_of_being_late(tmp_path):
    advice = Replayed(tmp_path, rows_of(uniform(2100))).advice
    assert "Check how late your labels come." in advice
    assert "Leave label_wait" not in advice


def test_lost_labels_come_before_any_other_advice(tmp_path):
    predictions, labels = two_files(rows_of(uniform(1000)), np.ones(1000))
    labels[::3] = [{**label, "id": label["id"].upper()} for label in labels[::3]]
    advice = Replayed(tmp_path, predictions, labels).advice
    assert advice.startswith("What to do Mend the labels first.")
    assert "write the id alike" in advice


def test_a_batch_that_is_sorted_by_outcome_gets_shuffled(tmp_path):
    scores = uniform(2000)
    rows = rows_of(scores, served={"threshold": 0.9})
    # One job writes every label within two seconds: the hits, and then the misses.
    delays = (2000 - np.arange(2000)) * MINUTE + (scores > 0.9) + np.arange(2000) / 2000
    assert Replayed(tmp_path, *two_files(rows, delays)).summary["sorted_label_runs"] == 0
    before = Replayed(tmp_path, *two_files(rows, delays), model={"label_batch": None})
    assert "Shuffle each batch of labels." in before.advice
    after = Replayed(tmp_path, *two_files(rows, delays), model=before.advised)
    assert (before.summary["sorted_label_runs"] > 0, after.summary["sorted_label_runs"]) == (
        True,
        0,
    )
