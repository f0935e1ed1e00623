"""Applies facts to one model's state. The same facts in the same order give the same state."""

from collections import Counter, deque

from monitor.config import ModelConfig
from monitor.core.facts import Counted, Fact, Forget, Labelled, Picks, Predicted, Tick, Unused
from monitor.core.label_rules import JUDGE, Hold
from monitor.core.labelling.labellers import Labellers, as_judged
from monitor.core.labelling.misses import MissWatch
from monitor.core.models import pins, trust, weights
from monitor.core.models.evidence import MEMORY_PREDICTIONS
from monitor.core.models.flow import LabelFlow
from monitor.core.models.learning import Learner, News
from monitor.core.models.serving import Serving, Thresholds
from monitor.core.models.state import ModelState, Version
from monitor.core.models.stream import Stream
from monitor.core.models.versions import Versions
from monitor.formats.slices import Segments

_NEWS_KEPT = 100


class Model:
    """One configured model: hands each fact to the streams that it concerns."""

    def __init__(
        self, name: str, config: ModelConfig, state: ModelState, label_horizon: float
    ) -> None:
        self.name = name
        self.written = config
        self.state = state
        self.news: News = deque(maxlen=_NEWS_KEPT)
        self.label_horizon = label_horizon
        self._configure()

    @property
    def hold(self) -> Hold:
        return self._flow.hold

    def serving(self, version: str, group: str, segments: Segments = None) -> Serving:
        return self.thresholds.for_request(version, group, segments)

    def apply(self, fact: Fact) -> bool:
        """Returns whether anything changed, which for a tick is seldom."""
        if isinstance(fact, Predicted):
            self._predicted(fact)
        elif isinstance(fact, Labelled):
            self._labelled(fact)
        elif isinstance(fact, Tick):
            return (
                self._look_for_judge(fact.time)
                | self._flow.release(fact.time)
                | self._learner.age_windows(fact.time)
                | self.versions.retire_idle(fact.time, self.label_horizon)
            )
        elif isinstance(fact, Counted):
            version, streams = self._served(fact, fact.predictions, 0)
            version.selection.summed(fact.predictions)
            for stream in streams:
                stream.tally.count_predictions(fact)
        elif isinstance(fact, Unused):
            self.state.losses.add(fact, self.config.alpha)
        elif isinstance(fact, Picks):
            self.state.picked += fact.picked
            self.state.answered += fact.answered
            self.state.unanswered += fact.unanswered
        elif isinstance(fact, Forget):
            self._flow.forget(fact)
        else:
            self.state.pins = pins.changed(self.state.pins, fact)
        return True

    def end_log(self, time: float) -> None:
        """No more labels will come, so the last batch is whole. With no `time`, none waits."""
        self.state.batches.is_batch = False
        self._look_for_judge(time)
        self._flow.end_log(time)

    def _configure(self) -> None:
        written, state = self.written, self.state
        self._inferred = state.labellers.trust_priority if written.infers_judge else None
        self.config = written
        """As written, and with what has been inferred in place of `auto`."""
        if self._inferred is not None:
            self.config = written.changed(trust_priority=self._inferred)
        self._weighs, self._skips_hidden = weights.applies(written), written.task.judges_only_shown
        self.versions = Versions(self.name, self.config, state)
        self.thresholds = Thresholds(self.config, state)
        self._learner = Learner(self.config, state, self.versions, self.thresholds, self.news)
        self._flow = LabelFlow(self.config, state, self.versions, self._learner, self.label_horizon)

    def _served(
        self, fact: Predicted | Counted, count: int, sequence: int
    ) -> tuple[Version, list[Stream]]:
        state = self.state
        if fact.time > state.latest:
            state.latest = fact.time
        version, _ = found = self.versions.route(fact, state.latest)
        state.predictions += count
        version.last_served = state.latest
        if state.losses.refused_share or state.losses.predictions < MEMORY_PREDICTIONS:
            state.losses.count_predictions(count, are_refused=False)
        if fact.assumed or version.assumed_share:
            step = count / min(
                version.pooled.tally.predictions + count, max(MEMORY_PREDICTIONS, count)
            )
            version.assumed_share += (fact.assumed / count - version.assumed_share) * step
        probe = version.probe
        if probe and probe.ended is None and probe.predicted(count, (fact.time, sequence)):
            version.note_any_change()
        return found

    def _predicted(self, fact: Predicted) -> None:
        version, streams = self._served(fact, 1, fact.sequence)
        if (rescorer := self._learner.rescorer) is not None:
            fact = rescorer.predicted(version, fact)
        for stream in streams:
            if stream.predicted(fact, self.config):
                self._learner.record_alarms(version, stream, fact.time)
        if fact.features is not None:
            version.sampled.add(fact.features)
        is_weighed = self._weighs and (fact.size or not self._skips_hidden)
        if is_weighed and fact.signal is not None and version.unweighted_for is None:
            group = fact.group and weights.group_of(version, fact.group)
            version.selection.predicted(fact, fact.signal, group, version.pooled.signals)

    def _labelled(self, fact: Labelled) -> None:
        state, is_judges = self.state, fact.labeller is JUDGE
        # Unless `trust_priority` is written, a lost label cannot be told from a judge's.
        if is_judges:
            state.losses.newly_joined += not isinstance(self.written.trust_priority, int)
        else:
            state.losses.newly_joined += fact.before is None
        if self._inferred is not None:
            if (judged := as_judged(fact, self._inferred)) is None:
                return
            fact = judged
        if (rescorer := self._learner.rescorer) is not None:
            fact = rescorer.labelled(fact)
        self._flow.take(fact)
        if not is_judges and not isinstance(self.config.trust_priority, int):
            state.labellers.add(fact, self.config)
            if fact.priority_before is not None:
                self._look_for_judge(fact.time)

    def _look_for_judge(self, time: float) -> bool:
        """Returns whether one was found. Part of a sorted batch would be no fair sample of reviews."""
        state, config = self.state, self.config
        if not state.labellers.pairs or not config.infers_judge or self._flow.is_batch_open(time):
            return False
        if (priority := state.labellers.infer(config)) is None:
            return False
        judged = (as_judged(fact, priority) for fact in state.labellers.reviews)
        reviews = [fact for fact in judged if fact and fact.after]
        counts = Counter(fact.served.version for fact in reviews if fact.before is None)
        state.labellers = Labellers(trust_priority=priority)
        state.held.drop(lambda fact: fact.after is not None)
        self._configure()
        for version in state.versions.values():
            version.misses, version.probe = MissWatch(), None
            version.selection.start_again()
            state.forget_recent(version)
            version.note_any_change()
            for stream in version.streams():
                settings = self.config.for_slice(stream.slice)
                trust.leave_to_reviews(state, version, stream, counts[version.name], settings)
                self._learner.record_alarms(version, stream, time)
        self._flow.learn_at_once(reviews, time)
        return True
