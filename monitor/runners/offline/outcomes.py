"""What each way of setting the threshold served for each prediction, and what its label said.

The report reads them in the order served, since in order of arrival late misses would look like an
outage. They are kept in a temporary database, so that memory stays flat however long the log.
"""

import json
import math
import sqlite3
from collections.abc import Collection, Iterator
from itertools import groupby
from typing import NamedTuple

from monitor.core.facts import Labelled, Predicted, Served
from monitor.core.models.model import Model
from monitor.formats.events import OVERFLOW, POOLED
from monitor.formats.slices import CLASS, GROUP, SEGMENT, Slice, slices_of
from monitor.formats.thresholds import Status

MAIN = "served"
"""The way of the engine that runs the config as written."""

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -32000;
CREATE TABLE prediction (
    model TEXT, place INTEGER, key INTEGER, time REAL, version TEXT, grp TEXT,
    segments TEXT, true_class TEXT, id TEXT, delay REAL, labelled_at INTEGER,
    PRIMARY KEY (model, place)) WITHOUT ROWID;
CREATE INDEX by_key ON prediction (key);
CREATE TABLE output (
    model TEXT, place INTEGER, way TEXT, size REAL, is_unrestricted INTEGER, is_warm_up INTEGER,
    covered INTEGER, weight REAL,
    PRIMARY KEY (model, place, way)) WITHOUT ROWID;
"""
_JOINED = "prediction JOIN output USING (model, place)"
_LABELS = f"{_JOINED} WHERE model = :model AND way = '{MAIN}' AND covered IS NOT NULL"
_OF_STREAM = f"""{_LABELS} AND version = :version AND (
    :group IN (grp, '{POOLED}')
    OR :segment IS NULL AND true_class = :value
    OR EXISTS (SELECT 1 FROM json_each(segments) AS s WHERE s.key = :segment AND s.value = :value))"""


class Output(NamedTuple):
    """What one way served for one prediction."""

    size: float
    is_unrestricted: bool
    is_warm_up: bool
    covered: bool | None
    """None without a label."""
    weight: float


class Prediction(NamedTuple):
    """One prediction, with its output by each way."""

    place: int
    """Among the model's predictions, from 1."""
    time: float
    group: str
    parts: list[Slice]
    """Its segments, and its class once a label has said it."""
    outputs: dict[str, Output]


class Label(NamedTuple):
    """One judged output of the main engine."""

    id: str
    covered: bool
    weight: float


class StreamKey(NamedTuple):
    """Which stream's labels are asked for."""

    model: str
    version: str
    name: Slice

    def as_parameters(self) -> dict[str, object]:
        named = {key.replace("class", "value"): each for key, each in self.name.fields.items()}
        unset = dict.fromkeys(("group", "segment", "value"))
        return {"model": self.model, "version": self.version, **unset, **named}


