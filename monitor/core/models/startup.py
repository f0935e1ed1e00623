"""What happens to a model when a monitor starts: a new config, or a calibration file."""

import math
from collections.abc import Mapping, Sequence

from monitor.config import ModelConfig
from monitor.core.calibration.controllers import new_controller
from monitor.core.calibration.risk_curve import RiskCurve
from monitor.core.calibration.split import Example
from monitor.core.calibration.window import Window
from monitor.core.labelling.misses import MissWatch
from monitor.core.labelling.selection import Selection
from monitor.core.models import rare_classes, weights
from monitor.core.models.model import Model
from monitor.core.models.pairs import Pairs
from monitor.core.models.respelling import respell_classes, respelled_scoring
from monitor.core.models.state import ModelState
from monitor.core.models.stream import FORMER_KEPT, NO_KEY
from monitor.core.models.trust import change_trust
from monitor.core.scoring.from_rows import learn_from_rows
from monitor.formats.errors import ConfigError
from monitor.formats.events import OVERFLOW
from monitor.formats.slices import POOL, Slice, slices_of
from monitor.formats.wire import Fields


def refuse_other_scoring(name: str, config: ModelConfig, state: ModelState) -> None:
    now = config.scoring()
    for option, stored in respelled_scoring(config, state).items():
        if now.get(option) != stored:
            raise ConfigError(
                f"models.{name}: `{option}` is {now.get(option)!r}, but the stored scores "
                f"were made with {stored!r}. Change it back, give the model a new name, or use "
                "a new `state_dir` to start again"
            )


def apply_config(model: Model, now: float) -> bool:
    """Fit stored state to today's config. Returns whether the controllers had to start afresh."""
    config, state = model.config, model.state
    respell_classes(model, now)
    tuning: Fields = {"alpha": config.alpha, "adapt": config.adapt}
    if config.adapt == "frozen":
        tuning["initial_threshold"] = config.initial_threshold
    before, state.tuning = state.tuning, tuning
    settings = model.written.model_dump(exclude={"task", "calibration_file"})
    trusts_others = _trust(state.settings, state) != _trust(settings, state)
    state.settings = settings
    if not model.written.infers_judge:
        state.labellers.trust_priority = None
    if before and before != tuning:
        state.former_alphas = [*state.former_alphas, (now, before["alpha"])][-FORMER_KEPT:]
    model.versions.apply_caps(now)
    for version, stream in state.streams():
        own = config.for_slice(stream.slice)
        stream.window.trim(own.window)
        if trusts_others:
            change_trust(stream, own)
        stream.fit_detectors(own)
        if config.dimensions[stream.slice.dimension].counts_only and version.rare_classes:
            stream.window = Window()  # It was promised, and its scores would now grow stale.
            stream.controller = state.new_controller(config, version.name, stream.slice)
        if stream.judge is not None:
            stream.judge.ranks.window.trim(config.window)
            if before != tuning:
                stream.judge.ranks.level = config.alpha
                stream.judge.scores.set_aside((now, 0))
        if before != tuning:
            stream.expire_tokens()
            if config.alpha < stream.controller.alpha:
                stream.evidence.start_afresh()
            stream.controller = state.new_controller(config, version.name, stream.slice)
        stream.fit_if_due(own)
    for version in state.versions.values():
        if not config.by_class:
            version.rare_classes = None
        if trusts_others or before != tuning:
            version.misses, version.probe = MissWatch(), None
        if trusts_others:
            state.forget_recent(version)
        elif before != tuning:
            state.pairs = Pairs()
        if not config.learn_score:
            version.score = None
        if trusts_others or not weights.applies(config):
            version.selection = Selection()
    _fit_incidents(state, config, now)
    return before != tuning


