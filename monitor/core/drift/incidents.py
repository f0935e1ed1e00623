"""A model's record of alarms raised and cleared."""

from collections.abc import Mapping
from copy import copy
from typing import Protocol

from msgspec import Struct, field

from monitor.core.drift import AlarmKind
from monitor.formats.parts import StreamName

_CLEARED_KEPT = 200


class Alarm(Protocol):
    """Any alarm, as far as incidents and views go."""

    raised: bool

    @property
    def statistic(self) -> float:
        """It crosses at `false_alarm_labels`."""


class Incident(Struct):
    """One spell during which an alarm was raised."""

    kind: AlarmKind
    model_version: str
    group: StreamName
    raised_at: int
    """The model's predictions read by then."""
    raised_time: float
    shift: float | None
    cleared_at: int | None = None
    cleared_time: float | None = None


class Incidents(Struct):
    """All open incidents, and the latest that were cleared."""

    open: list[Incident] = field(default_factory=list)
    cleared: list[Incident] = field(default_factory=list)

    def follow(
        self,
        alarms: Mapping[AlarmKind, Alarm],
        version: str,
        group: StreamName,
        predictions: int,
        time: float,
    ) -> list[Incident]:
        """Open and clear one stream's incidents to match its alarms. Returns those that changed."""
        changed = []
        ours = {i.kind: i for i in self.open if (i.model_version, i.group) == (version, group)}
        for kind, alarm in alarms.items():
            if alarm.raised and kind not in ours:
                incident = Incident(
                    kind=kind,
                    model_version=version,
                    group=group,
                    raised_at=predictions,
                    raised_time=time,
                    shift=getattr(alarm, "shift", None),
                )
                self.open.append(incident)
                changed.append(copy(incident))
            elif not alarm.raised and kind in ours:
                self.clear(ours[kind], predictions, time)
                changed.append(ours[kind])
        return changed

    def clear(self, incident: Incident, predictions: int, time: float) -> None:
        incident.cleared_at, incident.cleared_time = predictions, time
        self.open.remove(incident)
        self.cleared.append(incident)
        del self.cleared[:-_CLEARED_KEPT]
