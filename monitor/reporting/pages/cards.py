"""Gathers what is shown of each model version, on the status page and in the report."""

import math
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from monitor.core.models.history import MARKS_PER_WINDOW, Mark, coverage_between
from monitor.formats.slices import POOL
from monitor.formats.summary import Inference, LabelWait, SliceSummary, StreamSummary, Summary
from monitor.reporting import wording
from monitor.reporting.pages.charts import Axis, Chart, axis, chart, sampling_band
from monitor.reporting.pages.tradeoff import TradeoffFigure, tradeoff_figure
from monitor.reporting.verdict import urgency
from monitor.reporting.view import ModelView, StreamView, View
from monitor.reporting.vocabulary import Vocabulary, vocabulary_of

_MARKS_PER_POINT = MARKS_PER_WINDOW // 4
_LEAST_GROUP_ROWS = 5
_MOST_CLASS_ROWS = 100

_Span = tuple[Mark, Mark]
_Described = tuple[SliceSummary, StreamView]
"""A stream as the summary gives it, and as the view does."""


@dataclass(frozen=True)
class Slices:
    """The streams that divide a model version, such as its groups."""

    rows: list[tuple[SliceSummary, Chart | None]]
    """The worst of them, each with its coverage chart."""
    verdicts: Counter[str]
    """Of all of them."""


@dataclass(frozen=True)
class Card:
    """One model version. Each template in `card/` draws a block of it."""

    stream: StreamSummary
    model: ModelView
    wait: LabelWait | None
    inferred: list[Inference]
    picks: list[str]
    forgotten: list[str]
    """These two are sentences."""
    charts: dict[str, Chart | None]
    tradeoff: TradeoffFigure | None
    groups: Slices
    segments: Slices
    classes: Slices

    @property
    def words(self) -> Vocabulary:
        return vocabulary_of(self.model.config)

    @property
    def is_in_headline(self) -> bool:
        return bool(self.stream.in_use and not self.stream.shadow)


def cards_of(view: View, status: Summary, group_rows: int = sys.maxsize) -> list[Card]:
    """Worst first, and those in the headline before the rest. They share the `group_rows`."""
    described = {
        (s.model, s.model_version, part.slice): part
        for s in (*status.streams, *status.segments)
        for part in (s, *(s.classes or ()), s.other_classes)
        if part
    }
    waits = {wait.model: wait for wait in status.label_waits}
    pools = [(model, s) for model in view.models for s in model.pools]
    pooled = {(s.model, s.model_version): s for s in status.streams if s.slice == POOL}
    cards = []
    for model, pool in pools:
        most = max(group_rows // len(pools), _LEAST_GROUP_ROWS)
        groups, segments, classes = (
            [
                (fields, s)
                for s in family
                if s.version == pool.version
                and s is not pool
                and (fields := described.get((model.name, s.version, s.slice)))
            ]
            for family in map(model.of_kind, ("group", "segment", "class"))
        )
        stream = pooled[model.name, pool.version]
        cards.append(
            Card(
                stream=stream,
                model=model,
                wait=waits.get(model.name),
                inferred=[
                    each
                    for each in status.inferred
                    if each.model == model.name and each.model_version in (None, pool.version)
                ],
                picks=[wording.picks(each) for each in status.reviews if each.model == model.name],
                forgotten=[
                    wording.forgotten(each)
                    for each in status.forgotten
                    if each.model == model.name and each.model_version in (None, pool.version)
                ],
                charts=_charts(model, pool),
                tradeoff=tradeoff_figure(model.config, stream.tradeoff or ()),
                groups=_slices(model, groups, most),
                segments=_slices(model, segments, most),
                classes=_slices(model, classes, min(most, _MOST_CLASS_ROWS)),
            )
        )
    return sorted(cards, key=lambda card: (not card.is_in_headline, urgency(card.stream)))


def _slices(model: ModelView, streams: list[_Described], most: int) -> Slices:
    streams = sorted(streams, key=lambda pair: urgency(pair[0]))
    return Slices(
        [(fields, _coverage_chart(model, _spans(stream))) for fields, stream in streams[:most]],
        Counter(fields.verdict for fields, _ in streams),
    )


def _spans(stream: StreamView) -> list[_Span]:
    marks = stream.history.marks()
    reach = min(_MARKS_PER_POINT, max(len(marks) // 3, 1))
    return list(zip(marks, marks[reach:], strict=False))


def _axis(spans: list[_Span]) -> Axis | None:
    return axis([end.labels for _, end in spans], [end.time for _, end in spans], "label")


def _coverage_chart(model: ModelView, spans: list[_Span]) -> Chart | None:
    points = [coverage_between(start, end) for start, end in spans]
    labels = [point[1] for point in points if point]
    words = vocabulary_of(model.config)
    target = words.rate_value(1 - model.config.alpha) or 0.0
    band = sampling_band(target, labels[-1]) if labels else None
    line = [words.rate_value(point[0]) if point else None for point in points]
    return chart(_axis(spans), {"line": line}, band, words.is_answer)


def _sizes(spans: list[_Span]) -> Iterator[float | None]:
    """Within a batch of labels no prediction is read, so the size before it stands."""
    size = None
    for start, end in spans:
        if end.sized > start.sized:
            size = (end.size_sum - start.size_sum) / (end.sized - start.sized)
        elif end.threshold == math.inf:  # An unbounded output has no size.
            size = None
        yield size


def _charts(model: ModelView, stream: StreamView) -> dict[str, Chart | None]:
    spans, words = _spans(stream), vocabulary_of(model.config)
    return {
        words.rate: _coverage_chart(model, spans),
        words.mean_size: chart(_axis(spans), {"line": list(_sizes(spans))}, None, words.is_answer),
        "Threshold": chart(_axis(spans), {"line": [end.threshold for _, end in spans]}),
    }
