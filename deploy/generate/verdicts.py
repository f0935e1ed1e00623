"""The dashboard's queries for verdicts. Each gives a verdict as a number, of which 0 is the worst."""

from deploy.generate.alerts import BLIND
from deploy.generate.promql import lines, nested
from deploy.generate.reasons import ROUTES
from monitor.formats.verdicts import Verdict
from monitor.reporting.health import BEHIND_AFTER_SECONDS
from monitor.reporting.verdict import REASONS, severity

_POOLED = 'group="*"'
_STREAM = "instance, model, model_version, group"
_IN_USE = "conformal_version_in_use == 1"
_SHADOW = 'conformal_model_info{shadow="true"}'
WORDS = {
    severity(Verdict.BROKEN): ("Broken", "red"),
    severity(Verdict.DOUBTFUL): ("Doubtful", "orange"),
    severity(Verdict.UNKNOWN): ("Unknown", "gray"),
    severity(Verdict.KEPT): ("Kept", "green"),
}
_KEPT_AS_SHADOW, _NOT_IN_USE = len(Verdict), len(Verdict) + 1
NOT_PROMISED = {_KEPT_AS_SHADOW: ("Kept, as a shadow", "blue"), _NOT_IN_USE: ("Not in use", "gray")}


def _severity(matchers: str) -> str:
    each = (f'{severity(v)} * conformal_verdict{{{matchers}, verdict="{v}"}}' for v in Verdict)
    return nested("\nor ".join(each))


def _unreported() -> str:
    """Unknown, for the monitors and live models whose verdicts are missing."""
    seen = 'last_over_time(conformal_model_info{shadow="false"}[%s])'
    reading = f"time() - conformal_read_up_to_timestamp_seconds <= {BEHIND_AFTER_SECONDS}"
    # A model that left a monitor which still reads was removed, or is moving to another worker.
    gone = nested(seen % "5m", f"or {seen % '6h'} unless on (instance) {reading}")
    missing = nested(
        f"group by (instance) {BLIND}",
        f'or group by (model) {gone} unless on (model) conformal_model_info{{shadow="false"}}',
    )
    return f"{severity(Verdict.UNKNOWN)} * {missing}"


def headline() -> str:
    """The verdict of the summary, over every monitor."""
    shared = (
        f'or {severity(REASONS[code])} * conformal_verdict_reason{{{_POOLED}, reason="{code}"}}'
        for code, route in ROUTES.items()
        if route.of_any_version
    )
    reported = nested(
        f"{_severity(_POOLED)} and on (instance, model, model_version) {_IN_USE}", *shared
    )
    return "min" + nested(
        f"{reported} unless on (instance, model) {_SHADOW}", f"or {_unreported()}"
    )


def worst(chosen: str) -> str:
    """The worst verdict among the chosen streams. Only a live version in use can be green."""
    in_use = f"{_severity(chosen)} and on (instance, model, model_version) {_IN_USE}"
    kept = severity(Verdict.KEPT)
    worst = nested(
        f"({in_use}) < {kept}",
        f"or ({in_use}) unless on (instance, model) {_SHADOW}",
        f"or {_KEPT_AS_SHADOW} + 0 * ({in_use})",
        f"or {_NOT_IN_USE} * conformal_verdict{{{chosen}}}",
    )
    return f"min{worst}"


def reasons(chosen: str) -> str:
    """The reasons of every pooled stream and of the chosen ones, each worth its stream's verdict."""
    replaced = f"(conformal_version_in_use == 0 and on (instance, model) {_IN_USE})"
    reported = nested(
        f"(conformal_verdict_reason{{{_POOLED}}} or conformal_verdict_reason{{{chosen}}})",
        f"* on ({_STREAM}) group_left () ({_severity(_POOLED)} or {_severity(chosen)})",
        "* on (instance, model) group_left (shadow) conformal_model_info",
        f"unless on (instance, model, model_version) {replaced}",
    )
    return lines(
        f"min by (model, model_version, group, reason, shadow) {reported}",
        f'or label_replace({_unreported()}, "reason", "not_reported", "", "")',
    )
