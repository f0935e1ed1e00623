"""Prometheus metrics, from a copy of committed state."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from monitor.core.models.tally import DELAY_BUCKETS_SECONDS, Tally
from monitor.formats.errors import Reason
from monitor.formats.events import POOLED
from monitor.formats.version import VERSION
from monitor.formats.wire import as_name
from monitor.reporting.baseline import Baseline
from monitor.reporting.exposition import Histogram, counter, gauge, histogram
from monitor.reporting.health import Health
from monitor.reporting.part_metrics import class_families, segment_families
from monitor.reporting.verdict import Findings, decide
from monitor.reporting.view import JudgeView, ModelView, StreamView, View

_STREAM = ("model", "model_version", "group")

_STREAM_COUNTERS = {
    "predictions": ("predictions", "Predictions read."),
    "labels": ("labels", "Labels joined with their prediction."),
    "misses": ("misses", "Served outputs that broke the promise."),
    "label_weight": ("weight", "The summed weights of labels."),
    "miss_weight": ("missed_weight", "The summed weights of misses."),
    "shown_labels": ("shown_labels", "Labels of outputs that were not empty."),
    "reviewed_labels": ("reviewed", "Labels that met one of another priority."),
    "overruled_labels": ("overruled", "Of those, the ones where the two disagreed."),
    "samples_drawn": ("drawn", "Samples that the stopping rule called for."),
    "empty_outputs": ("empty", "Outputs with nothing in them."),
    "unrestricted_outputs": ("unrestricted", "Outputs served at threshold Infinity."),
    "unlisted_labels": ("unlisted", "True classes that their prediction did not list."),
    "assumed_thresholds": ("assumed", "Predictions without `served`."),
    "stale_thresholds": ("stale", "Predictions served at a threshold over five minutes old."),
}

_STREAM_GAUGES: dict[str, tuple[Callable[[ModelView, StreamView], float | None], str]] = {
    "coverage_ratio": (
        lambda _, s: s.recent and s.recent[0],
        "Coverage of about the last window of labels.",
    ),
    "coverage_labels": (
        lambda _, s: s.recent and s.recent[1],
        "The labels behind conformal_coverage_ratio.",
    ),
    "target_coverage_ratio": (lambda m, _: 1 - m.config.alpha, "The coverage promised."),
    "alpha": (lambda _, s: s.serving.level, "The level at which the window is read."),
    "threshold": (lambda _, s: s.serving.threshold, "The threshold in force."),
    "best_coverage_ratio": (
        lambda _, s: s.best_coverage,
        "The most possible, while the target is unreachable.",
    ),
    "mean_recall_ratio": (
        lambda _, s: s.tally.mean_recall,
        "For the items task: the mean recall of all labels so far.",
    ),
    "window_labels": (lambda _, s: s.window_labels, "Scores in the calibration window."),
}

_JUDGE_COUNTERS = {
    "judge_labels": ("judge_labels", "Labels that are not trusted."),
    "judge_pairs": ("pairs", "Predictions with both a judge's label and a trusted one."),
}

_JUDGE_GAUGES: dict[str, tuple[Callable[[JudgeView], float | None], str]] = {
    "judge_coverage_ratio": (lambda j: j.recent.judge_coverage, "Recent coverage, by the judge."),
    "judge_agreement_ratio": (
        lambda j: j.recent.agreement,
        "Recent pairs that agree about a miss.",
    ),
    "judge_steering": (lambda j: j.is_steering, "1 while the judge's scores move the threshold."),
    "coverage_estimate_ratio": (
        lambda j: j.recent.coverage,
        "Recent true coverage, from the judge and the reviews.",
    ),
    "coverage_estimate_lower_ratio": (
        lambda j: j.recent.interval and j.recent.interval[0],
        "The lower end of its 95% interval.",
    ),
    "coverage_estimate_upper_ratio": (
        lambda j: j.recent.interval and j.recent.interval[1],
        "The upper end of its 95% interval.",
    ),
}

_PICK_COUNTERS = {
    "picked": "Predictions picked for review.",
    "answered": "Picks that got a trusted label.",
    "unanswered": "Picks that got none within label_horizon.",
}

_ALARM_GAUGES = {
    "alarm": ("raised", "1 from when an alarm is raised until it clears."),
    "alarm_evidence_ratio": ("evidence", "The alarm's statistic on a log scale; it crosses at 1."),
    "drift_shift": ("shift", "From -1, where new values are all the lowest, to 1; 0 is no drift."),
}


class _Counted(NamedTuple):
    """What one stream has counted since this process took it on."""

    labels: tuple[str, str, str]
    tally: Tally
    size_buckets: tuple[float, ...]


def scrape(view: View, baseline: Baseline, health: Health, now: float) -> bytes:
    """Stored totals survive a restart. Counters are those totals less their baseline."""
    counted = [each for model in view.models for each in _since(baseline, model)]
    behind = health.behind(now)
    findings = decide(view, now, behind)
    families = chain(
        _stream_counters(counted),
        _histograms(counted),
        _verdicts(view, findings),
        _stream_gauges(view),
        _judges(view, counted, baseline),
        segment_families(view, baseline, findings),
        class_families(view, findings),
        _pipeline(view, baseline),
        _health(health),
        [gauge("behind", "1 while the monitor's figures may be old.", [], [((), bool(behind))])],
    )
    return b"".join(family.encode() for family in families)


def _since(baseline: Baseline, model: ModelView) -> Iterator[_Counted]:
    buckets = model.config.task.size_buckets
    if not model.streams:  # So that "no traffic" is a zero, and the first traffic an increase.
        yield _Counted((model.name, "", ""), Tally.zero(buckets), buckets)
    for stream in model.streams:
        if isinstance(stream.counted_as, str):
            tally = baseline.counted(model, stream)
            yield _Counted((model.name, stream.version, stream.counted_as), tally, buckets)


def _by(values: Mapping[str, float]) -> list[tuple[Sequence[str], float]]:
    return [((label,), value) for label, value in values.items()]


def _stream_counters(counted: list[_Counted]) -> Iterator[str]:
    for name, (field, about) in _STREAM_COUNTERS.items():
        yield counter(
            name, about, _STREAM, ((each.labels, getattr(each.tally, field)) for each in counted)
        )
    revisions = (
        ((*each.labels, to), getattr(each.tally, f"to_{to}"))
        for each in counted
        for to in ("covered", "miss")
    )
    yield counter(
        "label_revisions", "Verdicts reversed by a higher priority.", (*_STREAM, "to"), revisions
    )


def _histograms(counted: list[_Counted]) -> Iterator[str]:
    sizes = (
        Histogram(labels, buckets, tally.size_counts, tally.size_sum)
        for labels, tally, buckets in counted
    )
    yield histogram("set_size", "Sizes of served outputs.", _STREAM, sizes)
    delays = (
        Histogram(labels, DELAY_BUCKETS_SECONDS, tally.delay_counts, tally.delay_sum)
        for labels, tally, _ in counted
    )
    yield histogram("label_delay_seconds", "Time from a prediction to its label.", _STREAM, delays)


def _verdicts(view: View, findings: Findings) -> Iterator[str]:
    found = [
        ((model, version, name), finding)
        for (model, version, name), finding in findings.streams.items()
        if isinstance(name, str)
    ]
    verdicts = (((*stream, finding.verdict.value), 1) for stream, finding in found)
    yield gauge(
        "verdict", "1 for the verdict that the stream has.", (*_STREAM, "verdict"), verdicts
    )
    reasons = (((*stream, reason), 1) for stream, finding in found for reason in finding.reasons)
    yield gauge(
        "verdict_reason", "1 for each of the stream's reasons.", (*_STREAM, "reason"), reasons
    )
    in_use = (
        ((m.name, s.version), s.is_in_use)
        for m in view.models
        for s in m.streams
        if s.group == POOLED
    )
    yield gauge(
        "version_in_use",
        "1 unless the model's traffic has moved to other versions.",
        _STREAM[:2],
        in_use,
    )


def _stream_gauges(view: View) -> Iterator[str]:
    streams = [((m.name, s.version, s.group), m, s) for m in view.models for s in m.streams]
    for name, (read, about) in _STREAM_GAUGES.items():
        yield gauge(name, about, _STREAM, ((labels, read(m, s)) for labels, m, s in streams))
    alarms = [
        ((*labels, alarm.kind.value), alarm) for labels, _, s in streams for alarm in s.alarms
    ]
    for name, (field, about) in _ALARM_GAUGES.items():
        yield gauge(
            name,
            about,
            (*_STREAM, "kind"),
            ((labels, getattr(alarm, field)) for labels, alarm in alarms),
        )
    yield gauge(
        "threshold_status",
        "1 for the status that the threshold has.",
        (*_STREAM, "status"),
        (((*labels, s.serving.status.value), 1) for labels, _, s in streams),
    )
    yield gauge(
        "pins",
        "Thresholds held in place by hand.",
        ["model"],
        (((m.name,), len(m.pins)) for m in view.models),
    )
    yield gauge(
        "model_info",
        "How each model is configured.",
        ("model", "task", "adapt", "groups", "shadow"),
        (
            (
                (
                    m.name,
                    m.config.task.task,
                    m.config.adapt,
                    as_name(m.config.groups),
                    as_name(m.config.shadow),
                ),
                1,
            )
            for m in view.models
        ),
    )


def _judges(view: View, counted: list[_Counted], start: Baseline) -> Iterator[str]:
    judged = {model.name for model in view.models if model.config.has_judge}
    for name, (field, about) in _JUDGE_COUNTERS.items():
        counts = (
            (each.labels, getattr(each.tally, field))
            for each in counted
            if each.labels[0] in judged
        )
        yield counter(name, about, _STREAM, counts)
    judges = [
        ((m.name, s.version, s.group), s.judge) for m in view.models for s in m.streams if s.judge
    ]
    for name, (read, about) in _JUDGE_GAUGES.items():
        yield gauge(name, about, _STREAM, ((labels, read(judge)) for labels, judge in judges))
    reviewed = [model for model in view.models if model.config.review]
    for outcome, about in _PICK_COUNTERS.items():
        since = {m.name: m.picks[outcome] - start.picks.get((m.name, outcome), 0) for m in reviewed}
        yield counter(f"reviews_{outcome}", about, ["model"], _by(since))


def _pipeline(view: View, start: Baseline) -> Iterator[str]:
    def by_kind(outcome: str) -> list[tuple[Sequence[str], float]]:
        fields = {kind: f"{outcome}_{kind}s" for kind in ("prediction", "label")}
        return _by(
            {kind: getattr(view.join, f) - getattr(start.join, f) for kind, f in fields.items()}
        )

    now, then = view.ingest, start.ingest
    rejected = {r.value: now.rejected.get(r, 0) - then.rejected.get(r, 0) for r in Reason}
    yield counter("rejected", "Records refused.", ["reason"], _by(rejected))
    yield counter("duplicates", "Repeats, which changed nothing.", ["kind"], by_kind("duplicate"))
    yield counter(
        "conflicting_labels",
        "Labels dropped for differing from another at the same priority.",
        [],
        [((), view.join.conflicting_labels - start.join.conflicting_labels)],
    )
    yield counter(
        "expired", "Left unmatched for all of label_horizon.", ["kind"], by_kind("expired")
    )
    yield counter(
        "evicted", "Dropped unmatched to stay within max_pending.", ["kind"], by_kind("evicted")
    )
    yield counter(
        "lost_offsets",
        "Offsets deleted before they were read.",
        [],
        [((), now.lost_offsets - then.lost_offsets)],
    )
    yield counter("skipped", "Records that no input takes.", [], [((), now.skipped - then.skipped)])
    runs = {
        model.name: model.sorted_runs - start.sorted_runs.get(model.name, 0)
        for model in view.models
    }
    yield counter(
        "sorted_label_runs", "Times that labels looked sorted by outcome.", ["model"], _by(runs)
    )
    yield gauge(
        "held_labels",
        "Labels that have come, and are not yet learnt.",
        ["model"],
        _by({m.name: m.held_labels for m in view.models}),
    )
    waits = _by({model.name: model.wait for model in view.models})
    yield gauge(
        "label_wait_seconds",
        "How old a prediction must be before its label is learnt.",
        ["model"],
        waits,
    )
    yield gauge(
        "pending_predictions", "Predictions waiting for a label.", [], [((), view.join.pending)]
    )
    yield gauge(
        "pending_labels", "Labels waiting for a prediction.", [], [((), view.join.waiting_labels)]
    )


def _health(health: Health) -> Iterator[str]:
    yield gauge("build_info", "1, with the monitor's version.", ["version"], _by({VERSION: 1}))
    yield gauge("broker_reachable", "1 while Kafka answers.", [], [((), health.broker_reachable)])
    if health.has_registry:
        yield gauge(
            "waiting_for_schema",
            "1 while records wait because the Schema Registry does not give their schema.",
            [],
            [((), health.registry_problem is not None)],
        )
    yield gauge(
        "missing_topics", "Input topics that do not exist.", [], [((), len(health.missing_topics))]
    )
    yield gauge(
        "lag_records", "Offsets not yet committed to the state folder.", ["topic"], _by(health.lag)
    )
    yield gauge(
        "read_up_to_timestamp_seconds",
        "The record time up to which every input is read.",
        [],
        [((), health.read_up_to)],
    )
    yield gauge(
        "loop_age_seconds", "Time since the main loop last turned.", [], [((), health.loop_age)]
    )
    yield counter(
        "publish_failures",
        "Failed writes of thresholds, rejects or picks.",
        ["to"],
        _by(health.publish_failures),
    )
    yield counter(
        "foreign_documents",
        "Thresholds that another monitor published.",
        ["model"],
        _by(health.foreign_documents),
    )
