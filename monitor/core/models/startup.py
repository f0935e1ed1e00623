"""What happens to a model when a monitor starts: a changed config, and a calibration file."""

import math
from collections.abc import Iterable, Mapping

from monitor.core.calibration.controllers import new_controller
from monitor.core.calibration.split import Example
from monitor.core.models.model import Model
from monitor.core.models.stream import NO_KEY
from monitor.formats.errors import ConfigError
from monitor.formats.events import POOLED
from monitor.formats.wire import Fields


def apply_config(model: Model) -> bool:
    """Fit stored state to today's config. Returns whether the controllers had to start afresh."""
    config, state = model.config, model.state
    _refuse_other_scoring(model)
    tuning: Fields = {"alpha": config.alpha, "adapt": config.adapt}
    if config.adapt == "frozen":
        tuning["initial_threshold"] = config.initial_threshold
    is_retuned, state.tuning = tuning != state.tuning, tuning
    for _, _, stream in state.streams():
        stream.window.trim(config.window)
        if is_retuned:
            stream.controller = new_controller(config, state.start_threshold(config))
    return is_retuned


def start_from_file(
    model: Model, thresholds: Mapping[tuple[str, str], float], rows: Iterable[Example]
) -> None:
    """Take a calibration file's thresholds, and its rows, which fill windows but count in no total."""
    config, state, written = model.config, model.state, model.config.initial_threshold
    state.file_threshold = thresholds.get(("", POOLED))
    for row in rows:
        score: float | None = row.score
        weight = row.weight
        if config.is_censored:
            score, weight = config.task.candidate(row.features, row.draw, written or 0.0), 1.0
        for stream in model.versions.find(row.version, row.group, 0)[1]:
            if score is not None:
                stream.window.add(score, weight, -math.inf, NO_KEY, config.window)
    for version, group, stream in state.streams():
        start = thresholds.get((version, group), thresholds.get((version, POOLED)))
        if start is None or written not in (None, math.inf):
            start = state.start_threshold(config)
        stream.controller = new_controller(config, start)


def _refuse_other_scoring(model: Model) -> None:
    now = model.config.scoring()
    for option, stored in model.state.scoring.items():
        if now.get(option) != stored:
            raise ConfigError(
                f"models.{model.name}: `{option}` is {now.get(option)!r}, but the stored scores "
                f"were made with {stored!r}. Change it back, give the model a new name, or use "
                "a new `state_dir` to rebuild from the topics"
            )