class Outcomes:
    """The main engine must take each prediction before the others do."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)
        self._place = 0

    def close(self) -> None:
        self._db.close()

    def add_prediction(self, way: str, model: Model, fact: Predicted) -> None:
        """Call it once the model has applied the fact."""
        if way == MAIN:
            self._place = model.state.predictions
            self._db.execute(
                "INSERT INTO prediction VALUES (?, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL, NULL)",
                (fact.model, self._place, _key(fact), fact.time, *_stream_of(model, fact)),
            )
        status = model.serving(fact.version, fact.group).status
        is_warm_up = fact.assumed and status is Status.WARMING_UP
        self._db.execute(
            "INSERT OR IGNORE INTO output VALUES (?, ?, ?, ?, ?, ?, NULL, 1)",
            (fact.model, self._place, way, fact.size, fact.unrestricted, is_warm_up),
        )

    def add_label(self, way: str, model: Model, fact: Labelled, event_id: str) -> None:
        outcome = fact.after
        if outcome is None:
            return
        # An id can be used again once it has expired.
        latest = "SELECT max(place) FROM prediction WHERE key = ?"
        (place,) = self._db.execute(latest, (_key(fact.served),)).fetchone()
        self._db.execute(
            "UPDATE output SET covered = ?, weight = ? WHERE model = ? AND place = ? AND way = ?",
            (outcome.covered, outcome.weight, fact.model, place, way),
        )
        if way == MAIN and outcome.true_class is not None:
            self._db.execute(
                "UPDATE prediction SET true_class = ? WHERE model = ? AND place = ?",
                (_class_of(model, fact.served.version, outcome.true_class), fact.model, place),
            )
        if way == MAIN and fact.before is None:
            self._db.execute(
                "UPDATE prediction SET id = ?, delay = ? - time, labelled_at = ? "
                "WHERE model = ? AND place = ?",
                (event_id, fact.time, model.state.predictions, fact.model, place),
            )

    def predictions(self, model: str, ways: Collection[str]) -> Iterator[Prediction]:
        """In the order served."""
        rows = self._db.execute(
            "SELECT place, time, grp, segments, true_class, "
            f"way, size, is_unrestricted, is_warm_up, covered, weight FROM {_JOINED} "
            f"WHERE model = ? AND +way IN ({', '.join('?' * len(ways))}) ORDER BY place",
            (model, *ways),
        )
        for (place, time, group, segments, label), outputs in groupby(rows, lambda row: row[:5]):
            parts = [
                Slice(*each) for each in slices_of("", segments and json.loads(segments), label)[1:]
            ]
            yield Prediction(place, time, group, parts, {r[5]: Output(*r[6:]) for r in outputs})

    def place_of_earlier_label(
        self, stream: StreamKey, back: int, predictions: int, served_by: float
    ) -> int:
        """Where the `back` latest labels begin, of those that had come by so many predictions."""
        found = self._db.execute(
            f"SELECT place FROM {_OF_STREAM} AND place <= :predictions AND time <= :time "
            "AND labelled_at <= :predictions ORDER BY place DESC LIMIT 1 OFFSET :back",
            stream.as_parameters()
            | {"predictions": predictions, "time": served_by, "back": back - 1},
        ).fetchone()
        return int(found[0]) if found else 1

    def labels(self, stream: StreamKey, first: int, last: float = math.inf) -> Iterator[Label]:
        """Those of the predictions between two places, in the order served."""
        rows = self._db.execute(
            f"SELECT id, covered, weight FROM {_OF_STREAM} "
            "AND place BETWEEN :first AND :last ORDER BY place",
            stream.as_parameters() | {"first": first, "last": last},
        )
        return (Label(*row) for row in rows)

    def delay(self, model: str, covered: bool, share: float) -> float | None:
        """The seconds within which this share of hits, or of misses, was labelled."""
        # An output at Infinity could not miss, so it would pass a late complaint for a hit.
        chosen = f"{_LABELS} AND covered = :covered AND NOT is_unrestricted"
        values = {"model": model, "covered": covered}
        (count,) = self._db.execute(f"SELECT count(*) FROM {chosen}", values).fetchone()
        found = self._db.execute(
            f"SELECT delay FROM {chosen} ORDER BY delay LIMIT 1 OFFSET :rank",
            values | {"rank": math.ceil(share * count) - 1},
        ).fetchone()
        return float(found[0]) if found else None


def _key(fact: Predicted | Served) -> int:
    """A prediction's fact has no id, but `tiebreak` is 53 bits of the id's hash."""
    return hash((fact.model, fact.version, fact.tiebreak))


def _stream_of(model: Model, fact: Predicted) -> tuple[str, str, str | None]:
    """The version, the group and the segments that counted it, which past a cap are not its own."""
    name = fact.version if fact.version in model.state.versions else OVERFLOW
    version = model.state.versions[name]
    segments = {
        segment: value if version.stream_of(SEGMENT + segment, value) else OVERFLOW
        for segment, value in (fact.segments or {}).items()
    }
    group = fact.group if fact.group in version.slices.get(GROUP, [fact.group]) else OVERFLOW
    return name, group, json.dumps(segments) if segments else None


def _class_of(model: Model, version: str, name: str) -> str:
    versions = model.state.versions
    classes = (
        found.slices.get(CLASS, {})
        if (found := versions.get(version) or versions.get(OVERFLOW))
        else {}
    )
    return name if name in classes or len(classes) < model.config.max_classes else OVERFLOW
