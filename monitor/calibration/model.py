"""Everything that is learnt about one model: a state machine over facts."""

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from copy import copy
from typing import NamedTuple

from msgspec import Struct, field

from monitor.calibration import pins
from monitor.calibration.batch import HeldLabels
from monitor.calibration.controllers import new_controller
from monitor.calibration.split import Example
from monitor.calibration.stream import NO_KEY, Stream
from monitor.calibration.tally import Tally
from monitor.calibration.versions import OVERFLOW, Version, short_hash
from monitor.config import ModelConfig
from monitor.drift.incidents import Incident, Incidents
from monitor.drift.order import OrderWatch
from monitor.errors import ConfigError
from monitor.events import POOLED
from monitor.facts import Counted, Fact, Judged, Pin, Pinned, Predicted, Revised, Tick
from monitor.thresholds import Status
from monitor.wire import Fields

_IDLE_ENOUGH_TO_REPLACE_SECONDS = 3600


class Serving(NamedTuple):
    threshold: float
    level: float
    status: Status
    controller: str = ""
    """Whom to charge for the outcome, if anyone."""
    learnt: int = 0


class ModelState(Struct):
    epoch: str
    """Differs between state folders, so that another monitor's tokens are foreign."""
    scoring: Fields
    retired: Tally
    tuning: Fields = field(default_factory=dict)
    file_threshold: float | None = None
    versions: dict[str, Version] = field(default_factory=dict)
    first_seen: float | None = None
    predictions: int = 0
    held: HeldLabels = field(default_factory=HeldLabels)
    order: OrderWatch = field(default_factory=OrderWatch)
    pins: list[Pin] = field(default_factory=list)
    incidents: Incidents = field(default_factory=Incidents)


