"""Finds the streams that an event belongs to. Adds versions, groups and parts, and retires old versions."""

from hashlib import sha256

from monitor.config import ModelConfig
from monitor.core.drift.bias import BiasAlarm
from monitor.core.facts import Counted, Judged, JudgeLabel, Predicted, Revised
from monitor.core.models.judge import Judge
from monitor.core.models.state import ModelState, Version
from monitor.core.models.stream import Stream
from monitor.core.models.tally import Tally
from monitor.core.packing import pack, unpack
from monitor.formats.events import OVERFLOW, POOLED
from monitor.formats.parts import RARE_CLASSES, Part, Segments, StreamName

_IDLE_ENOUGH_TO_REPLACE_SECONDS = 3600
_RETIREMENTS_KEPT = 200


class Versions:
    """One model's versions and groups, kept within `max_versions` and `max_groups`."""

    def __init__(self, name: str, config: ModelConfig, state: ModelState) -> None:
        self._name = name
        self._config = config
        self._state = state

    def route(
        self, fact: Predicted | Counted | Judged | JudgeLabel
    ) -> tuple[Version, list[Stream]]:
        """Like `find`, and notes that the version has had traffic."""
        state = self._state
        if state.first_seen is None:
            state.first_seen = fact.time
        version, _ = found = self.find(fact.version, fact.group, fact.segments, fact.time)
        if version.last_seen is None or fact.time > version.last_seen:
            version.last_seen = fact.time
        return found

    def find(
        self, version_name: str, group: str, segments: Segments, time: float
    ) -> tuple[Version, list[Stream]]:
        """The version, with its pooled stream, the group's, and the segments'. New ones are added."""
        version = self._state.versions.get(version_name) or self._add_version(version_name, time)
        streams = [version.pooled]
        if group or version.groups:
            streams.append(version.groups.get(group) or self._add_group(version, group))
        if segments:
            for segment in self._config.segments:
                if (value := segments.get(segment)) is not None:
                    family = version.segments.setdefault(segment, {})
                    streams.append(
                        family.get(value) or self._add_part(version, family, segment, value)
                    )
        return version, streams

    def class_stream(self, version: Version, name: str) -> Stream:
        return version.classes.get(name) or self._add_part(version, version.classes, None, name)

    def rare_classes(self, version: Version) -> Stream:
        if version.rare_classes is None:
            version.rare_classes = self._new_part(version, RARE_CLASSES)
        return version.rare_classes

    def that_counted(self, fact: Judged | Revised) -> tuple[Version | None, list[Stream]]:
        """Like `find`, for a label that was counted earlier. None if its version has retired.

        Its version or group may have been past a cap then, and have a stream of its own by now.
        """
        time = fact.time if isinstance(fact, Judged) else fact.judged_at
        for version in map(self._state.versions.get, (fact.version, OVERFLOW)):
            if version is not None and version.pooled.has_counted(time):
                if version.name != fact.version and self._was_retired(fact.version, time):
                    break
                streams = [version.pooled, *_that_counted(version.groups, fact.group, time)]
                for segment, value in (fact.segments or {}).items():
                    streams += _that_counted(version.segments.get(segment, {}), value, time)
                return version, streams
        return None, []

    def apply_caps(self, time: float) -> None:
        """After a cap is lowered: retire the idlest versions, and pool the quietest groups and parts."""
        config, versions = self._config, self._state.versions
        named = [each for each in versions.values() if each.name != OVERFLOW]
        named.sort(key=lambda each: -(each.last_seen or 0.0))
        for version in named[config.max_versions :]:
            self._retire(version.name, time)
        for version in versions.values():
            self._pool(version, version.groups, config.max_groups, OVERFLOW, time)
            self._pool(version, version.classes, config.max_classes, Part(None, OVERFLOW), time)
            for segment, family in version.segments.items():
                self._pool(version, family, config.max_groups, Part(segment, OVERFLOW), time)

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

    def _pool(
        self, version: Version, family: dict[str, Stream], cap: int, name: StreamName, time: float
    ) -> None:
        state, named = self._state, [each for each in family if each != OVERFLOW]
        named.sort(key=lambda each: -(family[each].tally.predictions or family[each].tally.labels))
        for gone in map(family.pop, named[cap:]):
            if OVERFLOW not in family:
                family[OVERFLOW] = self._new_stream(f"{version.pooled.id}/{name}", name)
            pooled = family[OVERFLOW]
            pooled.tally = pooled.tally.plus(gone.tally)
            firsts = [t for t in (pooled.first_label_at, gone.first_label_at) if t is not None]
            pooled.first_label_at = min(firsts, default=None)
            for incident in state.incidents.open[:]:
                if (incident.model_version, incident.group) == (version.name, gone.name):
                    state.incidents.clear(incident, state.predictions, time)

    def _was_retired(self, name: str, label_time: float | None) -> bool:
        return label_time is not None and any(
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
            versions[name] = Version(name, self._new_stream(identity, POOLED))
        return versions[name]

    def _add_group(self, version: Version, name: str) -> Stream:
        groups, pooled, config = version.groups, version.pooled, self._config
        if not groups and (pooled.tally.predictions or pooled.tally.labels or pooled.window.count):
            # All traffic so far had no group, so the pooled stream's past is that of the group "".
            groups[""] = unnamed = unpack(pack(pooled), Stream)
            unnamed.id = _short_hash(f"{pooled.id}/")
            unnamed.name, unnamed.label_bias = "", None
            for kind in unnamed.alarms():  # An open incident stays with the pooled stream.
                unnamed.reset_alarm(kind)
        if len(groups) >= config.max_groups:
            name = OVERFLOW
        if name not in groups:
            groups[name] = self._new_stream(f"{pooled.id}/{name}", name)
            groups[name].began_at = pooled.learnt
        return groups[name]

    def _add_part(
        self, version: Version, family: dict[str, Stream], segment: str | None, value: str
    ) -> Stream:
        cap = self._config.max_classes if segment is None else self._config.max_groups
        if len(family) >= cap or Part(segment, value) == RARE_CLASSES:
            value = OVERFLOW
        if value not in family:
            family[value] = self._new_part(version, Part(segment, value))
        return family[value]

    def _new_part(self, version: Version, part: Part) -> Stream:
        stream = self._new_stream(f"{version.pooled.id}/{tuple(part)}", part)
        stream.began_at = version.pooled.learnt
        return stream

    def _new_stream(self, identity: str, group: StreamName) -> Stream:
        config = self._config.for_stream(group)
        controller = self._state.new_controller(config, group)
        stream = Stream(_short_hash(identity), controller, Tally.zero(config.task.size_buckets))
        stream.name = group
        stream.label_bias = BiasAlarm() if group == POOLED else None
        stream.judge = Judge.new(config) if config.has_judge else None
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
        if pooled.first_label_at is not None:
            state.retirements.append((name, pooled.first_label_at, time))
            del state.retirements[:-_RETIREMENTS_KEPT]


def _that_counted(family: dict[str, Stream], name: str, time: float | None) -> list[Stream]:
    streams = filter(None, map(family.get, (name, OVERFLOW)))
    return [each for each in streams if each.has_counted(time)][:1]


def _short_hash(identity: str) -> str:
    return sha256(identity.encode()).hexdigest()[:10]
