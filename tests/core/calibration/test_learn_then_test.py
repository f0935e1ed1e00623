import math

import numpy as np
from scipy.stats import binom

from monitor.core.calibration.learn_then_test import learn_then_test
from monitor.core.calibration.split import Example
from monitor.tasks.generation import Draws, Generation

SAMPLES, RIGHT, ALPHA, RUNS = 6, 0.4, 0.2, 300


def true_risk(task, threshold):
    """Scores are uniform and say nothing, and each sample is right with one chance, independently."""
    accepted = 1 - (task.min_quality or 0)
    wanted = 1 if threshold < 1 else min(threshold + 1, SAMPLES)
    return sum(
        binom.pmf(count, SAMPLES, accepted) * (1 - RIGHT) ** min(count, wanted)
        for count in range(SAMPLES + 1)
    )


def test_the_true_risk_exceeds_alpha_in_at_most_a_delta_share_of_runs():
    rng, task, risks = np.random.default_rng(0), Generation(delta=0.1), []
    for _ in range(RUNS):
        examples = [
            Example(
                "",
                "",
                "",
                Draws(rng.random(SAMPLES).tolist(), [None] * SAMPLES, None, True),
                (rng.random(SAMPLES) < RIGHT).tolist(),
                0,
                1,
                rng.random(),
            )
            for _ in range(240)
        ]
        chosen, fit = learn_then_test(task, ALPHA, examples)
        risks.append(true_risk(chosen, fit.threshold))
    exceeded = np.mean(np.array(risks) > ALPHA)
    print(f"{exceeded=:.3f}, mean risk {np.mean(risks):.3f}")
    assert exceeded <= task.delta + 4.5 * math.sqrt(task.delta * (1 - task.delta) / RUNS)
    assert np.median(risks) > 2 * true_risk(task, math.inf), (
        "drawing every sample is safe, and no result"
    )
