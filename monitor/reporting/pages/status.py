"""The status page."""

from dataclasses import dataclass, field

from monitor.core.models.history import MARKS_PER_WINDOW, Mark, coverage_between
from monitor.formats.events import POOLED
from monitor.formats.wire import Fields
from monitor.reporting.pages import render
from monitor.reporting.pages.charts import Chart, chart, sampling_band
from monitor.reporting.view import ModelView, StreamView, View
from monitor.reporting.wording import HEADLINES

_MARKS_PER_POINT = MARKS_PER_WINDOW // 4
_GROUP_ROWS = 600
_INCIDENT_ROWS = 50


@dataclass
class _Card:
    """One model version on the page."""

    stream: Fields
    task: str
    charts: dict[str, Chart | None]
    groups: list[tuple[Fields, Chart | None]] = field(default_factory=list)
    more_groups: int = 0


def status_page(view: View, status: Fields, nonce: str) -> str:
    described = {(s["model"], s["model_version"], s["group"]): s for s in status["streams"]}
    pools = [(model, s) for model in view.models for s in model.streams if s.group == POOLED]
    cards = []
    for model, pool in pools:
        groups = [
            (described[model.name, s.version, s.group], s)
            for s in model.streams
            if s.version == pool.version and s.group != POOLED
        ]
        groups.sort(key=lambda pair: _urgency(pair[0]))
        shown = groups[: max(_GROUP_ROWS // len(pools), 5)]
        card = _Card(
            described[model.name, pool.version, POOLED],
            model.config.task.task,
            _charts(model, pool),
        )
        card.groups = [(stream, _coverage_chart(model, raw)) for stream, raw in shown]
        card.more_groups = len(groups) - len(shown)
        cards.append(card)
    cards.sort(
        key=lambda card: min(_urgency(s)[:2] for s in (card.stream, *(g for g, _ in card.groups)))
    )
    incidents = sorted(
        status["alarms"],
        key=lambda alarm: (alarm["cleared_at"] is None, alarm["raised_time"] or ""),
        reverse=True,
    )
    return render(
        "status.html",
        status=status,
        verdict=(
            {"broken": "bad", "doubtful": "warn", "unknown": "idle", "kept": "good"}[
                status["verdict"]
            ],
            HEADLINES[status["verdict"]],
        ),
        cards=cards,
        nonce=nonce,
        silent=[model.name for model in view.models if not model.streams],
        incidents=incidents[:_INCIDENT_ROWS],
        more_incidents=len(incidents[_INCIDENT_ROWS:]),
    )


def _urgency(stream: Fields) -> tuple[bool, bool, float]:
    """By the top of the interval, so that a few unlucky labels do not put a group first."""
    interval = stream["recent_interval"]
    return "coverage" not in stream["alarms"], not stream["alarms"], interval[1] if interval else 2


def _spans(stream: StreamView) -> list[tuple[Mark, Mark]]:
    marks = stream.history.marks()
    reach = min(_MARKS_PER_POINT, max(len(marks) // 3, 1))
    return list(zip(marks, marks[reach:], strict=False))


def _coverage_chart(model: ModelView, stream: StreamView) -> Chart | None:
    points = [
        (end.labels, found)
        for start, end in _spans(stream)
        if (found := coverage_between(start, end))
    ]
    band = sampling_band(1 - model.config.alpha, points[-1][1][1]) if points else None
    return chart({"aci": [(labels, found[0]) for labels, found in points]}, band)


def _charts(model: ModelView, stream: StreamView) -> dict[str, Chart | None]:
    spans = _spans(stream)
    sizes = [
        (b.labels, (b.size_sum - a.size_sum) / (b.sized - a.sized))
        for a, b in spans
        if b.sized > a.sized
    ]
    return {
        "Coverage": _coverage_chart(model, stream),
        "Mean size": chart({"aci": sizes}),
        "Threshold": chart({"aci": [(end.labels, end.threshold) for _, end in spans]}),
    }
