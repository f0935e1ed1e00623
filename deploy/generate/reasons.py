"""PromQL for the reasons of a verdict that no other alert reports.

A new code in `REASONS` joins the alert of its verdict by itself. It needs an entry in `_REPORTED_BY`
only if another alert fires for the same cause.
"""

from deploy.generate.promql import count, lines, nested
from monitor.reporting.verdict import REASONS, Verdict

_VERSION = "model, model_version"
_STREAM = f"{_VERSION}, group"
_UNDER_TARGET = "CoverageDecay|ShadowCoverageDecay|ThresholdBounded|TargetUnreachable"
_NOT_READING = ("instance", "MonitorStuck|ShadowMonitorDown|BrokerUnreachable|TopicMissing|Lagging")
_LABELS_STOPPED = ("model", "LabelsStopped")

_REPORTED_BY = {
    "under_target": [(_STREAM, _UNDER_TARGET)],
    "weak_group": [(_VERSION, _UNDER_TARGET)],
    "weak_class": [(_VERSION, _UNDER_TARGET)],
    "weak_segment": [(_VERSION, _UNDER_TARGET)],
    "unlisted_labels": [(_VERSION, "UnlistedClasses")],
    "refused_labels": [("instance", "RecordsRefused")],
    "unmatched_labels": [("instance", "JoinRateFalling")],
    "label_bias": [(_VERSION, "LabelBias")],
    "unrestricted": [(_STREAM, "ThresholdSaturated|TargetUnreachable")],
    "behind": [_NOT_READING],
    "no_recent_labels": [_NOT_READING, _LABELS_STOPPED],
    "few_labels": [_NOT_READING, _LABELS_STOPPED],
}
"""By reason: the labels to match on, and the alerts that fire for the same cause."""

_NOT_PROMISED = {
    "weak_group": 'last_over_time(conformal_model_info{groups="false"}[5m])',
    "weak_class": "last_over_time(conformal_class_promised[5m]) == 0",
}
"""By reason: the models that list it without being broken by it."""

_LACK_OF_LABELS = ("no_recent_labels", "few_labels")
_IN_USE = "last_over_time(conformal_version_in_use[5m])"
_REPLACED = nested(f"{_IN_USE} == 0", f"and on (model) {_IN_USE} == 1")


def codes_of(verdict: Verdict, but: str | None = None) -> list[str]:
    return [code for code, its_verdict in REASONS.items() if its_verdict is verdict and code != but]


def without_alert(codes: list[str]) -> str:
    """The versions that have one of these reasons and no other alert for it, unless replaced."""
    # Looking back, and leaving out `instance`, keeps one incident one alert across a restart.
    return lines(
        f"max by ({_VERSION}, reason) " + nested("\nor ".join(map(_unreported, codes))),
        f"unless on ({_VERSION}) {_REPLACED}",
    )


def _unreported(code: str) -> str:
    parts = [f'last_over_time(conformal_verdict_reason{{group="*", reason="{code}"}}[5m])']
    # A weak part that is not promised is listed as a reason, and leaves the verdict alone.
    # Under a worse verdict a lack of labels is a symptom, and that verdict has its own alert.
    if REASONS[code] is Verdict.BROKEN or code in _LACK_OF_LABELS:
        verdict = f'conformal_verdict{{group="*", verdict="{REASONS[code]}"}}'
        parts.append(f"and on ({_VERSION}) last_over_time({verdict}[5m])")
    if code in _NOT_PROMISED:  # Another family may be what broke the version.
        parts.append(f"unless on (model) {_NOT_PROMISED[code]}")
    if code in _LACK_OF_LABELS:  # A version with no traffic is not expected to have labels.
        traffic = count("conformal_predictions_total", _VERSION, "1d")
        parts.append(f"and on ({_VERSION}) {traffic} > 0")
    for matching, names in _REPORTED_BY.get(code, ()):
        firing = f'ALERTS{{alertname=~"Conformal({names})", alertstate="firing"}}'
        parts.append(f"unless on ({matching}) {firing}")
    return nested(*parts)
