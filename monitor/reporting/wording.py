"""Numbers and alarms in words, the same on a page as in a terminal."""

from monitor.formats.errors import printable
from monitor.formats.wire import Fields

ALARM_NAMES = {
    "coverage": "coverage decay",
    "score_drift": "score drift",
    "input_drift": "input drift",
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
    if abs(alarm["shift"]) < 0.05:
        return "more at the extremes"
    if alarm["kind"] == "score_drift":
        return "scores got worse" if alarm["shift"] > 0 else "scores got better"
    return "the signal rose" if alarm["shift"] > 0 else "the signal fell"


def incident_news(alarm: Fields) -> str:
    names = (
        alarm["model"],
        alarm["model_version"],
        alarm["group"] != "*" and f"group {alarm['group']!r}",
    )
    outcome = f"raised: {direction(alarm)}" if alarm["cleared_at"] is None else "cleared"
    return printable(
        f"{' '.join(filter(None, names))}: {ALARM_NAMES[alarm['kind']]} alarm {outcome}"
    )


def verdict(status: Fields) -> tuple[str, str]:
    """How things stand, as `bad`, `warn`, `good` or `idle`, and in a sentence."""
    streams, kafka = status["streams"], status["kafka"]
    broken = [s for s in streams if "coverage" in s["alarms"] and s["promised"]]
    if broken:
        return "bad", f"The promise is broken in {_count(broken)}."
    for model, writer in status["other_writers"].items():
        return "bad", printable(
            f"Another monitor, {writer}, is also publishing thresholds for {model}."
        )
    if not kafka["reachable"]:
        return "warn", "Kafka cannot be reached, so these figures may be old."
    if kafka["missing_topics"]:
        return "warn", f"Waiting for these topics: {', '.join(kafka['missing_topics'])}."
    if not any(stream["labels"] for stream in streams):
        return "idle", "Waiting for the first labels."
    if flagged := [
        s for s in streams if s["alarms"] or s["status"] in ("saturated", "unreachable", "bounded")
    ]:
        return "warn", f"No promise is broken, but there are warnings in {_count(flagged)}."
    return "good", "The promise is being kept."


def _count(streams: list[Fields]) -> str:
    return f"{len(streams):,} stream{'s' * (len(streams) != 1)}"


SORTED_LABELS = (
    "labels look sorted by outcome, which misleads the threshold and the alarms; set `label_batch`"
)
