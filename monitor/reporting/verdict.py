"""Decides whether the promise is kept. The page, the report, `status` and the metrics all ask here."""

import math
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from monitor.core.drift import AlarmKind
from monitor.core.models.evidence import (
    ENOUGH_MISSES,
    ENOUGH_WITHIN_SECONDS,
    MEMORY_MISSES,
    STALE_SECONDS,
)
from monitor.formats.events import POOLED
from monitor.formats.parts import StreamName, is_class
from monitor.formats.thresholds import Status
from monitor.formats.wire import Fields
from monitor.reporting.view import ModelView, StreamView, View
from monitor.reporting.wording import duration, ratio, stream_name

_UNRESTRICTED_SHARE = 0.25
_LEAST_LABELS_LOST = 10
_LEAST_SILENCE_SECONDS = 15 * 60
_ALARM_HINT = 1e4
_PARTS_NAMED = 3


class Verdict(StrEnum):
    """Worst first."""

    BROKEN = "broken"
    DOUBTFUL = "doubtful"
    UNKNOWN = "unknown"
    KEPT = "kept"


REASONS = {
    "coverage_alarm": Verdict.BROKEN,
    "under_target": Verdict.BROKEN,
    "weak_group": Verdict.BROKEN,
    "weak_class": Verdict.BROKEN,
    "weak_segment": Verdict.BROKEN,
    "unlisted_labels": Verdict.DOUBTFUL,
    "refused_labels": Verdict.DOUBTFUL,
    "unmatched_labels": Verdict.DOUBTFUL,
    "label_bias": Verdict.DOUBTFUL,
    "judge_only": Verdict.DOUBTFUL,
    "unrestricted": Verdict.DOUBTFUL,
    "behind": Verdict.UNKNOWN,
    "no_recent_labels": Verdict.UNKNOWN,
    "few_labels": Verdict.UNKNOWN,
}
"""Each reason's verdict, in the order in which reasons are listed."""

_Reason = tuple[str, str]
"""A code, and a sentence with its figures."""


class Finding(NamedTuple):
    """A verdict, and a sentence for each of its reasons."""

    verdict: Verdict
    reasons: dict[str, str]


class Findings(NamedTuple):
    """The verdict of a whole monitor, and of each stream by model, version and name."""

    overall: Finding
    streams: dict[tuple[str, str, StreamName], Finding]


def decide(view: View, now: float, behind: str | None = None) -> Findings:
    """`behind` says why the view may be old, if it may. `now` is 0 for a log with no times."""
    old = [("behind", behind)] if behind else []
    streams: dict[tuple[str, str, StreamName], Finding] = {}
    headline = []
    for model in view.models:
        shared = [*_losses(model), *old]
        found = _model(model, now, shared)
        streams |= {(model.name, *key): finding for key, finding in found.items()}
        if not model.config.shadow:
            pools = [s for s in model.streams if s.group == POOLED and s.is_in_use]
            headline += [
                (f"{model.name} {s.version}".strip(), found[s.version, POOLED], _margin(model, s))
                for s in pools
            ]
            # A model with no predictions promises nothing, unless its labels show that it has some.
            if not pools and len(shared) > len(old):
                headline.append((model.name, _finding(shared), 0.0))
    if not headline:
        return Findings(_finding([*old, ("few_labels", _nothing_in_use(view))]), streams)
    return Findings(_worst(headline), streams)


def severity(verdict: str) -> int:
    """0 is the worst."""
    return list(Verdict).index(Verdict(verdict))


def urgency(stream: Fields) -> tuple[int, float]:
    """A sort key: the verdict, and then how far recent coverage is under the target.

    Unless the stream is broken, that is the top of the interval, so that a few unlucky labels do
    not put it first.
    """
    rank = severity(stream["verdict"])
    if stream["recent_interval"] is None:
        return rank, 1.0
    is_broken = stream["verdict"] == Verdict.BROKEN
    coverage = stream["recent_coverage"] if is_broken else stream["recent_interval"][1]
    return rank, coverage - stream["target_coverage"]


