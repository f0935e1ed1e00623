"""The summary that `replay --json` prints and `/v1/status` serves."""

import math
from collections.abc import Iterator

from msgspec import structs

from monitor.config.model import ReviewConfig
from monitor.core.drift.incidents import Incident
from monitor.core.drift.order import SortedLabels
from monitor.core.models.model import Model
from monitor.core.models.tally import Tally
from monitor.formats import limits
from monitor.formats.events import POOLED, rfc3339
from monitor.formats.parts import RARE_CLASSES, StreamName, name_fields
from monitor.formats.wire import Fields
from monitor.reporting.verdict import Finding, Findings, decide
from monitor.reporting.view import JudgeView, ModelView, StreamView, View
from monitor.reporting.wording import SORTED_LABELS, duration, incident_news


def summarise(view: View, now: float, behind: str | None = None) -> Fields:
    """`now` and `behind` are for the verdicts: see `decide`."""
    join, findings = view.join, decide(view, now, behind)
    tallies = [s.tally for model in view.models for s in model.streams if s.group == POOLED]
    tallies += [model.retired for model in view.models]
    return {
        **_verdict(findings.overall),
        "streams": [
            _stream(model, stream)
            | _verdict(findings.streams[model.name, stream.version, stream.name])
            | _classes(model, stream, findings)
            for model in view.models
            for stream in model.streams
        ],
        "segments": [
            _stream(model, stream)
            | _verdict(findings.streams[model.name, stream.version, stream.name])
            for model in view.models
            for stream in model.segments
        ],
        "alarms": [
            describe_incident(model.name, each) for model in view.models for each in model.incidents
        ],
        "pins": [
            {
                "model": model.name,
                **structs.asdict(pin),
                **_named(pin.group),
                "pinned_at": rfc3339(pin.pinned_at),
                "expires_at": pin.expires_at and rfc3339(pin.expires_at),
            }
            for model in view.models
            for pin in model.pins
        ],
        "reviews": [
            _reviews(model, review) for model in view.models if (review := model.config.review)
        ],
        "forgotten": [
            {
                "model": model.name,
                "model_version": request.version,
                "since": rfc3339(request.since),
                "reason": request.reason,
                "asked_at": rfc3339(request.time),
            }
            for model in view.models
            for request in model.forgotten
        ],
        "rejected": view.ingest.rejected,
        "unlabelled": join.pending + join.expired_predictions + join.evicted_predictions,
        "orphan_labels": join.waiting_labels + join.expired_labels + join.evicted_labels,
        **structs.asdict(join),
        "revised_labels": sum(tally.revised for tally in tallies),
        "reviewed_labels": sum(tally.reviewed for tally in tallies),
        "overruled_labels": sum(tally.overruled for tally in tallies),
        "held_labels": sum(model.held_labels for model in view.models),
        "label_waits": [_label_wait(model) for model in view.models if _holds_labels(model)],
        "sorted_label_runs": sum(model.sorted_runs for model in view.models),
        "skipped": view.ingest.skipped,
        "lost_offsets": view.ingest.lost_offsets,
        "retired": [
            {
                "model": model.name,
                "predictions": tally.predictions,
                "labels": tally.labels,
                "misses": tally.final_misses,
            }
            for model in view.models
            if (tally := model.retired).predictions
        ],
    }


def describe_incident(model: str, incident: Incident) -> Fields:
    return {
        "model": model,
        **structs.asdict(incident),
        **_named(incident.group),
        "kind": incident.kind.value,
        "raised_time": rfc3339(incident.raised_time)
        if incident.raised_time
        else None,  # A file may have no times.
        "cleared_time": rfc3339(incident.cleared_time) if incident.cleared_time else None,
    }


def _named(name: StreamName) -> Fields:
    """Released programs read `group`, so a part's incident or pin has one too."""
    return {"group": None} | name_fields(name)


def _classes(model: ModelView, pool: StreamView, findings: Findings) -> Fields:
    if pool.name != POOLED or model.config.task.task != "classification":
        return {}
    listed, rare = [], {}
    for stream in model.classes:
        if stream.version == pool.version and stream.tally.labels:
            fields = {
                **name_fields(stream.name),
                **_coverage(model, stream),
                **_state(model, stream),
                **_verdict(findings.streams[model.name, stream.version, stream.name]),
            }
            if stream.name == RARE_CLASSES:
                rare = {"other_classes": fields}
            else:
                listed.append(fields)
    listed.sort(key=lambda each: (each["coverage"], -each["labels"], each["class"]))
    return {"classes": listed, **rare}


def _verdict(finding: Finding) -> Fields:
    return {
        "verdict": finding.verdict.value,
        "reasons": list(finding.reasons),
        "explanations": finding.reasons,
    }


