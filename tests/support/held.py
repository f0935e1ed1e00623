"""Traffic whose labels `label_wait` holds, and what a running monitor must show of it."""

import math
import random

from tests.support.verdicts import send

HOLDING = {"label_wait": "1h"}


class HeldTraffic:
    """Scores of all sizes, with labels that come shuffled and some that are corrected."""

    def __init__(self, rig, partitions=1):
        self._rig, self._partitions, self._rng = rig, partitions, random.Random(0)
        self.labels = self.misses = 0

    def send(self, count):
        rng, sent, labels, corrections = self._rng, [], [], []
        for number in range(self.labels, self.labels + count):
            chance = 0.55 + 0.4 * rng.random()
            probs = {"A": chance, "B": 1 - chance}
            sent.append({"id": number, "probs": probs, "served": {"threshold": 0.5}})
            label = "B" if rng.random() < 0.06 else "A"
            labels.append({"id": number, "label": label})
            if number % 50 == 0 and label == "A":
                corrections.append({"id": number, "label": "B", "priority": 1})
        rng.shuffle(labels)
        send(self._rig, self._rig.predictions, sent, self._partitions)
        # In one partition, so that every reader meets a label before its correction.
        self._rig.send(self._rig.labels, labels + corrections, partition=0)
        self.labels += count
        self.misses += sum(each["label"] == "B" for each in labels) + len(corrections)

    def is_held_by(self, monitor):
        """Every label is in the totals, and none has been learnt."""
        return self._counted(monitor, learnt=0) and monitor.status()["held_labels"] >= self.labels

    def is_learnt_by(self, monitor):
        return self._counted(monitor, self.labels) and monitor.status()["held_labels"] == 0

    def _counted(self, monitor, learnt):
        stream = monitor.stream()
        counts = [stream[name] for name in ("predictions", "labels", "misses", "window_labels")]
        return counts == [self.labels, self.labels, self.misses, learnt]


def calibration(monitor):
    """What the labels have taught the model."""
    stream = monitor.stream()
    assert math.isfinite(float(stream["threshold"]))
    return {name: stream[name] for name in ("threshold", "alpha", "recent_coverage", "status")}
