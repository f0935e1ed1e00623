"""The reasons that come of how a model's events arrive. Each holds for all of its slices."""

from collections.abc import Iterator

from monitor.reporting.view import ModelView, StreamView
from monitor.reporting.wording import duration

Reason = tuple[str, str]
"""A code, and a sentence with its figures."""

LEAST_LOST = 10

_REFUSED_SHARE = 0.1
_ASSUMED_SHARE = 0.25


def of_model(model: ModelView) -> Iterator[Reason]:
    refused, unmatched, joined = model.losses
    for code, lost, fate in (
        ("refused_labels", refused, "were refused"),
        ("unmatched_labels", unmatched, "found no prediction with their id"),
    ):
        if (
            lost >= LEAST_LOST
            and (share := lost / (refused + unmatched + joined)) > model.config.alpha / 2
        ):
            yield code, f"About {share:.0%} of recent labels {fate}, and coverage leaves them out."
    share, recent = model.refused_predictions
    if share > _REFUSED_SHARE and share * recent >= LEAST_LOST - 0.5:
        yield (
            "refused_predictions",
            f"About {share:.0%} of recent predictions were refused, and coverage says nothing of them.",
        )
    if model.hidden_misses is not None:
        overruled, labels = model.hidden_misses
        yield (
            "overruled_labels",
            f"Corrections have turned {overruled:,.0f} hits into misses, among the last {labels:,.0f} "
            "labels. More may be wrong, and there are too few reviews of a fair sample to say how many.",
        )


def of_labelling(model: ModelView, pool: StreamView, now: float, is_live: bool) -> Iterator[Reason]:
    labelling, config = pool.labelling, model.config
    if labelling is None:
        return
    if labelling.has_late_misses:
        yield (
            "few_labels",
            "Misses are labelled later than hits, and it is not yet known by how much.",
        )
    elif labelling.shows_no_misses:
        yield "no_misses", _no_misses(model, labelling.tested_labels, labelling.probed_since, now)
    elif labelling.probed_since is not None:
        yield (
            "few_labels",
            "Labels have stopped missing, and a probe has yet to show whether they can.",
        )
    if labelling.unlabelled_share > config.alpha / 2:
        yield (
            "label_bias",
            f"About {labelling.unlabelled_share:.0%} of predictions are of kinds that never get a label, "
            "so no weight can speak for them.",
        )
    is_given = config.adapt == "frozen" and config.initial_threshold is not None
    if is_live and not is_given and labelling.assumed_share > _ASSUMED_SHARE:
        yield (
            "assumed_outputs",
            f"{labelling.assumed_share:.0%} of recent predictions do not say what was served. Coverage is "
            "that of the monitor's own thresholds, which serving may not use.",
        )


def _no_misses(model: ModelView, labels: int, since: float | None, now: float) -> str:
    seen = f"The last {labels:,} labels have hardly a miss among them"
    if since is None:
        return f"{seen}, as when only what was served gets a label."
    seen += ", although the threshold was tightened to draw some."
    if now - since > model.label_horizon and model.losses[1] >= LEAST_LOST:
        return (
            f"{seen} Other labels find no prediction, so misses seem to come too late: after the "
            f"`label_horizon` of {duration(model.label_horizon)}."
        )
    return f"{seen} Either only what was served gets a label, or misses are still to come."
