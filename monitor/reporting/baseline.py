"""What counters leave out: the part of the stored totals that this process did not count."""

from copy import deepcopy

from msgspec import Struct, field

from monitor.core.ingest.totals import IngestTotals
from monitor.core.join.totals import JoinTotals
from monitor.core.models.tally import Tally
from monitor.formats.slices import Slice
from monitor.reporting.view import ModelView, StreamView, View


class Baseline(Struct):
    """The totals that were already stored when this process took them on."""

    tallies: dict[str, dict[tuple[str, Slice | None], Tally]] = field(default_factory=dict)
    """By model, and then by lineage and stream."""
    sorted_runs: dict[str, int] = field(default_factory=dict)
    picks: dict[tuple[str, str], int] = field(default_factory=dict)
    """By model and outcome."""
    join: JoinTotals = field(default_factory=JoinTotals)
    ingest: IngestTotals = field(default_factory=IngestTotals)

    def counted(self, model: ModelView, stream: StreamView) -> Tally:
        """By this process."""
        start = self.tallies.get(model.name, {}).get((stream.lineage, stream.counted_as))
        return stream.counters if start is None else stream.counters.plus(start, sign=-1)

    def plus(self, view: View, sign: int = 1) -> "Baseline":
        """Add state as it is taken over, and subtract it as it is handed on."""
        new = Baseline(
            dict(self.tallies),
            dict(self.sorted_runs),
            dict(self.picks),
            self.join.plus(view.join, sign),
            deepcopy(self.ingest),
        )
        new.ingest.add(view.ingest, sign)
        for model in view.models:
            before, zero = (
                self.tallies.get(model.name, {}),
                Tally.zero(model.config.task.size_buckets),
            )
            tallies = {
                (stream.lineage, stream.counted_as): stream.counters
                for stream in model.streams
                if not model.config.dimensions[stream.slice.dimension].is_of_labels
            }
            new.tallies[model.name] = {
                key: before.get(key, zero).plus(tally, sign) for key, tally in tallies.items()
            }
            new.sorted_runs[model.name] = (
                self.sorted_runs.get(model.name, 0) + sign * model.sorted_runs
            )
            for outcome, count in model.picks.items():
                key = model.name, outcome
                new.picks[key] = self.picks.get(key, 0) + sign * count
        return new
