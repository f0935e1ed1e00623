"""The hand-over example, on simulated replies, so that no model is downloaded."""

import json
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

EXAMPLE = Path(__file__).parents[1] / "examples" / "hand_over"
QUESTIONS, SMALL_SECONDS = 2000, 0.25


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The small model's confidence is its chance of being right. The larger costs one second."""
    monkeypatch.syspath_prepend(EXAMPLE)
    from questions import make_questions

    def run(*options, shared_mistakes=0.0):
        rng, small, larger = random.Random(0), [], []
        for question in make_questions(QUESTIONS, seed=0):
            wrong = next(each for each in question.options if each != question.answer)
            confidence = rng.random() ** 0.2
            expected = wrong if rng.random() < shared_mistakes else question.answer
            small.append(
                (expected if rng.random() < confidence else "?", confidence, SMALL_SECONDS)
            )
            larger.append((expected, 1, 1))
        (tmp_path / f"replies-{QUESTIONS}-0.json").write_text(json.dumps([small, larger]))
        script = [EXAMPLE / "hand_over.py", f"--questions={QUESTIONS}", f"--replies={tmp_path}"]
        printed = subprocess.check_output([sys.executable, *script, *options], text=True)
        rows = re.findall(r"^(.*?) +(\S+)% +\S+%$", printed, re.MULTILINE)
        return {name: float(percent) / 100 for name, percent in rows}

    return run


def assert_few_shown_answers_are_wrong(figures):
    # The best fixed threshold shows 42%, and so short a run learns from few checks. Yet a threshold
    # that never left the 5% of a cold start, or that showed everything, fails.
    assert figures["wrong, of those shown"] < 0.08 < 0.14 < figures["wrong, small alone"]
    assert 0.4 < figures["handed over"] < 0.9
    saved = 1 - SMALL_SECONDS - figures["handed over"]
    assert figures["compute saved"] == pytest.approx(saved, abs=0.002)


@pytest.mark.slow
def test_it_finds_a_threshold_with_no_history(run):
    assert_few_shown_answers_are_wrong(run())


@pytest.mark.slow
def test_the_larger_models_labels_hide_shared_mistakes_and_cost_compute(run):
    figures = run("--labels=larger", shared_mistakes=0.2)
    assert figures["unlike the larger, of those shown"] < 0.08
    assert figures["wrong, of those shown"] > 0.15
    assert figures["compute saved"] < 1 - SMALL_SECONDS - figures["handed over"] - 0.005


@pytest.mark.long
def test_it_does_so_through_a_running_monitor(run, rig):
    models = YAML(typ="safe").load(EXAMPLE / "monitor.yaml")["models"]
    rig.predictions, rig.labels = "predictions", "labels"  # The script sends to the default topics.
    monitor = rig.create().monitor(models=models).start()
    figures = run(f"--monitor={monitor.url}", f"--kafka={rig.kafka.servers}")
    assert_few_shown_answers_are_wrong(figures)