def _model(
    model: ModelView, now: float, shared: list[_Reason]
) -> dict[tuple[str, StreamName], Finding]:
    if not model.streams:
        return {("", POOLED): _finding([*shared, ("few_labels", "No prediction has been read.")])}
    # Bias is watched over a whole version, and puts each of its parts in doubt.
    biased = {s.version: list(_label_bias(s)) for s in model.streams if s.group == POOLED}
    found = {
        (s.version, s.name): _finding([*_stream(model, s, now), *biased[s.version], *shared])
        for s in (*model.streams, *model.segments)
    }
    for s in (
        model.classes
    ):  # A class has no predictions to measure a silence by, so it takes the pool's.
        pooled = found[s.version, POOLED].reasons.items()
        silent = [reason for reason in pooled if reason[0] == "no_recent_labels"]
        reasons = [*_stream(model, s, now), *silent, *biased[s.version], *shared]
        found[s.version, s.name] = _finding(reasons)
    families = [
        ("weak_group", model.streams, "" if model.config.groups else "groups"),
        ("weak_segment", model.segments, ""),
        ("weak_class", model.classes, "" if model.config.by_class else "by_class"),
    ]
    for code, family, lacks in families:
        weak: dict[str, list[StreamView]] = {}
        for s in family:
            if s.name != POOLED and found[s.version, s.name].verdict is Verdict.BROKEN:
                weak.setdefault(s.version, []).append(s)
        for version, parts in weak.items():
            pool = found[version, POOLED]
            # Where the average is broken too, promising the parts is no remedy.
            remedy = "" if pool.verdict is Verdict.BROKEN else lacks
            finding = _finding([*pool.reasons.items(), (code, _weak(model, parts, remedy))])
            found[version, POOLED] = finding._replace(verdict=pool.verdict) if lacks else finding
    return found


def _stream(model: ModelView, stream: StreamView, now: float) -> Iterator[_Reason]:
    broken = list(_broken(model, stream))
    yield from broken
    yield from _doubtful(model, stream)
    lack = None
    if silence := _silence(model, stream, now):
        lack = "no_recent_labels", silence
    elif not broken and (few := _few_labels(model, stream, now)):
        lack = "few_labels", few
    if lack:
        yield lack
        yield from _judge_only(stream, now)
    elif not broken and (stream.shortfall.is_near or stream.coverage_wealth > _ALARM_HINT):
        yield (
            "few_labels",
            f"Labels lean under the target, and are still too few to tell. {_recent(model, stream)}",
        )


def _judge_only(stream: StreamView, now: float) -> Iterator[_Reason]:
    judge = stream.judge
    if judge and judge.latest is not None and now - judge.latest <= STALE_SECONDS:
        yield (
            "judge_only",
            f"The judge finds a coverage of {ratio(judge.recent.judge_coverage)}, and there are too "
            f"few recent reviews to check it: {stream.tally.labels:,} in all, beside its "
            f"{stream.tally.judge_labels:,} labels.",
        )


def _label_bias(stream: StreamView) -> Iterator[_Reason]:
    for alarm in stream.alarms:
        if alarm.raised and alarm.kind is AlarmKind.LABEL_BIAS:
            shift = alarm.shift or 0.0
            yield (
                "label_bias",
                f"Labelled predictions are not like the rest: their signal is the higher in "
                f"{(1 + shift) / 2:.0%} of comparisons, where a fair sample gives 50%. Coverage may "
                "differ among the unlabelled.",
            )


def _broken(model: ModelView, stream: StreamView) -> Iterator[_Reason]:
    if any(alarm.raised and alarm.kind is AlarmKind.COVERAGE for alarm in stream.alarms):
        yield (
            "coverage_alarm",
            f"Misses ran far above alpha, and no lasting recovery has been seen. {_recent(model, stream)}",
        )
    if stream.shortfall.raised_by is not None:
        yield (
            "under_target",
            f"Coverage has stayed under its target by more than chance explains. {_recent(model, stream)}",
        )


def _doubtful(model: ModelView, stream: StreamView) -> Iterator[_Reason]:
    evidence, serving, alpha = stream.evidence, stream.serving, model.config.alpha
    share = evidence.unlisted_share
    if (
        share > alpha / 2
        and share * min(evidence.labels, MEMORY_MISSES / alpha) >= _LEAST_LABELS_LOST - 0.5
    ):
        example = f", such as {evidence.mismatch}" if evidence.mismatch else ""
        yield (
            "unlisted_labels",
            f"{share:.0%} of recent labels match no class of their prediction{example}.",
        )
    if serving.threshold == math.inf and serving.status is not Status.WARMING_UP:
        yield (
            "unrestricted",
            f"The threshold is Infinity ({serving.status.value}), which restricts nothing.",
        )
    elif evidence.unrestricted_share >= _UNRESTRICTED_SHARE:
        yield (
            "unrestricted",
            f"{evidence.unrestricted_share:.0%} of recent labels judge an output served at Infinity.",
        )


