"""Split conformal prediction on every row of a labelled file."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from monitor.calibration.model import Model
from monitor.calibration.ranking import Ranking
from monitor.config import ModelConfig
from monitor.errors import ConfigError, Failure, Reason, Refusal
from monitor.events import POOLED, rfc3339
from monitor.offline.labelled import Example, Skipped, examples_in
from monitor.offline.rows import read_rows
from monitor.thresholds import Document, Entry, Status, next_revision
from monitor.wire import spell

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Calibrated:
    version: str
    group: str
    examples: list[Example]
    threshold: float
    status: Status


def calibrate(config: ModelConfig, examples: Iterable[Example]) -> list[Calibrated]:
    streams: dict[tuple[str, str], list[Example]] = defaultdict(list)
    for example in examples:
        streams[example.version, POOLED].append(example)
    results = []
    for (version, group), members in sorted(streams.items()):
        threshold = Ranking(example.score for example in members).threshold(config.alpha)
        status = Status.OK
        if threshold == math.inf:
            too_few = len(members) < config.labels_for_finite_threshold
            status = Status.WARMING_UP if too_few else Status.SATURATED
        results.append(Calibrated(version, group, members, threshold, status))
    return results


def document_of(name: str, config: ModelConfig, results: list[Calibrated], now: float) -> Document:
    default = config.initial_threshold
    if default is None:
        unversioned = (r.threshold for r in results if (r.version, r.group) == ("", POOLED))
        default = next(unversioned, math.inf)
    return Document(
        schema=1,
        model=name,
        revision=next_revision(0, now),
        published_at=rfc3339(now),
        writer="calibrate",
        task=config.task.model_dump(mode="json", exclude_none=True),
        target_alpha=config.alpha,
        default_threshold=spell(default),
        thresholds=[
            Entry(
                model_version=result.version,
                group=result.group,
                threshold=spell(result.threshold),
                alpha=config.alpha,
                labels=len(result.examples),
                status=result.status.value,
            )
            for result in results
        ],
    )


def apply_calibration_file(model: Model, fill_windows: bool) -> None:
    path = model.config.calibration_file
    if path is None:
        return
    skipped = Skipped()

    def report(refusal: Refusal, origin: str) -> None:
        # One file may serve several models, so the rows of the others are no error.
        if refusal.reason is not Reason.UNKNOWN_MODEL and skipped.rejected[refusal.reason] <= 10:
            log.warning("skipped %s (%s): %s", origin, refusal.reason.value, refusal)

    try:
        examples = list(examples_in(read_rows(path), {model.name: model.config}, report, skipped))
    except Failure as failure:
        raise ConfigError(f"models.{model.name}.calibration_file: {failure}") from None
    if not examples:
        raise ConfigError(
            f"models.{model.name}.calibration_file: {path} has no labelled row for this model"
        )
    if fill_windows:
        for example in examples:
            model.seed(example.version, example.group, example.score)
    model.start_from({(r.version, r.group): r.threshold for r in calibrate(model.config, examples)})
    log.info(
        "calibrated %s on %d rows of %s; skipped %d",
        model.name,
        len(examples),
        path.name,
        skipped.rejected.total(),
    )
