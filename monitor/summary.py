"""The summary that `replay --json` prints and `/v1/status` serves."""

from msgspec import structs

from monitor.view import ModelView, StreamView, View
from monitor.wire import Fields


def summarise(view: View) -> Fields:
    join = view.join
    return {
        "streams": [_stream(model, stream) for model in view.models for stream in model.streams],
        "alarms": [],
        "rejected": view.intake.rejected,
        "unlabelled": join.pending + join.expired_predictions + join.evicted_predictions,
        "orphan_labels": join.waiting_labels + join.expired_labels + join.evicted_labels,
        **structs.asdict(join),
        "lost_offsets": view.intake.lost_offsets,
        "retired": [
            {
                "model": model.name,
                "predictions": tally.predictions,
                "labels": tally.labels,
                "misses": tally.misses,
            }
            for model in view.models
            if (tally := model.retired).predictions
        ],
    }


def _stream(model: ModelView, stream: StreamView) -> Fields:
    tally, task = stream.tally, model.config.task
    particular: Fields = {}
    if task.least_shown:
        particular["shown_share"] = _share(tally.predictions - tally.empty, tally.predictions)
        particular["error_among_shown"] = _share(tally.misses, tally.shown_labels)
    if not task.infinity_covers:
        particular["mean_drawn"] = _share(tally.drawn, tally.predictions)
        particular["best_coverage"] = stream.best_coverage
    return {
        "model": model.name,
        "model_version": stream.version,
        "group": stream.group,
        "predictions": tally.predictions,
        "labels": tally.labels,
        "misses": tally.misses,
        "coverage": 1 - tally.misses / tally.labels if tally.labels else None,
        "weighted_coverage": _share(tally.weight - tally.missed_weight, tally.weight),
        "target_coverage": 1 - model.config.alpha,
        "recent_coverage": stream.recent and stream.recent[0],
        "mean_size": tally.mean_size,
        "empty_share": _share(tally.empty, tally.predictions),
        "threshold": stream.serving.threshold,
        "alpha": stream.serving.level,
        "status": stream.serving.status.value,
        "window_labels": stream.window_labels,
        "unrestricted": tally.unrestricted,
        "unlisted": tally.unlisted,
        "assumed": tally.assumed,
        "stale": tally.stale,
        **particular,
    }


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
