"""Short forms of the claims in the README's "What to expect". Their full sizes are marked `long`.

Each tolerance is 4 standard errors or more, so the seeds are arbitrary. The other claims are in:

- Verdicts: runners/service/test_verdicts_on_kafka.py, and reporting/test_verdict.py.
- A judge: core/models/test_judges.py.
- Counts: simulation/test_simulation.py, runners/service/test_whole_loop.py, and
  runners/cluster/test_exact_counts.py.
"""

import json
import math
import re

import numpy as np
import pytest

from benchmarks.service import throughput
from benchmarks.stand import Bench
from tests.support.data import write_rows
from tests.support.processes import cli_json

pytestmark = pytest.mark.slow

GIVEN = {"task": "classification", "score": "given"}
MISS_VARIANCE = 0.1 * 0.9
WINDOW, GAMMA = 2000, 0.005


def replay(folder, model, scores_by_model, *options):
    """The true class has the score, so a threshold covers it if it is at least that."""
    rows = (
        {"id": f"{name}-{n}", "model": name, "scores": [score, 2], "label": 0}
        for name, scores in scores_by_model.items()
        for n, score in enumerate(scores.tolist())
    )
    config = folder / "monitor.yaml"
    config.write_text(json.dumps({"models": dict.fromkeys(scores_by_model, model)}))
    log = write_rows(folder / "log.jsonl", rows)
    return cli_json("replay", log, "--config", config, "--json", *options)


@pytest.mark.parametrize("in_flight", [0, 20_000])
def test_healthy_traffic_is_covered_at_the_target_and_raises_no_alarm(tmp_path, in_flight):
    count, trace = 60_000, tmp_path / "trace.jsonl"
    scores = np.random.default_rng(in_flight).random(WINDOW + 4 * in_flight + count)
    options = ("--label-delay", in_flight, "--trace", trace)
    summary = replay(tmp_path, GIVEN, {"quiz": scores}, *options)
    served = {
        line["id"]: float(line["threshold"])
        for line in map(json.loads, trace.read_text().splitlines())
    }
    thresholds = np.array([served[f"quiz-{n}"] for n in range(len(scores))])
    assert np.isfinite(thresholds[WINDOW + in_flight :]).all()
    covered = (scores <= thresholds)[-count:]

    # The level moves in steps of gamma until the delay is measured, two delays in. The error that
    # it has by then fades by e with each further delay, and counting starts after two of those.
    left = math.sqrt(GAMMA * MISS_VARIANCE / 2) * math.exp(-2)

    def error(labels):
        """The labels judged, and the earlier ones that set their thresholds, each add as much."""
        return math.hypot(math.sqrt(2 * MISS_VARIANCE / labels), left * min(in_flight / labels, 1))

    assert covered.mean() == pytest.approx(0.9, abs=4.5 * error(count))
    assert covered.reshape(-1, 1000).mean(axis=1).min() >= 0.9 - 5 * error(1000)  # Of 60 blocks.
    # Each alarm is set to one false one in 1e9 labels, so all together have a chance under 1e-3.
    assert summary["alarms"] == []


def test_a_fall_to_0_7_is_noticed_after_about_149_labels(tmp_path):
    runs, healthy, rng = 51, 500, np.random.default_rng(0)
    scores = {
        f"run{run}": np.concatenate([rng.random(healthy), rng.random(500) * 0.9 / 0.7])
        for run in range(runs)
    }
    summary = replay(tmp_path, {**GIVEN, "adapt": "frozen", "initial_threshold": 0.9}, scores)
    delays = dict.fromkeys(scores, math.inf)
    for alarm in summary["alarms"]:
        if (alarm["kind"], alarm["group"]) == ("coverage", "*"):
            delays[alarm["model"]] = min(delays[alarm["model"]], alarm["raised_at"] - healthy)
    assert min(delays.values()) > 0

    # The evidence for 30% of misses against the 11% allowed is a random walk, and by Wald's
    # identities the time to its limit has this spread. The 149 is a median of 51 runs too.
    miss, hit = math.log(0.3 / 0.11), math.log(0.7 / 0.89)
    spread = math.sqrt(149 * 0.3 * 0.7) * (miss - hit) / (0.3 * miss + 0.7 * hit)
    error = math.sqrt(2) * math.sqrt(math.pi / 2) * spread / math.sqrt(runs)
    assert np.median(list(delays.values())) == pytest.approx(149, abs=4 * error)


def test_the_benchmark_of_cost_gives_a_ratio_to_a_bare_consumer(kafka):
    """The ratio is not judged: at this size, and beside other tests, it is noise."""
    kafka.start()
    with Bench(kafka, scale=0.02) as bench:
        result = next(throughput(bench))
    assert re.match(r"\d", result.cost) and re.match(r"A bare consumer: \d", result.baseline)
    assert re.match(r"[\d.]+×", result.ratio)
