"""What becomes of a stream when the labels that it has learnt turn out to be a judge's."""

import math
import sys

from monitor.config import ModelConfig
from monitor.core.detectors.agreement import JudgeDrift
from monitor.core.detectors.clustering import Clustering
from monitor.core.models.judge import Judge
from monitor.core.models.state import ModelState, Version
from monitor.core.models.stream import Stream
from monitor.formats.slices import POOL


def change_trust(stream: Stream, config: ModelConfig) -> None:
    """The labels so far go on giving a threshold, but no longer a verdict."""
    stream.judge = Judge.new(config) if config.has_judge else None
    stream.fit_detectors(config)
    stream.restart_detectors(lambda each: isinstance(each, JudgeDrift))
    stream.evidence.start_afresh()
    stream.forget_marks(-math.inf, stream.mark(stream.evidence.latest or 0.0, math.inf))


def leave_to_reviews(
    state: ModelState, version: Version, stream: Stream, reviews: int, config: ModelConfig
) -> None:
    """For an inferred judge. The version has so many reviews, which are about to be learnt."""
    change_trust(stream, config)
    stream.supersede_labels()
    stream.clustering = Clustering()
    stream.restart_detectors(lambda each: each.reads_labels)
    stream.risk.keep_between(-math.inf, -sys.float_info.max)  # A calibration file's rows stay.
    if config.is_censored or config.adapt == "frozen":
        return
    # The pool has nothing to fall back on.
    if stream.slice != POOL or reviews >= config.min_labels:
        stream.window = stream.window.until(-sys.float_info.max)
    stream.expire_tokens()
    stream.controller = state.new_controller(config, version.name, stream.slice)
    stream.controller.start_from(reviews)
