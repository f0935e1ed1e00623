"""Checks and scores a table of class probabilities in numpy, as the parser and the task do a row.

The rules stay theirs: they are asked about each distinct value, and about the most extreme rows.
"""

from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.adapters.readers.arrays import Arrays, expect
from monitor.config import ModelConfig
from monitor.core.calibration.split import Example
from monitor.core.ingest.parser import EventParser
from monitor.core.join.matching import scored
from monitor.formats.errors import Reason
from monitor.formats.events import read_label, read_prediction, read_time, text
from monitor.formats.hashing import tiebreak
from monitor.runners.offline.events import ODD_ID
from monitor.tasks.classification import Classes, Classification

Places = NDArray[np.intp]
Floats = NDArray[np.float64]


class ClassRows:
    """One model's rows, each with an id of its own and a label. Raises `Unusual` or `Refusal`."""

    def __init__(self, model: str, config: ModelConfig, arrays: Arrays) -> None:
        assert isinstance(config.task, Classification)
        self._model, self.task, self._names = model, config.task, arrays.names
        cells, probs, count = arrays.cells, arrays.probs, len(arrays.probs)
        self._ids: Sequence[Any] = cells.get("id", range(count))
        _check_ids(self._ids)
        parser = EventParser({model: config})
        for ts in _extreme_times(cells.get("ts", [])):
            parser.label({"id": 0, "label": 0, "ts": ts}, 0.0)
        wide = probs.reshape(count, -1)
        expect(probs.min() >= 0)
        for at in (wide.sum(axis=1).argmax(), (wide == wide.max()).argmax() // wide.shape[1]):
            row = probs[at].tolist()
            given = dict(zip(self._names, row, strict=True)) if self._names else row
            features = self.task.read({"probs": given}, "")
        if len(features.values) > wide.shape[1]:  # A sigmoid's output.
            wide = np.hstack([1 - wide, wide])
        self.classes, self._probs = list(self.task.class_names(features)), wide
        expect(len(self.classes) > 1)

        def position(label: Any) -> int:
            truth = read_label({"id": 0, "label": label})[1].label
            outcome = self.task.judge(features, 0.0, str(truth))
            expect(not outcome.unlisted)
            return self.classes.index(str(outcome.true_class))

        self._truths = _numbered(cells["label"], position)
        self.versions, self.version_of = _names_in(cells, "model_version", count)
        self.groups, self.group_of = _names_in(cells, "group", count)
        is_drawn = self.task.score != "lac" and self.task.randomize
        self._u = self.draws(np.arange(count), 0) if is_drawn else np.ones(count)
        self._score(config)

    def __len__(self) -> int:
        return len(self._probs)

    def example(self, at: int) -> Example:
        features = Classes(self._names, self._probs[at].tolist(), float(self._u[at]))
        version, group = self.versions[self.version_of[at]], self.groups[self.group_of[at]]
        truth, draw = self.classes[self._truths[at]], tiebreak(str(self._ids[at]))
        score = float(self.scores[at])
        return Example(self._model, version, group, features, truth, score, 1.0, draw, None, truth)

    def draws(self, places: Places, word: int) -> Floats:
        """Word 0 gives each id's `uniform`, and word 1 its `tiebreak`."""
        ids = self._ids if len(places) == len(self) else map(self._ids.__getitem__, places.tolist())
        digests = b"".join([each.digest() for each in map(sha256, map(str.encode, map(str, ids)))])
        return np.asarray((np.frombuffer(digests, ">u8")[word::4] >> 11) / 2**53)

    def sizes(self, places: Places, thresholds: float | Floats) -> Places:
        """At one threshold, or at one for each of these rows."""
        every = self._every if len(places) == len(self) else self._every[places]
        within: Places = np.count_nonzero(every <= np.reshape(thresholds, (-1, 1)), axis=1)
        if self._takes_crossing_class:
            return np.minimum(within + 1, len(self.classes))
        return np.maximum(within, int(self.task.never_empty))

    def _score(self, config: ModelConfig) -> None:
        """Sets every class's score, the true one's, and the lowest threshold that covers it."""
        task, probs, rows = self.task, self._probs, np.arange(len(self))
        self._takes_crossing_class = task.score != "lac" and not task.randomize
        if task.score == "lac":
            every, place = 1 - probs, self._truths
        else:
            ranked = np.sort(probs, axis=1)[:, ::-1]
            every, place = np.multiply(ranked, self._u[:, None]), self._ranks()
            every[:, 1:] += ranked[:, :-1].cumsum(axis=1)
        if task.score == "raps":
            beyond = np.arange(1, len(self.classes) + 1) - min(task.free_classes, len(self.classes))
            every += task.penalty * np.maximum(beyond, 0)
        self._every, self.scores = every, every[rows, place]
        self.covered_from = self.scores
        if self._takes_crossing_class:
            self.covered_from = np.where(place, every[rows, place - 1], -np.inf)
            # The task lowers the score of a class that ties with those of no probability.
            last = every[rows, np.count_nonzero(probs, axis=1) - 1]
            for at in np.flatnonzero((self.scores == last) & ~probs.all(axis=1)).tolist():
                each = self.example(at)
                self.scores[at] = scored(config, each.features, 0.0, each.truth).score
        elif task.never_empty:
            self.covered_from = np.where(self._ranks(), self.scores, -np.inf)

    def _ranks(self) -> Places:
        """Of each true class, from 0. Classes that tie are in the order of their names."""
        probs, truths = self._probs, self._truths
        by_name = np.argsort(sorted(range(len(self.classes)), key=self.classes.__getitem__))
        own = probs[np.arange(len(self)), truths][:, None]
        is_ahead = (probs > own) | ((probs == own) & (by_name < by_name[truths, None]))
        return np.asarray(np.count_nonzero(is_ahead, axis=1))


class Some(Sequence[Example]):
    """Some of the rows, in their order. An example is built only when it is asked for."""

    def __init__(self, rows: ClassRows, places: Places) -> None:
        self._rows, self.places = rows, places

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, at: Any) -> Any:
        return self._rows.example(self.places[at])

    def __iter__(self) -> Iterator[Example]:
        return map(self._rows.example, self.places.tolist())


