"""`replay --report`: frozen, rolling and adaptive thresholds side by side on one log."""

from contextlib import suppress

from monitor.config import Config, ModelConfig
from monitor.core.engine import Engine
from monitor.core.facts import Judged, Revised
from monitor.core.join.entries import Row
from monitor.formats.errors import Refusal
from monitor.formats.events import Kind
from monitor.formats.wire import Fields
from monitor.reporting.pages import render
from monitor.reporting.pages.charts import chart, sampling_band
from monitor.reporting.wording import number
from monitor.runners.offline.outcomes import Outcome
from monitor.runners.offline.replay import Replay

_AS_SERVED = "idle"  # Each name is also the CSS class that colours its line.


class Report:
    """Runs an extra engine for each `adapt` setting during a replay, and renders the comparison."""

    def __init__(self, replay: Replay, config: Config) -> None:
        self._config = config
        self._outcomes: dict[str, dict[str, Outcome]] = {name: {} for name in config.models}
        for adapt in ("frozen", "rolling", "aci"):
            models = {
                name: model.model_copy(update={"adapt": adapt})
                for name, model in config.models.items()
                if not (adapt == "rolling" and model.is_censored)
            }
            if models:
                self._record(
                    adapt,
                    replay.add_engine(
                        config.model_copy(update={"models": models}), _feed_without_served
                    ),
                )
        self._record(_AS_SERVED, replay.engine)

    def html(self, source: str, timing: str, summary: Fields) -> str:
        was_served = {s["model"] for s in summary["streams"] if s["assumed"] < s["predictions"]}
        models = []
        for name, recorded in self._outcomes.items():
            outcomes = {
                way: outcome
                for way, outcome in recorded.items()
                if outcome.stretches and (way != _AS_SERVED or name in was_served)
            }
            if outcomes:
                models.append(_section(name, self._config.models[name], outcomes))
        return render("report.html", source=source, timing=timing, summary=summary, models=models)

    def _record(self, way: str, engine: Engine) -> None:
        def record(fact: Judged | Revised, _: str, row: Row) -> None:
            self._outcomes[row.model][way].add(fact, row)

        for name, model in engine.config.models.items():
            self._outcomes[name][way] = Outcome(model)
        engine.observers.append(record)


def _feed_without_served(engine: Engine, kind: Kind, fields: Fields, time: float) -> None:
    """Feed an event without the fields that hold only for the threshold that was really served."""
    if fields.get("audit") is not False:
        with suppress(Refusal):
            engine.ingest.take(kind, {**fields, "served": None, "covered": None}, time)


def _section(name: str, config: ModelConfig, outcomes: dict[str, Outcome]) -> Fields:
    target, stretch = 1 - config.alpha, max(outcome.stretch for outcome in outcomes.values())
    groups = {
        group: cell for outcome in outcomes.values() for group, cell in outcome.by_group.items()
    }
    buckets = sorted({bucket for outcome in outcomes.values() for bucket in outcome.by_size})
    stretches = {way: outcome.whole_stretches for way, outcome in outcomes.items()}
    return {
        "name": name,
        "task": config.task.task,
        "target": target,
        "stretch": stretch,
        "outcomes": outcomes,
        "charts": {
            "Coverage": chart(
                {w: [(x, c.coverage) for x, c in s] for w, s in stretches.items()},
                sampling_band(target, stretch),
            ),
            "Mean size": chart({w: [(x, c.mean_size) for x, c in s] for w, s in stretches.items()}),
        },
        "by_group": [
            (group, [outcome.by_group.get(group) for outcome in outcomes.values()])
            for group in sorted(groups, key=lambda group: groups[group].coverage)
        ],
        "by_size": [
            (
                _size_name(config.task.size_buckets, at),
                [outcome.by_size.get(at) for outcome in outcomes.values()],
            )
            for at in buckets
        ],
    }


def _size_name(buckets: tuple[float, ...], at: int) -> str:
    if at == len(buckets):
        return f"over {number(buckets[-1])}"
    if at == 0 or buckets[at] - buckets[at - 1] == 1:
        return number(buckets[at])
    return f"over {number(buckets[at - 1])}, to {number(buckets[at])}"
