"""Starts a model's windows and thresholds from its `calibration_file`."""

import logging

from monitor.adapters.readers.rows import read_rows
from monitor.config import Config
from monitor.core.calibration.split import by_stream, has_enough, split_conformal
from monitor.core.models.model import Model
from monitor.core.models.startup import start_from_file
from monitor.core.models.state import ModelState
from monitor.formats.errors import ConfigError, Failure, Reason, Refusal
from monitor.formats.slices import POOL
from monitor.runners.offline.joined import labelled_rows
from monitor.runners.offline.labelled import Skipped, examples_in

log = logging.getLogger(__name__)

_LOGGED_PER_REASON = 10


def apply_calibration_file(settings: Config, model: Model, is_retuned: bool) -> None:
    config, path = model.config, model.config.calibration_file
    if path is None:
        return
    skipped, place = Skipped(), f"models.{model.name}.calibration_file"

    def report(refusal: Refusal, origin: str) -> None:
        # One file may serve several models, so the rows of the others are no error.
        if (
            refusal.reason is not Reason.UNKNOWN_MODEL
            and skipped.rejected[refusal.reason] <= _LOGGED_PER_REASON
        ):
            log.warning("skipped %s (%s): %s", origin, refusal.reason.value, refusal)

    try:
        models = {model.name: config}
        alone = settings.model_copy(update={"models": models})
        rows = labelled_rows(alone, [read_rows(path, models=models)], "either", skipped)
        examples = list(examples_in(rows, models, report, skipped))
        if skipped.why_unmatched:
            log.warning("%s: %s", place, skipped.why_unmatched)
        if not examples:
            why = (
                f": {skipped.why_none()}"
                if skipped.untrusted or skipped.unmatched or skipped.not_taken
                else ""
            )
            raise Failure(f"{path} has no labelled row for this model{why}")
    except Failure as failure:
        if is_retuned:
            raise ConfigError(f"{place}: {failure}") from None
        log.warning("%s: %s; going on from the stored state", place, failure)
        return
    thresholds = {
        (version, group): split_conformal(config, members).threshold
        for (version, group), members in by_stream(config, examples).items()
        if group == POOL or has_enough(config, group, len(members))
    }
    start_from_file(model, thresholds, examples, is_retuned)
    log.info(
        "calibrated %s on %d rows of %s; skipped %d",
        model.name,
        len(examples),
        path.name,
        skipped.rejected.total(),
    )


def fresh_models(config: Config) -> dict[str, Model]:
    """The models as a first start would have them."""
    models = {
        name: Model(name, settings, ModelState.blank(settings, "offline"), config.label_horizon)
        for name, settings in config.models.items()
    }
    for model in models.values():
        apply_calibration_file(config, model, is_retuned=True)
    return models
