"""Calibrates on one random half of some rows, and measures on the other, many times."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np

from monitor.core.calibration.ranking import Ranking
from monitor.tasks import build_task

_REFERENCE_SPLITS = 200


@dataclass
class Splits:
    coverage: np.ndarray
    size: np.ndarray
    empty: np.ndarray
    by_group: dict

    @staticmethod
    def assert_mean(values, reference, rounding):
        """Both means are of random splits: allow 4.5 standard errors of their difference."""
        error = np.std(values) * math.sqrt(1 / len(values) + 1 / _REFERENCE_SPLITS)
        assert abs(np.mean(values) - reference) <= 4.5 * error + rounding


def half_splits(options, rows, count=100):
    task, rng = build_task(options), np.random.default_rng(0)
    cases = [(task.read(row, row["id"]), row[task.label_field]) for row in rows]
    scores = np.array([task.judge(features, 0, truth).score for features, truth in cases])
    groups = np.array([row.get("group", "") for row in rows])

    @cache
    def outcomes(threshold):
        return np.array(
            [
                (task.judge(f, threshold, truth).covered, task.size(f, threshold))
                for f, truth in cases
            ]
        )

    means, by_group = [], defaultdict(list)
    for _ in range(count):
        known, new = np.array_split(rng.permutation(len(rows)), 2)
        covered, sizes = outcomes(Ranking(scores[known]).threshold(0.1))[new].T
        means.append((covered.mean(), sizes.mean(), np.mean(sizes == 0)))
        for group in np.unique(groups):
            by_group[group].append(covered[groups[new] == group].mean())
    return Splits(*np.array(means).T, by_group)
