"""`calibrate --compare`: each applicable score, calibrated on half the rows and tried on the rest."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from monitor.adapters.readers.rows import FileRow
from monitor.config import ModelConfig
from monitor.runners.offline.calibrate import Calibration
from monitor.runners.offline.labelled import Skipped, examples_in


class ScoreTrial(NamedTuple):
    """One score's coverage and mean output size on held-out rows."""

    score: str
    coverage: float
    size: float


def compare(
    name: str, models: Mapping[str, ModelConfig], rows: Sequence[FileRow], usable: int
) -> list[ScoreTrial]:
    """Smallest outputs first. A score applies if it can use all of the `usable` rows."""
    alternatives = []
    for score, options in models[name].task.alternatives().items():
        config = models[name].changed(task=models[name].task.model_copy(update=options))
        read = examples_in(rows, {**models, name: config}, lambda *_: None, Skipped())
        examples = [example for example in read if example.model == name]
        # Split on a low digit of the draw, since Learn-then-Test splits on its magnitude.
        halves = [[e for e in examples if int(e.draw * 1e6) % 2 == side] for side in (0, 1)]
        if len(examples) >= usable and all(halves):
            results = [
                Calibration(config, known).measure(new) for known, new in (halves, halves[::-1])
            ]
            alternatives.append(
                ScoreTrial(
                    score, fmean(r.coverage or 0 for r in results), fmean(r.size for r in results)
                )
            )
    return sorted(alternatives, key=lambda trial: trial.size)
