"""`forget`: takes a broken labeller's labels out of windows, controllers and alarms."""

import math

from monitor.config import ModelConfig
from monitor.core.drift import AlarmKind
from monitor.core.drift.shortfall import Shortfall
from monitor.core.facts import Forget, Judged, Revised
from monitor.core.models.state import ModelState
from monitor.core.models.stream import Stream
from monitor.formats.events import rfc3339

REQUESTS_KEPT = 20


def applies_to(request: Forget, version: str) -> bool:
    return request.version in (None, version)


def last_label_time(stream: Stream) -> float:
    times = [-math.inf if stream.evidence.latest is None else stream.evidence.latest]
    if stream.judge is not None and stream.judge.latest is not None:
        times.append(stream.judge.latest[0])
    return max(times)


def forget_labels(stream: Stream, since: float, kept: set[AlarmKind], config: ModelConfig) -> None:
    """Bets cannot be taken back, so the alarms start again, but for those that are `kept`."""
    if stream.judge is not None:
        stream.judge.forget(since, config)
    for kind in stream.alarms().keys() - kept - {AlarmKind.INPUT_DRIFT}:
        stream.reset_alarm(kind)
    if not config.is_censored:  # Its window holds no labels.
        stream.window = stream.window.until(since)
    mark = stream.history.forget(since, stream.mark(since, config.max_threshold))
    if mark is not None:
        stream.learnt_weight, stream.learnt_weight_squares = mark.weight, mark.weight_squares
        stream.learnt_missed_weight = mark.missed_weight
    stream.controller.forget(since, mark.threshold if mark and mark.labels else None)
    stream.disown_thresholds()
    stream.shortfall = Shortfall()
    stream.evidence.start_afresh()
    stream.evidence.unlisted_share = stream.evidence.unrestricted_share = 0.0


def after_forgetting(state: ModelState, fact: Revised, wait: float) -> Judged | Revised | None:
    """The correction of a forgotten label has nothing to take back, so it is learnt as a new label."""
    came = fact.judged_at or 0.0
    learnt = max(came, (fact.served_at or 0.0) + wait)
    if not any(
        applies_to(request, fact.version) and request.since <= learnt and came <= until
        for request, until in state.forgotten
    ):
        return fact
    return None if fact.after is None else fact.as_first_label(fact.after)


def describe(request: Forget) -> str:
    version = "" if request.version is None else f", version {request.version!r},"
    return f"{request.model!r}{version} forgets labels since {rfc3339(request.since)}: {request.reason!r}"