class Model:
    def __init__(
        self, name: str, config: ModelConfig, state: ModelState, idle_seconds: float
    ) -> None:
        self.name = name
        self.config = config
        self.state = state
        self._idle_seconds = idle_seconds
        self.news: deque[Incident | None] = deque(maxlen=100)
        """Incidents raised or cleared lately, for a runner to log. None stands for sorted labels."""
        self._refuse_other_scoring()
        tuning: Fields = {"alpha": config.alpha, "adapt": config.adapt}
        if config.adapt == "frozen":
            tuning["initial_threshold"] = config.initial_threshold
        self.retuned = tuning != state.tuning
        state.tuning = tuning
        for _, _, stream in self.streams():
            stream.window.trim(config.window)
            if self.retuned:
                stream.controller = new_controller(config, self._start)

    @staticmethod
    def blank_state(config: ModelConfig, epoch: str) -> ModelState:
        return ModelState(epoch, _scoring(config), Tally.zero(config.task.size_buckets))

    @property
    def default_threshold(self) -> float:
        return self._within_bounds(self._start)

    @property
    def _start(self) -> float:
        for threshold in (self.config.initial_threshold, self.state.file_threshold):
            if threshold is not None:
                return threshold
        return math.inf

    def apply(self, fact: Fact) -> bool:
        """Returns whether anything changed, which for a tick is seldom."""
        if isinstance(fact, Predicted):
            self._predicted(fact)
        elif isinstance(fact, Tick):
            return (
                self.release_held(fact.time)
                | self._age_windows(fact.time)
                | self._retire_idle_versions(fact.time)
            )
        elif isinstance(fact, Counted):
            self.state.predictions += fact.predictions
            for stream in self._streams_for(fact):
                stream.tally.count_predictions(fact)
        elif isinstance(fact, Pinned):
            self.state.pins = pins.others(self.state.pins, fact) + ([fact.pin] if fact.pin else [])
        elif self.config.label_batch is None and not self.state.held.facts:
            self._labelled(fact)
        else:
            self.release_held(fact.time)
            self.state.held.add(fact)
        return True

    def release_held(self, time: float) -> bool:
        released = self.state.held.release(time, self.config) if self.state.held.facts else []
        if not released:
            return False
        # A first batch was served by no controller, so its labels cannot say how many were in flight.
        routes = [each for fact in released for each in self._streams_for(fact)]
        sizes = Counter(stream.id for stream in routes)
        for stream in routes:
            stream.controller.expect(sizes[stream.id])
        for fact in released:
            self._labelled(fact)
        return True

    def serving(self, version_name: str, group_name: str) -> Serving:
        config, version = self.config, self.state.versions.get(version_name)
        if self.state.pins and (pin := pins.pin_for(self.state.pins, version_name, group_name)):
            return Serving(float(pin.threshold), config.alpha, Status.PINNED)
        if version is None or version_name == OVERFLOW:
            frozen = config.adapt == "frozen" and self._start < math.inf
            return Serving(
                self.default_threshold, config.alpha, Status.OK if frozen else Status.WARMING_UP
            )
        if config.groups and group_name != POOLED and version.groups:
            stream = version.groups.get(group_name) if group_name != OVERFLOW else None
            own = stream and self._offered(stream)
            if own and own.status is not Status.WARMING_UP:
                return own
            pooled = self._offered(version.pooled)
            return pooled._replace(status=Status.FALLBACK) if pooled.controller else pooled
        return self._offered(version.pooled)

    def best_coverage(self, stream: Stream, serving: Serving) -> float | None:
        if serving.status is not Status.UNREACHABLE or not stream.window.count:
            return None
        return stream.window.ranking.finite_share()

    def streams(self) -> Iterator[tuple[str, str, Stream]]:
        for version in self.state.versions.values():
            for group, stream in version.streams():
                yield version.name, group, stream

    def start_from(
        self, thresholds: dict[tuple[str, str], float], seeds: Iterable[Example]
    ) -> None:
        """Take a calibration file's thresholds, and rows for the windows, which count in no total."""
        config, written = self.config, self.config.initial_threshold
        self.state.file_threshold = thresholds.get(("", POOLED))
        for seed in seeds:
            score: float | None = seed.score
            weight = seed.weight
            if config.is_censored:
                score, weight = config.task.candidate(seed.features, seed.draw, written or 0.0), 1.0
            for stream in self._streams_of(seed.version, seed.group):
                if score is not None:
                    stream.window.add(score, weight, -math.inf, NO_KEY, config.window)
        for version, group, stream in self.streams():
            start = thresholds.get((version, group), thresholds.get((version, POOLED)))
            if start is None or written not in (None, math.inf):
                start = self._start
            stream.controller = new_controller(config, start)

    def _offered(self, stream: Stream) -> Serving:
        offer = stream.offer(self.config)
        if offer is None:
            return Serving(self.default_threshold, self.config.alpha, Status.WARMING_UP)
        threshold, level, status = offer
        if status is Status.WARMING_UP:
            return Serving(self._within_bounds(threshold), level, status)
        if not self.config.min_threshold <= threshold <= self.config.max_threshold:
            threshold = self._within_bounds(threshold)
            status = status if status is Status.UNREACHABLE else Status.BOUNDED
        return Serving(threshold, level, status, stream.id, stream.tally.labels)

    def _within_bounds(self, threshold: float) -> float:
        return min(max(threshold, self.config.min_threshold), self.config.max_threshold)

    def _predicted(self, fact: Predicted) -> None:
        version, group = self._route(fact)
        self.state.predictions += 1
        if version.pooled.predicted(fact, self.config):
            self._record_alarms(version, version.pooled, fact.time)
        if group is not None and group.predicted(fact, self.config):
            self._record_alarms(version, group, fact.time)

    def _labelled(self, fact: Judged | Revised) -> None:
        config = self.config
        version, group = self._route(fact)
        if isinstance(fact, Revised):
            version.pooled.revised(fact, config, steers=True)
            if group is not None:
                group.revised(fact, config, steers=config.groups)
            return
        if self.state.order.update(
            not fact.covered, (fact.predicted_at, fact.learnt), config.alpha
        ):
            self.news.append(None)
        if self._teach(version.pooled, fact, POOLED, steers=True):
            self._record_alarms(version, version.pooled, fact.time)
        if group is not None and self._teach(group, fact, fact.group, steers=config.groups):
            self._record_alarms(version, group, fact.time)

    def _teach(self, stream: Stream, fact: Judged, group: str, steers: bool) -> bool:
        config = self.config
        if config.max_age is not None:
            self._age(stream, fact.time)
        alarmed = stream.judged(fact, config, steers)
        if stream.is_due_a_mark(config):
            stream.history.add(stream.mark(fact.time, self.serving(fact.version, group).threshold))
        return alarmed

    def _record_alarms(self, family: Version, stream: Stream, time: float) -> None:
        version, group = (
            family.name,
            next(name for name, each in family.streams() if each is stream),
        )
        incidents, predictions = self.state.incidents, self.state.predictions
        for kind, alarm in stream.alarms().items():
            incident = incidents.find(kind, version, group)
            if alarm.raised and incident is None:
                incident = Incident(
                    kind, version, group, predictions, time, getattr(alarm, "shift", None)
                )
                incidents.open.append(incident)
                self.news.append(copy(incident))
            elif not alarm.raised and incident is not None:
                incidents.clear(incident, predictions, time)
                self.news.append(incident)

    def _streams_for(self, fact: Counted | Judged | Revised) -> list[Stream]:
        version, group = self._route(fact)
        return [version.pooled] if group is None else [version.pooled, group]

    def _route(self, fact: Predicted | Counted | Judged | Revised) -> tuple[Version, Stream | None]:
        state = self.state
        if state.first_seen is None:
            state.first_seen = fact.time
        version = state.versions.get(fact.version) or self._admit_version(fact.version, fact.time)
        if version.last_seen is None or fact.time > version.last_seen:
            version.last_seen = fact.time
        if not fact.group and not version.groups:
            return version, None
        return version, version.groups.get(fact.group) or version.admit(
            fact.group, self.config, self._new_stream
        )

    def _streams_of(self, version_name: str, group_name: str) -> list[Stream]:
        version = self.state.versions.get(version_name) or self._admit_version(version_name, 0)
        if not group_name and not version.groups:
            return [version.pooled]
        return [
            version.pooled,
            version.groups.get(group_name)
            or version.admit(group_name, self.config, self._new_stream),
        ]

    def _admit_version(self, name: str, time: float) -> Version:
        versions = self.state.versions
        if len(versions) - (OVERFLOW in versions) >= self.config.max_versions:
            seen = {
                n: v.last_seen
                for n, v in versions.items()
                if v.last_seen is not None and n != OVERFLOW
            }
            idlest = min(seen, key=seen.__getitem__, default=None)
            if idlest is not None and time - seen[idlest] > _IDLE_ENOUGH_TO_REPLACE_SECONDS:
                self._retire(idlest, time)
            else:
                name = OVERFLOW
        if name not in versions:
            versions[name] = Version(
                name, self._new_stream(f"{self.state.epoch}/{self.name}/{name}/{time}")
            )
        return versions[name]

    def _new_stream(self, identity: str) -> Stream:
        controller = new_controller(self.config, self._start)
        return Stream(short_hash(identity), controller, Tally.zero(self.config.task.size_buckets))

    def _age_windows(self, time: float) -> bool:
        if self.config.max_age is None:
            return False
        dropped = [self._age(stream, time) for _, _, stream in self.streams()]
        return any(dropped)

    def _age(self, stream: Stream, time: float) -> bool:
        cutoff = time - (self.config.max_age or math.inf)
        # Rows of a calibration file have no time; they are as old as the first event.
        first_seen = self.state.first_seen
        return first_seen is not None and cutoff > first_seen and stream.window.drop_before(cutoff)

    def _retire_idle_versions(self, time: float) -> bool:
        """Idle beside the model's other versions: a model that is merely quiet keeps its own."""
        seen = {n: v.last_seen for n, v in self.state.versions.items() if v.last_seen is not None}
        cutoff = max(seen.values(), default=0) - self._idle_seconds
        idle = [name for name, last_seen in seen.items() if last_seen < cutoff]
        for name in idle:
            self._retire(name, time)
        return bool(idle)

    def _retire(self, name: str, time: float) -> None:
        incidents = self.state.incidents
        for incident in [each for each in incidents.open if each.model_version == name]:
            incidents.clear(incident, self.state.predictions, time)
        self.state.retired = self.state.retired.plus(self.state.versions.pop(name).pooled.tally)

    def _refuse_other_scoring(self) -> None:
        now = _scoring(self.config)
        for option, stored in self.state.scoring.items():
            if now.get(option) != stored:
                raise ConfigError(
                    f"models.{self.name}: `{option}` is {now.get(option)!r}, but the stored scores "
                    f"were made with {stored!r}. Change it back, give the model a new name, or use "
                    "a new `state_dir` to rebuild from the topics"
                )


def _scoring(config: ModelConfig) -> Fields:
    return {**config.task.scoring(), "feedback": config.feedback}
