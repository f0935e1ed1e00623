"""What happens to a model when a monitor starts: an old format, a new config, a calibration file."""

import math
from collections.abc import Mapping, Sequence

from monitor.config import ModelConfig
from monitor.core.calibration.controllers import new_controller
from monitor.core.calibration.controllers.frozen import Frozen
from monitor.core.calibration.split import Example
from monitor.core.calibration.window import Window
from monitor.core.drift import AlarmKind
from monitor.core.drift.bias import BiasAlarm
from monitor.core.models import classes
from monitor.core.models.judge import Judge
from monitor.core.models.model import Model
from monitor.core.models.state import FORMAT, ModelState
from monitor.core.models.stream import FORMER_KEPT, NO_KEY, Stream
from monitor.formats.errors import ConfigError
from monitor.formats.events import OVERFLOW, POOLED
from monitor.formats.parts import Part, StreamName
from monitor.formats.wire import Fields

_TRUST_KEYS = ("trust_priority", "review")


def migrate(state: ModelState) -> None:
    """Bring a snapshot of an earlier format up to this one."""
    if state.format == FORMAT:
        return
    state.format, held = FORMAT, state.held
    batch, held.facts = held.facts, []
    for fact in batch:
        held.add(fact, is_counted=False)
    for version in state.versions.values():
        version.pooled.label_bias = BiasAlarm()
        for group, stream in version.streams():
            tally, stream.name = stream.tally, group
            stream.learnt = tally.labels
            stream.learnt_weight, stream.learnt_weight_squares, stream.learnt_missed_weight = (
                tally.final_weights
            )
            stream.first_label_at = -math.inf if tally.labels else None
            # Format 1 gave a new group the pool's frozen threshold, as if it were the group's own.
            is_frozen = (
                isinstance(stream.controller, Frozen)
                and state.tuning.get("initial_threshold") is None
            )
            if is_frozen and group != POOLED and stream.controller == version.pooled.controller:
                stream.controller = Frozen(stream.controller.alpha)


def refuse_other_scoring(name: str, config: ModelConfig, state: ModelState) -> None:
    now = config.scoring()
    for option, stored in state.scoring.items():
        if now.get(option) != stored:
            raise ConfigError(
                f"models.{name}: `{option}` is {now.get(option)!r}, but the stored scores "
                f"were made with {stored!r}. Change it back, give the model a new name, or use "
                "a new `state_dir` to rebuild from the topics"
            )


def apply_config(model: Model, now: float) -> bool:
    """Fit stored state to today's config. Returns whether the controllers had to start afresh."""
    config, state = model.config, model.state
    tuning: Fields = {"alpha": config.alpha, "adapt": config.adapt}
    if config.adapt == "frozen":
        tuning["initial_threshold"] = config.initial_threshold
    before, state.tuning = state.tuning, tuning
    trusts_others = _trust(state.settings) != _trust(config.model_dump(include=set(_TRUST_KEYS)))
    state.settings = config.model_dump(exclude={"task", "calibration_file"})
    if before and before != tuning:
        state.former_alphas = [*state.former_alphas, (now, before["alpha"])][-FORMER_KEPT:]
    if trusts_others:
        for incident in [i for i in state.incidents.open if i.kind is AlarmKind.JUDGE_DRIFT]:
            state.incidents.clear(incident, state.predictions, now)
    model.versions.apply_caps(now)
    _fit_parts_to(state, config, now)
    for _, group, stream in state.streams():
        stream.window.trim(config.for_stream(group).window)
        if trusts_others:
            _change_trust(stream, config.for_stream(group))
        if stream.judge is not None:
            stream.judge.ranks.window.trim(config.window)
            if before != tuning:
                stream.judge.ranks.level = config.alpha
                stream.judge.rulers.set_aside((now, 0))
        if before != tuning:
            stream.disown_thresholds()
            if config.alpha < stream.controller.alpha:
                stream.evidence.start_afresh()
            stream.controller = state.new_controller(config, group)
    return before != tuning


def _fit_parts_to(state: ModelState, config: ModelConfig, now: float) -> None:
    for version in state.versions.values():
        version.segments = {
            name: family for name, family in version.segments.items() if name in config.segments
        }
        if not config.by_class and version.rare_classes is not None:
            version.rare_classes = None
            for stream in version.classes.values():  # Their scores would grow stale.
                stream.window = Window()
                stream.controller = state.new_controller(config, stream.name)
        for stream in version.classes.values() if config.by_class else ():
            # An alarm that was raised before the class was promised has no incident yet.
            state.incidents.follow(
                stream.alarms(), version.name, stream.name, state.predictions, now
            )
    for incident in state.incidents.open[:]:
        part = incident.group
        if isinstance(part, Part) and not config.promises(part):
            state.incidents.clear(incident, state.predictions, now)


def _trust(settings: Fields) -> tuple[int | None, bool]:
    return settings.get("trust_priority"), settings.get("review") is not None


def _change_trust(stream: Stream, config: ModelConfig) -> None:
    """The labels so far may be a judge's. They go on giving a threshold, but no longer a verdict."""
    stream.judge = Judge.new(config) if config.has_judge else None
    stream.evidence.start_afresh()
    stream.history.forget(-math.inf, stream.mark(stream.evidence.latest or 0.0, math.inf))


def start_from_file(
    model: Model,
    thresholds: Mapping[tuple[str, StreamName], float],
    rows: Sequence[Example],
    is_retuned: bool,
) -> None:
    """Fill the windows of the versions that have no labels yet. The rows count in no total.

    Those versions start at the file's thresholds, and after a retuning so do all the others.
    """
    config, state, written = model.config, model.state, model.config.initial_threshold
    unlabelled = {name for name, each in state.versions.items() if not each.pooled.tally.labels}
    room = config.max_versions - len(state.versions.keys() - {OVERFLOW})
    new = sorted({row.version for row in rows} - state.versions.keys())[: max(room, 0)]
    filled = {row.version for row in rows} & unlabelled.union(new)
    if is_retuned or "" in filled:
        state.file_threshold = thresholds.get(("", POOLED))
    for version, _, stream in state.streams():
        if version in filled:
            stream.window = Window()
    # By the ids' hashes, so that a window keeps a random sample of a longer file, in any row order.
    for row in sorted((row for row in rows if row.version in filled), key=lambda row: row.draw):
        score: float | None = row.score
        weight = row.weight
        if config.is_censored:
            score, weight = (
                config.task.candidate(row.features, row.draw * 2**26 % 1, written or 0.0),
                1.0,
            )
        found, streams = model.versions.find(row.version, row.group, row.segments, 0)
        if config.by_class and row.true_class is not None:
            streams.append(model.versions.class_stream(found, row.true_class))
        for stream in streams:
            if score is not None:
                capacity = config.for_stream(stream.name).window
                stream.window.add(score, weight, -math.inf, NO_KEY, capacity)
    for name in filled if config.by_class else ():
        model.versions.rare_classes(state.versions[name])
        classes.pool_the_rare(state.versions[name], config.for_classes)
    for version, group, stream in state.streams():
        if is_retuned or version in filled:
            start = thresholds.get((version, group))
            if start is None and not (config.promises(group) and config.adapt == "frozen"):
                start = thresholds.get((version, POOLED))
            if start is None or written not in (None, math.inf):
                stream.controller = state.new_controller(config, group)
            else:
                stream.controller = new_controller(config, start)
