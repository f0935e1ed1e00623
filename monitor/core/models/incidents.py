"""A model's record of alarms raised and cleared."""

from collections.abc import Iterable
from copy import copy

from msgspec import Struct, field

from monitor.core.detectors.base import Detector
from monitor.formats.slices import Slice

_CLEARED_KEPT = 200


class Incident(Struct):
    """One spell during which an alarm was raised."""

    kind: str
    model_version: str
    slice: Slice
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

    def open_in(self, version: str, name: Slice) -> list[Incident]:
        return [each for each in self.open if (each.model_version, each.slice) == (version, name)]

    def follow(
        self,
        detectors: Iterable[Detector],
        version: str,
        name: Slice,
        predictions: int,
        time: float,
    ) -> list[Incident]:
        """Open and clear one stream's incidents to match its alarms. Returns those that changed."""
        changed = []
        ours = {each.kind: each for each in self.open_in(version, name)}
        for alarm in detectors:
            if alarm.raised and alarm.is_alarm and alarm.kind not in ours:
                self.open.append(
                    Incident(alarm.kind, version, name, predictions, time, alarm.shift)
                )
                changed.append(copy(self.open[-1]))
            elif not alarm.raised and alarm.kind in ours:
                self.clear(ours[alarm.kind], predictions, time)
                changed.append(ours[alarm.kind])
        return changed

    def clear(self, incident: Incident, predictions: int, time: float) -> None:
        incident.cleared_at, incident.cleared_time = predictions, time
        self.open.remove(incident)
        self.cleared.append(incident)
        del self.cleared[:-_CLEARED_KEPT]
