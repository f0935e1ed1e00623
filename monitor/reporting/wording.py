"""Numbers and alarms in words, the same on a page as in a terminal."""

from monitor.formats.errors import printable
from monitor.formats.events import OVERFLOW, POOLED
from monitor.formats.parts import RARE_CLASSES, StreamName, name_in
from monitor.formats.wire import Fields

ALARM_NAMES = {
    "coverage": "coverage decay",
    "score_drift": "score drift",
    "input_drift": "input drift",
    "judge_drift": "judge drift",
    "label_bias": "label bias",
}


def number(value: float | str | None) -> str:
    if value is None:
        return "-"
    if isinstance(value, int) or (isinstance(value, float) and 1000 <= abs(value) < 1e9):
        return f"{value:,.0f}"
    return f"{float(value):.4g}".replace("inf", "Infinity")


def ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def direction(alarm: Fields) -> str:
    if alarm["kind"] == "coverage":
        return "misses above alpha"
    if alarm["kind"] == "judge_drift":
        return "the judge grew more lenient" if alarm["shift"] > 0 else "the judge grew stricter"
    if alarm["kind"] == "label_bias":
        return f"labels favour a {'high' if alarm['shift'] > 0 else 'low'} signal"
    if abs(alarm["shift"]) < 0.05:
        return "more at the extremes"
    if alarm["kind"] == "score_drift":
        return "scores got worse" if alarm["shift"] > 0 else "scores got better"
    return "the signal rose" if alarm["shift"] > 0 else "the signal fell"


def incident_news(alarm: Fields) -> str:
    names = (
        alarm["model"],
        alarm["model_version"],
        alarm["group"] != POOLED and stream_name(name_in(alarm)),
    )
    outcome = f"raised: {direction(alarm)}" if alarm["cleared_at"] is None else "cleared"
    return printable(
        f"{' '.join(filter(None, names))}: {ALARM_NAMES[alarm['kind']]} alarm {outcome}"
    )


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{seconds:.3g} s"


def stream_name(name: StreamName) -> str:
    """As a sentence says it."""
    if name == OVERFLOW:
        return "the groups past `max_groups`"
    if isinstance(name, str):
        return f"group {name!r}" if name else "the traffic with no group"
    if name.segment is not None:
        value = "past `max_groups`" if name.value == OVERFLOW else repr(name.value)
        return f"{name.segment} {value}"
    if name == RARE_CLASSES:
        return "the rare classes together"
    return "the classes past `max_classes`" if name.value == OVERFLOW else f"class {name.value!r}"


def stream_cell(name: StreamName) -> str:
    """As a table's column of groups says it."""
    if isinstance(name, str):
        return name
    return f"class {name.value}" if name.segment is None else f"{name.segment}={name.value}"


def picks(reviews: Fields) -> str:
    return (
        f"{reviews['picked']:,} picked for review: {reviews['answered']:,} answered, "
        f"{reviews['waiting']:,} waiting, {reviews['unanswered']:,} never answered."
    )


def forgotten(request: Fields) -> str:
    version = "" if request["model_version"] is None else f" of {request['model_version']!r}"
    return (
        f"The labels{version} from {request['since']} to {request['asked_at']} were forgotten: "
        f"{request['reason']}"
    )


def conflicts(summary: Fields) -> str:
    """Empty if there were none."""
    count = summary.get("conflicting_labels", 0)
    return bool(count) * (
        f"Labels that differed from an earlier one at the same priority, and were dropped: {count:,}. "
        "If they are corrections, map `priority` from their update time."
    )


def open_first(incidents: list[Fields]) -> list[Fields]:
    """Those that are open, coverage before drift, and then the rest; the newest first in each."""
    return sorted(
        incidents,
        key=lambda each: (
            each["cleared_at"] is None,
            each["kind"] == "coverage",
            each["raised_time"] or "",
            each["raised_at"],
        ),
        reverse=True,
    )


def notices(status: Fields) -> list[str]:
    """What an operator should know of a running monitor, beside its verdict."""
    return [
        printable(f"Another monitor, {writer}, is also publishing thresholds for {model}.")
        for model, writer in status["other_writers"].items()
    ]


HEADLINES = {
    "broken": "The promise is broken.",
    "doubtful": "The promise is in doubt.",
    "unknown": "It is not known whether the promise is kept.",
    "kept": "The promise is being kept.",
}
SORTED_LABELS = (
    "labels look sorted by outcome, which misleads the threshold and the alarms; set `label_batch`"
)
NO_TIMES = "the rows have no `ts`, so `label_wait` held every label until the end of the log"
