"""Finds the streams that a fact belongs to. Adds versions and slices, and retires old versions."""

from hashlib import sha256

from monitor.config import ModelConfig
from monitor.core.facts import Counted, Labelled, Predicted, Served
from monitor.core.models.judge import Judge
from monitor.core.models.state import ModelState, Version
from monitor.core.models.stream import Stream
from monitor.core.models.tally import Tally
from monitor.core.packing import pack, unpack
from monitor.formats.events import OVERFLOW
from monitor.formats.slices import GROUP, POOL, RARE_CLASSES, Slice, slices_of

_IDLE_ENOUGH_TO_REPLACE_SECONDS = 3600
_RETIREMENTS_KEPT = 200

Routed = list[tuple[Stream, Labelled]]
"""Each stream that a label concerns, the pool first, with what the label is to it."""


class Versions:
    """One model's versions and their slices, kept within the caps."""

    def __init__(self, name: str, config: ModelConfig, state: ModelState) -> None:
        self._name = name
        self._config = config
        self._state = state

    def route(
        self, request: Predicted | Counted | Served, time: float, true_class: str | None = None
    ) -> tuple[Version, list[Stream]]:
        """Like `find`, for a request. It notes that the version has had traffic."""
        state = self._state
        if state.first_seen is None:
            state.first_seen = time
            self._begin_with(request.version)
        version = state.versions.get(request.version)
        if version is None:
            if state.has_only_been_tried(self._config):
                state.first_version = request.version
            version = self._add_version(request.version, time)
        if version.last_seen is None:
            version.first_served = version.last_seen = time
        elif time > version.last_seen:
            version.last_seen = time
        group, segments = request.group, request.segments
        if group or segments or true_class is not None or GROUP in version.slices:
            return version, self._streams(version, slices_of(group, segments, true_class))
        return version, [version.pooled]

    def find(self, name: str, slices: list[tuple[str, str]], time: float) -> list[Stream]:
        """A version's pooled stream, and those of these slices. New ones are added."""
        return self._streams(
            self._state.versions.get(name) or self._add_version(name, time), slices
        )

    def that_counted(self, fact: Labelled) -> Version | None:
        """For a prediction whose first label has been counted. None if its version has retired.

        Its version or slice may have been past a cap then, and have a stream of its own by now.
        """
        served, time = fact.served, fact.first_at
        for version in map(self._state.versions.get, (served.version, OVERFLOW)):
            if version is not None and version.pooled.has_counted(time):
                if version.name != served.version and self._was_retired(served.version, time):
                    break
                return version
        return None

    def routed(self, version: Version, fact: Labelled) -> Routed:
        """A correction can move a label out of one slice, and into another."""
        served, before, after = fact.served, fact.before, fact.after
        was_in = is_in = slices_of(
            served.group, served.segments, after.true_class if after else None
        )
        if before is not None and after is not None and before.true_class != after.true_class:
            was_in = slices_of(served.group, served.segments, before.true_class)
        routed = [(version.pooled, fact)]
        for dimension, value in was_in:
            if family := version.slices.get(dimension):
                for stream in (family.get(value), family.get(OVERFLOW)):
                    if stream and stream.has_counted(fact.first_at):
                        stays = (dimension, value) in is_in
                        routed.append((stream, fact if stays else fact.as_withdrawal()))
                        break
        if is_in != was_in:
            entered = [each for each in is_in if each not in was_in]
            routed += [(stream, fact.as_first()) for stream in self._streams(version, entered)[1:]]
        return routed

    def rare_classes(self, version: Version) -> Stream:
        if version.rare_classes is None:
            version.rare_classes = self._new_slice(version, RARE_CLASSES)
        return version.rare_classes

    def apply_caps(self, time: float) -> None:
        """After a cap is lowered: retire the idlest versions, and merge the quietest slices."""
        config, versions = self._config, self._state.versions
        named = [each for each in versions.values() if each.name != OVERFLOW]
        named.sort(key=lambda each: -(each.last_seen or 0.0))
        for version in named[config.max_versions :]:
            self._retire(version.name, time)
        for version in versions.values():
            for name in version.slices.keys() - config.dimensions.keys():
                del version.slices[name]
            for name in version.slices:
                self._merge_past_cap(version, name, time)

    def retire_idle(self, time: float, idle_seconds: float) -> bool:
        """Retire those that have been idle while another had traffic. Returns whether any were."""
        if len(self._state.versions) < 2:
            return False
        seen = self._last_seen()
        cutoff = max(seen.values(), default=0) - idle_seconds
        idle = [name for name, last_seen in seen.items() if last_seen < cutoff]
        for name in idle:
            self._retire(name, time)
        return bool(idle)

    def _begin_with(self, name: str) -> None:
        """A calibration file's rows that name no version are of the first that has traffic."""
        versions, self._state.first_version = self._state.versions, name
        if name not in versions and "" in versions:
            versions[name] = versions.pop("")
            versions[name].name = name

    def _streams(self, version: Version, slices: list[tuple[str, str]]) -> list[Stream]:
        streams = [version.pooled]
        for dimension, value in slices:
            if family := version.slices.get(dimension):
                streams.append(family.get(value) or self._add(version, dimension, value))
            elif (value or dimension != GROUP) and dimension in self._config.dimensions:
                streams.append(self._add(version, dimension, value))
        return streams

    def _merge_past_cap(self, version: Version, dimension: str, time: float) -> None:
        state, family = self._state, version.slices[dimension]
        named = [each for each in family if each != OVERFLOW]
        named.sort(key=lambda each: -(family[each].tally.predictions or family[each].tally.labels))
        for gone in map(family.pop, named[self._config.dimensions[dimension].cap :]):
            if OVERFLOW not in family:
                family[OVERFLOW] = self._new_slice(version, Slice(dimension, OVERFLOW))
            merged = family[OVERFLOW]
            merged.tally = merged.tally.plus(gone.tally)
            firsts = [t for t in (merged.first_label_at, gone.first_label_at) if t is not None]
            merged.first_label_at = min(firsts, default=None)
            for incident in state.incidents.open_in(version.name, gone.slice):
                state.incidents.clear(incident, state.predictions, time)

    def _was_retired(self, name: str, label_time: float) -> bool:
        return any(
            name == retired and first <= label_time <= last
            for retired, first, last in self._state.retirements
        )

    def _add_version(self, name: str, time: float) -> Version:
        versions = self._state.versions
        if len(versions) - (OVERFLOW in versions) >= self._config.max_versions:
            seen = self._last_seen()
            idlest = min(
                (each for each in seen if each != OVERFLOW), key=seen.__getitem__, default=None
            )
            if idlest is not None and time - seen[idlest] > _IDLE_ENOUGH_TO_REPLACE_SECONDS:
                self._retire(idlest, time)
            else:
                name = OVERFLOW
        if name not in versions:
            identity = f"{self._state.epoch}/{self._name}/{name}/{time}"
            versions[name] = Version(name, self._new_stream(identity, name, POOL))
        return versions[name]

    def _add(self, version: Version, dimension: str, value: str) -> Stream:
        family, pooled = version.slices.setdefault(dimension, {}), version.pooled
        has_past = pooled.tally.predictions or pooled.tally.labels or pooled.window.count
        if dimension == GROUP and has_past and not family:
            family[""] = self._copy_of_pool(version)
        is_past_cap = len(family) >= self._config.dimensions[dimension].cap
        if is_past_cap or (dimension, value) == RARE_CLASSES:
            value = OVERFLOW
        if value not in family:
            family[value] = self._new_slice(version, Slice(dimension, value))
        return family[value]

    def _copy_of_pool(self, version: Version) -> Stream:
        """All traffic so far had no group, so the pooled stream's past is that of the group ""."""
        stream = unpack(pack(version.pooled), Stream)
        stream.slice, stream.id = Slice(GROUP, ""), _short_hash(f"{version.pooled.id}/")
        stream.fit_detectors(self._config)
        stream.restart_detectors(lambda each: each.opens_incidents())  # These stay with the pool.
        stream.broken_at = None
        return stream

    def _new_slice(self, version: Version, name: Slice) -> Stream:
        stream = self._new_stream(f"{version.pooled.id}/{tuple(name)}", version.name, name)
        stream.began_at = version.pooled.learnt
        return stream

    def _new_stream(self, identity: str, version: str, name: Slice) -> Stream:
        config = self._config.for_slice(name)
        controller = self._state.new_controller(config, version, name)
        stream = Stream(
            name, _short_hash(identity), controller, Tally.zero(config.task.size_buckets)
        )
        stream.judge = Judge.new(config) if config.has_judge else None
        stream.fit_detectors(config)
        return stream

    def _last_seen(self) -> dict[str, float]:
        versions = self._state.versions.values()
        return {each.name: each.last_seen for each in versions if each.last_seen is not None}

    def _retire(self, name: str, time: float) -> None:
        state = self._state
        for incident in [each for each in state.incidents.open if each.model_version == name]:
            state.incidents.clear(incident, state.predictions, time)
        pooled = state.versions.pop(name).pooled
        state.retired = state.retired.plus(pooled.tally)
        state.pairs.keep_only({each.pooled.id for each in state.versions.values()})
        if pooled.first_label_at is not None:
            state.retirements.append((name, pooled.first_label_at, time))
            del state.retirements[:-_RETIREMENTS_KEPT]


def _short_hash(identity: str) -> str:
    return sha256(identity.encode()).hexdigest()[:10]