def _losses(model: ModelView) -> Iterator[_Reason]:
    refused, unmatched, joined = model.losses
    for code, lost, fate in (
        ("refused_labels", refused, "were refused"),
        ("unmatched_labels", unmatched, "found no prediction with their id"),
    ):
        if (
            lost >= _LEAST_LABELS_LOST
            and (share := lost / (refused + unmatched + joined)) > model.config.alpha / 2
        ):
            yield code, f"About {share:.0%} of recent labels {fate}, and coverage leaves them out."


def _silence(model: ModelView, stream: StreamView, now: float) -> str | None:
    evidence, tally = stream.evidence, stream.tally
    if evidence.latest is None:
        return None
    silence, since = now - evidence.latest, tally.predictions - evidence.predictions
    expected = since * tally.labels / max(evidence.predictions, 1)
    is_unusual = not now or silence > max(_LEAST_SILENCE_SECONDS, 2 * evidence.longest_gap)
    if silence > STALE_SECONDS or (is_unusual and expected * model.config.alpha >= ENOUGH_MISSES):
        lasting = f" for {duration(silence)}" if now else ""
        over = "" if is_class(stream.name) else f", over {since:,} predictions"
        return f"No label has been learnt{lasting}{over}."
    return None


def _few_labels(model: ModelView, stream: StreamView, now: float) -> str | None:
    evidence = stream.evidence
    takes = f"It takes {ENOUGH_MISSES / model.config.alpha:,.0f} labels to show a break"
    if evidence.enough_since is None:
        held = f" {model.held_labels:,} of the model's labels are being held." * bool(
            model.held_labels
        )
        return f"{takes}, and {evidence.run:,.0f} of a finite threshold have come.{held}"
    if now - evidence.enough_since > ENOUGH_WITHIN_SECONDS:
        return f"{takes}, and the last so many go back {duration(now - evidence.enough_since)}."
    return None


def _recent(model: ModelView, stream: StreamView) -> str:
    target = f"the target is {ratio(1 - model.config.alpha)}"
    if stream.recent is None:
        return f"{target.capitalize()}."
    return f"The last {stream.recent[1]:,.0f} labels give {ratio(stream.recent[0])}, and {target}."


def _weak(model: ModelView, parts: list[StreamView], lacks: str) -> str:
    """`lacks` is the config key that would promise them, if it is worth naming."""
    parts = sorted(parts, key=lambda stream: stream.recent or (1.0, 0.0))
    named = [
        f"{stream_name(s.name)} at {ratio(s.recent and s.recent[0])}" for s in parts[:_PARTS_NAMED]
    ]
    more = f", and {len(parts) - len(named):,} more" * (len(parts) > len(named))
    unpromised = f" Only the average is promised; see `{lacks}`." * bool(lacks)
    if lacks == "by_class" and (model.config.groups or model.config.segments):
        unpromised = " Classes are not promised."
    return f"Under the target of {ratio(1 - model.config.alpha)}: {', '.join(named)}{more}.{unpromised}"


def _nothing_in_use(view: View) -> str:
    if not view.models:
        return "This worker owns no model just now."
    if all(model.config.shadow for model in view.models):
        return "Every model here is a shadow, so none is promised."
    return "No prediction has been read."


def _finding(reasons: Iterable[_Reason]) -> Finding:
    given = dict(reasons)
    ordered = {code: given[code] for code in REASONS if code in given} if given else {}
    return Finding(next(map(REASONS.__getitem__, ordered), Verdict.KEPT), ordered)


def _margin(model: ModelView, stream: StreamView) -> float:
    """Recent coverage less its target, which ranks streams of one verdict."""
    return stream.recent[0] - (1 - model.config.alpha) if stream.recent else 0.0


def _worst(named: list[tuple[str, Finding, float]]) -> Finding:
    """Every reason of any of them, each in the words of the worst that has it."""
    named = sorted(named, key=lambda each: (severity(each[1].verdict), each[2]))
    reasons = [
        (code, sentence if code == "behind" else f"{name}: {sentence}")
        for name, finding, _ in reversed(named)
        for code, sentence in finding.reasons.items()
    ]
    return _finding(reasons)._replace(verdict=named[0][1].verdict)