def _check_ids(ids: Sequence[Any]) -> None:
    if isinstance(ids, range):
        return
    expect(len(set(ids)) == len(ids))
    if isinstance(ids[0], str):
        "".join(ids).encode()  # Raises unless all are sound text.
        expect(not any(map(ODD_ID.fullmatch, ids)))
        extremes = min(ids, key=len), max(ids, key=len)
    else:
        expect(type(ids[0]) is int)
        extremes = min(ids), max(ids)
    for each in extremes:
        read_prediction({"id": each})


def _extreme_times(times: list[Any]) -> Sequence[Any]:
    """The earliest and the latest."""
    if not times:
        return ()
    if isinstance(times[0], str):
        seconds = [read_time(each, Reason.INVALID_LABEL) for each in times]
        return times[seconds.index(min(seconds))], times[seconds.index(max(seconds))]
    expect(not np.isnan(sum(times)))
    least, most = min(times), max(times)
    # A number's size gives its unit, so only those of one unit are in the order of their times.
    unit = most / (read_time(most, Reason.INVALID_LABEL) or 1)
    expect(unit <= 1 or least > read_time(least, Reason.INVALID_LABEL) * unit / 2)
    return least, most


def _numbered(cells: list[Any], number_of: Callable[[Any], int]) -> Places:
    numbers = {each: number_of(None if each == "" or each != each else each) for each in set(cells)}
    return np.fromiter(map(numbers.__getitem__, cells), np.intp, len(cells))


def _names_in(cells: dict[str, list[Any]], field: str, count: int) -> tuple[list[str], Places]:
    """A field's distinct names, and which of them each row has."""
    if field not in cells:
        return [""], np.zeros(count, np.intp)
    names: dict[str, int] = {}

    def number_of(cell: Any) -> int:
        name = text(getattr(read_prediction({"id": 0, field: cell})[1], field))
        return names.setdefault(name, len(names))

    numbers = _numbered(cells[field], number_of)
    return list(names), numbers
