"""The page of verdicts and their reasons, refusals, and the statuses of a threshold."""

from collections.abc import Iterator
from enum import StrEnum

from deploy.generate.reasons import ROUTES
from docs.generate.tables import docstrings, table
from monitor.formats.errors import Reason
from monitor.formats.thresholds import Status
from monitor.formats.verdicts import Verdict
from monitor.reporting.verdict import REASONS

HOLDS_WHEN = {
    "coverage_alarm": "The `coverage` alarm is raised",
    "under_target": "A shortfall too small for that alarm has lasted",
    "weak_group": "A group is `broken`. Without `groups` it is named, but the pooled verdict stands",
    "weak_class": "A class is `broken`. Without `by_class`, likewise",
    "weak_segment": "A segment's value is `broken`. Under `watch`, likewise",
    "unlisted_labels": "Over alpha / 2 of recent labels, and at least 10, match no listed class",
    "refused_labels": "As many were refused",
    "unmatched_labels": "As many have waited 10 seconds for their prediction",
    "label_bias": "That alarm is raised, or over alpha / 2 of predictions are of kinds that get "
    "no label",
    "uninformative": "Scores rank true classes or items no better than chance, or the threshold "
    "is -Infinity and serves the emptiest output",
    "no_misses": "Labels agree with whatever is served, however it is tightened",
    "overruled_labels": "Corrections turn hits into misses, and no fair sample measures how many",
    "refused_predictions": "Over a tenth of recent predictions were refused",
    "judge_only": "A judge has labelled within 36 hours, and reviews are too few or too old",
    "unrestricted": "The threshold is Infinity after warm-up, or was for a quarter of recent labels",
    "behind": "Records are over a minute behind or wait for a schema, the loop is stuck, or Kafka "
    "or a topic is away",
    "assumed_outputs": "Over a quarter of recent predictions lack `served`. Not in `replay`, nor "
    "under `frozen` with an `initial_threshold`",
    "no_recent_labels": "None for 36 hours; or for 15 minutes and twice the longest gap, while "
    "enough were due. Not in a pause that also came a week or two before",
    "few_labels": "Under 20 / alpha labels of a finite threshold came in 28 days, or since an "
    "outage of 36 hours that cost as many. Or they have slowed by half and take over 14 days, "
    "lean under the target, or are being probed",
}
"""Every code in `REASONS` needs an entry here."""

_VERDICTS = """\
Every stream has one. The monitor's is the worst among the pooled streams (`*`) of the versions
in use, shadows aside. A version is in use if it had a prediction within an hour of its model's
newest. Beside a named one, requests with no version count once there are `min_labels`,
or they are `broken`."""
_REASONS = """\
Only `coverage_alarm` pages; the others warn once they have lasted. Alerts' names start with
`Conformal`. "Recent" is about the last 100 / alpha labels, or 1,000 predictions."""
_REFUSALS = """\
A bad record is counted in `conformal_rejected_total`, logged once a minute for each reason, and
skipped. `rejects_topic` gets a copy of up to 512 KiB, with the headers `reason`, `detail` and
`origin`. A crash can lose it."""


def page() -> Iterator[str]:
    yield from ("# Reasons", "## Verdicts", _VERDICTS, _members(Verdict, "Worst first", "Means"))
    rows = (
        (f"`{code}`", f"`{verdict}`", f"`{ROUTES[code].alert}`", HOLDS_WHEN.get(code, ""))
        for code, verdict in REASONS.items()
    )
    yield from ("## Reasons for a verdict", _REASONS)
    yield table(("Reason", "Verdict", "Alert", "Holds when"), rows)
    yield from ("## Refusals", _REFUSALS, _members(Reason, "Reason", "Cause"))
    yield from ("## Threshold statuses", _members(Status, "Status", "The threshold is"))


def _members(choices: type[StrEnum], *headings: str) -> str:
    about = docstrings(choices)
    return table(headings, ((f"`{each}`", about.get(each.name, "")) for each in choices))