def _fit_incidents(state: ModelState, config: ModelConfig, now: float) -> None:
    """Have one open for each raised alarm, in the dimensions that now have incidents."""
    raised = set()
    for version, stream in state.streams():
        if not config.dimensions[stream.slice.dimension].counts_only:
            alarms = [each for each in stream.detectors if each.raised]
            raised |= {(version.name, stream.slice, each.kind) for each in alarms}
            if alarms:
                state.incidents.follow(alarms, version.name, stream.slice, state.predictions, now)
    for each in state.incidents.open[:]:
        if (each.model_version, each.slice, each.kind) not in raised:
            state.incidents.clear(each, state.predictions, now)


def _trust(settings: Fields, state: ModelState) -> tuple[int | None, bool]:
    priority = settings.get("trust_priority")
    inferred = state.labellers.trust_priority
    return inferred if priority == "auto" else priority, settings.get("review") is not None


def start_from_file(
    model: Model,
    thresholds: Mapping[tuple[str, Slice], float],
    rows: Sequence[Example],
    is_retuned: bool,
) -> None:
    """Fill the windows of the versions that have no labels yet. The rows count in no total.

    Those versions start at the file's thresholds, and after a retuning so do all the others.
    """
    config, state, written = model.config, model.state, model.config.initial_threshold
    first = state.first_version or ""
    if first and all(row.version != first for row in rows):
        rows = [row._replace(version=row.version or first) for row in rows]
        thresholds = {
            (version or first, name): each for (version, name), each in thresholds.items()
        }
    if state.first_version is not None:  # Rows that name no version seed no later one.
        rows = [
            row
            for row in rows
            if row.version not in ("", first) or row.version == first in state.versions
        ]
    unlabelled = {name for name, each in state.versions.items() if not each.pooled.has_labels}
    room = config.max_versions - len(state.versions.keys() - {OVERFLOW})
    new = sorted({row.version for row in rows} - state.versions.keys())[: max(room, 0)]
    filled = {row.version for row in rows} & unlabelled.union(new)
    if is_retuned or first in filled:
        state.file_threshold = thresholds.get((first, POOL))
    for version, stream in state.streams():
        if version.name in filled:
            stream.window, stream.risk = Window(), RiskCurve()
    # By the ids' hashes, so that a window keeps a random sample of a longer file, in any row order.
    for row in sorted((row for row in rows if row.version in filled), key=lambda row: row.draw):
        score: float | None = row.score
        weight = row.weight
        if config.is_censored:
            score, weight = (
                config.task.candidate(row.features, row.draw * 2**26 % 1, written or 0.0),
                1.0,
            )
        slices = slices_of(row.group, row.segments, row.true_class if config.by_class else None)
        for stream in model.versions.find(row.version, slices, 0):
            stream.is_listed |= not row.unlisted
            if score is not None:
                capacity = config.for_slice(stream.slice).window
                stream.window.add(score, weight, -math.inf, NO_KEY, capacity)
                if config.task.judges_only_shown:
                    answer = score, row.score > -math.inf, row.weight, -math.inf, NO_KEY
                    is_shown = score > thresholds.get((row.version, POOL), math.inf)
                    stream.risk.add(answer, is_shown, capacity)
    for name in sorted(filled) if config.learn_score else ():
        # The windows keep the rows' scores as sent, since this fit has seen them.
        own = [row for row in rows if row.version == name]
        state.versions[name].score = learn_from_rows(config, own)
    for name in filled if config.by_class else ():
        model.versions.rare_classes(state.versions[name])
        rare_classes.refill(state.versions[name], config)
    for version, stream in state.streams():
        if is_retuned or version.name in filled:
            start = thresholds.get((version.name, stream.slice))
            if start is None and not (config.promises(stream.slice) and config.adapt == "frozen"):
                start = thresholds.get((version.name, POOL))
            if start is None or written not in (None, math.inf):
                stream.controller = state.new_controller(config, version.name, stream.slice)
            else:
                stream.controller = new_controller(config, start)
            stream.fit_if_due(config)
