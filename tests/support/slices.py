"""A closed loop with classes and segments. It serves from the published document, and keeps the truth."""

from collections import defaultdict

import numpy as np

from monitor.formats.wire import spell
from tests.support.core import Core
from tests.support.loop import ClosedLoop

RELOAD_EVERY = 50


def uneven_rows(count, seed=0, classes=8, harder=()):
    """Class 0 is hard, and so are the language `fi` and the tier `free`. `harder` names more such."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=count)
    languages = rng.choice(["en", "de", "fi"], count, p=[0.5, 0.3, 0.2])
    tiers = rng.choice(["paid", "free"], count, p=[0.7, 0.3])
    skill = 3.0 - 1.5 * (labels == 0) - 1.0 * (languages == "fi") - 0.5 * (tiers == "free")
    for name in harder:
        skill -= 1.5 * ((labels == name) if isinstance(name, int) else (languages == name))
    logits = rng.normal(size=(count, classes))
    logits[np.arange(count), labels] += skill
    probs = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    return [
        {"probs": row, "label": label, "segments": {"language": language, "tier": tier}}
        for row, label, language, tier in zip(
            probs.tolist(), labels.tolist(), languages.tolist(), tiers.tolist(), strict=True
        )
    ]


def with_segments(tickets):
    """Three families that overlap."""
    return [
        row
        | {
            "segments": {
                "length": row["length"],
                "form": row["form"],
                "topic": str(row["label"] // 8),
            }
        }
        for row in tickets
    ]


class SlicesLoop(ClosedLoop):
    """One request is served each second, and its label comes `in_flight` requests later."""

    def __init__(self, in_flight=200, **model):
        super().__init__(Core({"min_labels": 100, **model}), in_flight)
        self.served = []
        """For each request: its row, whether it was covered, and its set's size."""
        self._table = None

    def run(self, rows, labels_of=lambda row: [{"label": row["label"]}]):
        for row in rows:
            number, self.now = len(self.served), self.now + 1
            if not number % RELOAD_EVERY:
                self._table = self._reload()
            inside, served = self._serve(number, row)
            named = {name: row[name] for name in ("probs", "segments", "group") if name in row}
            self.core.predict(number, self.now, served=served, **named)
            self.served.append((row, inside[row["label"]], inside.sum()))
            self._label_later(number, labels_of(row))
        return self

    def summary(self):
        return self.core.summary(self.now)

    def size(self, start=0):
        return np.mean([size for _, _, size in self.served[start:]])

    def by_class(self, start=0):
        return self._truth(start, lambda row: [str(row["label"])])

    def by_segment(self, start=0):
        return self._truth(start, lambda row: row["segments"].items())

    def _truth(self, start, parts_of):
        """Whether each of a part's requests was covered."""
        covered = defaultdict(list)
        for row, is_covered, _ in self.served[start:]:
            for part in parts_of(row):
                covered[part].append(is_covered)
        return {part: np.array(each) for part, each in covered.items()}

    def _serve(self, number, row):
        table, scores = self._table, 1 - np.array(row["probs"])
        segments = {
            name: each
            for name, each in row.get("segments", {}).items()
            if name in table.segment_names
        }
        threshold, token = table.lookup("", row.get("group", ""), segments)
        served = {"threshold": spell(threshold), "token": token}
        if (own := table.classes.get("")) is None:
            return scores <= threshold, served
        inside = scores <= [own.by_name.get(str(at), own.other) for at in range(len(scores))]
        if table.task.score != "lac":
            output = table.task.output_by_class(table.task.read(row, str(number)), own)
            inside = np.isin(np.arange(len(scores)), output)
        return inside, served | {"classes": np.flatnonzero(inside).tolist()}


def is_on_target(covered, target=0.9, errors=4):
    """Four standard errors of a fixed threshold, which allows for some hundreds of such checks."""
    return abs(covered.mean() - target) <= errors * np.sqrt(target * (1 - target) / len(covered))
