"""`calibrate` under `promise: shown`, against the truth of a whole pool, and against MAPIE."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from benchmarks.measure import Result
from benchmarks.stand import Bench
from monitor.core.calibration.among_shown import among_shown
from monitor.core.calibration.split import Example
from monitor.tasks.answer import Answer
from tests.support.answers import Answers
from tests.support.data import data_rows

ALPHA = DELTA = 0.05

Method = Callable[[Any, Any], float]
"""From confidences, and whether each was right, to a threshold."""


def ours(confidences: Any, rights: Any) -> float:
    examples = [
        Example("", "", "", confidence, is_right, -math.inf if is_right else confidence, 1.0, 0.0)
        for confidence, is_right in zip(confidences.tolist(), rights.tolist(), strict=True)
    ]
    return among_shown(Answer(promise="shown", delta=DELTA), ALPHA, examples).threshold


def mapie(confidences: Any, rights: Any, start: float | None = None) -> float:
    """Its defaults, or else one fixed sequence down the percentiles from the share `start`."""
    from mapie.risk_control import BinaryClassificationController

    options: dict[str, Any] = {}
    if start is not None:
        grid = np.quantile(confidences, 1 - np.arange(round(100 * start), 101) / 100)
        options = {"list_predict_params": grid, "fwer_method": "fixed_sequence"}
    controller = BinaryClassificationController(
        lambda given: np.column_stack([1 - np.asarray(given), given]),
        "precision",
        1 - ALPHA,
        1 - DELTA,
        **options,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns whenever no threshold passes.
        passed = controller.calibrate(confidences, rights.astype(int)).valid_predict_params
    # It shows what is at its threshold too.
    return math.nextafter(min(passed), -math.inf) if len(passed) else math.inf


METHODS: dict[str, Method] = {
    "`calibrate`": ours,
    "MAPIE's defaults": mapie,
    **{f"MAPIE from {share:.0%}": partial(mapie, start=share) for share in (0.05, 0.1, 0.2, 0.4)},
}


def on_splits(
    pool: Any, rows: int, splits: int, methods: Mapping[str, Method]
) -> dict[str, tuple[int, float]]:
    """By method: the splits that are over alpha on the whole pool, and the mean share shown."""
    rng, over, shares = (
        np.random.default_rng(0),
        dict.fromkeys(methods, 0),
        dict.fromkeys(methods, 0.0),
    )
    for _ in range(splits):
        split = pool[rng.choice(len(pool.chances), rows, replace=False)]
        rights = rng.random(rows) < split.chances
        for name, method in methods.items():
            shown = pool.chances[pool.confidences > method(split.confidences, rights)]
            over[name] += bool((1 - shown).sum() > ALPHA * len(shown))
            shares[name] += len(shown) / len(pool.chances) / splits
    return {name: (over[name], shares[name]) for name in methods}


def answer_calibration(bench: Bench) -> Iterator[Result]:
    """A cell: the mean share shown, and the splits over alpha. MAPIE's best is chosen with hindsight."""
    splits = bench.scaled(200)
    for name in ("tickets", "answers_images"):
        pool = Answers.of_rows(data_rows(name)[:50_000])
        for rows in (1000, 2000, 5000):
            found = on_splits(pool, rows, splits, METHODS)
            own, *others = (
                f"{method}: {share:.3f} ({over} over)" for method, (over, share) in found.items()
            )
            best = max(share for _, share in list(found.values())[1:])
            yield Result(
                f"`{name}`, {splits} splits of {rows:,} rows; at best {pool.best(ALPHA)[1]:.3f}",
                own,
                "; ".join(others),
                f"{found['`calibrate`'][1] / best:.2f}× MAPIE's best" if best else "",
                f"{DELTA * splits:g} over",
            )