def _reviews(model: ModelView, review: ReviewConfig) -> Fields:
    picks = model.picks
    waiting = picks["picked"] - picks["answered"] - picks["unanswered"]
    return {"model": model.name, **review.model_dump(), **picks, "waiting": waiting}


def _judge(tally: Tally, judge: JudgeView) -> Fields:
    return {
        "labels": tally.judge_labels,
        "coverage": _share(tally.judge_labels - tally.judge_misses, tally.judge_labels),
        "pairs": tally.pairs,
        "agreement": _share(tally.pairs - tally.disagreements, tally.pairs),
        "recent_coverage": judge.recent.judge_coverage,
        "recent_agreement": judge.recent.agreement,
        "estimate": judge.recent.coverage,
        "interval": judge.recent.interval,
        "steering": judge.is_steering,
    }


def _holds_labels(model: ModelView) -> bool:
    return bool(model.wait) or model.config.label_batch is not None


def _label_wait(model: ModelView) -> Fields:
    config, said = model.config, []
    if model.wait:
        if model.wait == config.assume_correct_after:
            why = "silence counts only by then (`assume_correct_after`)"
        elif config.written_wait:
            why = "`label_wait` says so"
        else:
            why = "misses are labelled later than hits, and 95% come by then (`label_wait: auto`)"
        said.append(
            f"Labels are held until their prediction is {duration(model.wait)} old, as {why}."
        )
    if config.label_batch is not None:
        said.append(
            f"Labels are held until a pause of {duration(config.label_batch)} (`label_batch`)."
        )
    if model.held_labels >= limits.HELD_LABELS:
        said.append(
            f"No more than {limits.HELD_LABELS:,} can be held, so the oldest are learnt early."
        )
    return {
        "model": model.name,
        "seconds": model.wait,
        "held_labels": model.held_labels,
        "explanation": " ".join(said),
    }


def _stream(model: ModelView, stream: StreamView) -> Fields:
    tally, task = stream.tally, model.config.task
    particular: Fields = {}
    if task.least_shown:
        particular["shown_share"] = _share(tally.predictions - tally.empty, tally.predictions)
        particular["error_among_shown"] = _share(tally.final_misses, tally.shown_labels)
    if task.draws_samples:
        particular["mean_drawn"] = _share(tally.drawn, tally.predictions)
    if task.label_field == "relevant":
        particular["mean_recall"] = tally.mean_recall
    if not task.infinity_covers:
        particular["best_coverage"] = stream.best_coverage
    if stream.judge is not None:
        particular["judge"] = _judge(tally, stream.judge)
    return {
        "model": model.name,
        "model_version": stream.version,
        **name_fields(stream.name),
        "predictions": tally.predictions,
        **_coverage(model, stream),
        "recent_size": stream.recent_size,
        "mean_size": tally.mean_size,
        "empty_share": _share(tally.empty, tally.predictions),
        **_state(model, stream),
        "shadow": model.config.shadow,
        "in_use": stream.is_in_use,
        "window_labels": stream.window_labels,
        "unrestricted": tally.unrestricted,
        "unlisted": tally.unlisted + tally.more_unlisted,
        "assumed": tally.assumed,
        "stale": tally.stale,
        **particular,
    }


def _coverage(model: ModelView, stream: StreamView) -> Fields:
    tally = stream.tally
    weight, _, missed_weight = tally.final_weights
    return {
        "labels": tally.labels,
        "misses": tally.final_misses,
        "coverage": 1 - tally.final_misses / tally.labels if tally.labels else None,
        "weighted_coverage": _share(weight - missed_weight, weight),
        "target_coverage": 1 - model.config.alpha,
        "recent_coverage": stream.recent and stream.recent[0],
        "recent_interval": stream.recent and _wilson(*stream.recent),
    }


def _state(model: ModelView, stream: StreamView) -> Fields:
    return {
        "threshold": stream.serving.threshold,
        "alpha": stream.serving.level,
        "status": stream.serving.status.value,
        "alarms": [alarm.kind.value for alarm in stream.alarms if alarm.raised],
        "promised": model.config.promises(stream.name),
    }


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _wilson(share: float, count: float, z: float = 1.96) -> tuple[float, float]:
    middle = share + z**2 / (2 * count)
    reach = z * math.sqrt(share * (1 - share) / count + (z / (2 * count)) ** 2)
    return max(middle - reach, 0) / (1 + z**2 / count), min(
        (middle + reach) / (1 + z**2 / count), 1
    )


def drain_news(model: Model) -> Iterator[str]:
    """What an operator should read of what the model has seen since the last call."""
    while model.news:
        incident = model.news.popleft()
        yield (
            f"{model.name}: {SORTED_LABELS}"
            if isinstance(incident, SortedLabels)
            else incident_news(describe_incident(model.name, incident))
        )
