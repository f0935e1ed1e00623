"""Takes one model's labels through the steps of `label_rules`: counted, held, weighed and learnt."""

import math
from collections import Counter
from collections.abc import Iterable

from msgspec import structs

from monitor.config import ModelConfig
from monitor.core.facts import Forget, Labelled
from monitor.core.label_rules import JUDGE, OUTRANKED, Hold
from monitor.core.labelling.misses import MissWatch
from monitor.core.labelling.probe import Probe, Result
from monitor.core.models import forget, weights
from monitor.core.models.held import Held, with_corrections_folded
from monitor.core.models.learning import Learner
from monitor.core.models.state import ModelState, Version
from monitor.core.models.tally import NO_OUTCOME
from monitor.core.models.versions import Routed, Versions

_SMALL_RELEASE = 10


class LabelFlow:
    """The path of a label, from the join's fact to the streams that learn it."""

    def __init__(
        self,
        config: ModelConfig,
        state: ModelState,
        versions: Versions,
        learner: Learner,
        label_horizon: float,
    ) -> None:
        self._config = config
        self._state = state
        self._versions = versions
        self._learner = learner
        self._label_horizon = label_horizon
        self._watches_batches = config.label_batch == "auto"
        self.hold = Hold.of(config, state.delays.wait)

    def take(self, fact: Labelled) -> None:
        state, is_in_batch = self._state, False
        if self._watches_batches:
            were_sorted = state.order.runs > 0
            is_in_batch = state.batches.add(
                fact.time, fact.served.time, state.predictions, were_sorted
            )
        is_in_batch |= self.hold.pause is not None
        if fact.is_hidden:
            self._take_hidden(fact, is_in_batch)
            return
        if fact.labeller is JUDGE:
            self._take_judges(fact, is_in_batch)
            # What is left of it changes no outcome, and only pairs a review with the judge's word.
            fact = structs.replace(fact, labeller=OUTRANKED) if fact.after else fact
        if fact.after is not None:
            self._take_trusted(fact, is_in_batch)

    def learn_at_once(self, facts: list[Labelled], time: float) -> None:
        """For labels that came earlier, and have only now turned out to be reviews."""
        for fact in facts:
            if not fact.is_hidden:
                self._count(fact)
        self._learn_all(sorted(facts, key=lambda fact: fact.served.moment), time, 0.0)

    def is_batch_open(self, time: float) -> bool:
        return self._watches_batches and self._state.batches.is_open(time)

    def release(self, time: float) -> bool:
        """Learn the held labels that are due by `time`. Returns whether there were any."""
        held = self._state.held
        if not held.queue or (self.is_batch_open(time) and not held.is_full):
            return False
        return self._release(time, self.hold)

    def end_log(self, time: float) -> None:
        """No more labels will come. With no `time`, nothing waits."""
        hold = self.hold
        wait = (hold.wait if hold.pause is None else hold.silence) if time else 0.0
        self._release(time, structs.replace(hold, wait=wait, longest_batch=-math.inf))
        for version in self._state.versions.values():
            probe = version.probe
            if probe and not (probe.shows_no_misses or probe.has_late_misses):
                # Nothing speaks against its labels yet.
                self._end_probe(version, probe, Result.LEARN, time)
        self._learner.diagnoser.look_at_all()

    def forget(self, request: Forget) -> None:
        state, since = self._state, request.since
        dropped = state.held.drop(
            lambda fact: fact.time >= since and forget.applies_to(request, fact.served.version)
        )
        self._count_those_uncounted(dropped)
        until = max((each.fact.time for each in dropped), default=-math.inf)
        for version in state.versions.values():
            if forget.applies_to(request, version.name):
                probed = version.probe.labels if version.probe else ()
                until = max([until, *(each.time for each in probed)])
                version.misses, version.probe = MissWatch(), None
                state.forget_recent(version, since)
                version.note_any_change()
        for version, stream in state.streams():
            last = forget.last_label_time(stream)
            if forget.applies_to(request, version.name) and last >= since:
                until = max(until, last)
                incidents = state.incidents.open_in(version.name, stream.slice)
                older = {each.kind for each in incidents if each.raised_time < since}
                forget.forget_labels(stream, since, older, self._config.for_slice(stream.slice))
                self._learner.record_alarms(version, stream, request.time)
        state.labellers.forget(since)
        state.forgotten = [*state.forgotten, (request, until)][-forget.REQUESTS_KEPT :]

    def _take_hidden(self, fact: Labelled, is_in_batch: bool) -> None:
        """It is in no total, and waits only for its batch. No complaint about it can be on its way."""
        if fact.labeller is JUDGE:
            return
        may_correct_a_held_label = fact.before is not None and bool(self._state.held.queue)
        if is_in_batch or may_correct_a_held_label:
            self._hold_counted(fact, fact.served.time - self.hold.wait)
        else:
            self._learn_hidden(fact)

    def _learn_hidden(self, fact: Labelled) -> None:
        self._learner.learn_answer(*self._versions.route(fact.served, fact.time), fact, fact.time)

    def _take_judges(self, fact: Labelled, is_in_batch: bool) -> None:
        if (outcome := fact.judge_after) is None:
            return
        version, streams = self._versions.route(fact.served, fact.time)
        for stream in streams:
            stream.tally.count_judge_label(fact.judge_before, outcome)
        if fact.judge_before is None:
            version.selection.judged(fact.served.moment, outcome.covered)
        if is_in_batch:
            self._hold_counted(structs.replace(fact, before=None, after=None), fact.served.time)
        else:
            self._learner.learn_judges(streams, fact, self._label_horizon)

    def _take_trusted(self, fact: Labelled, is_in_batch: bool) -> None:
        state, hold, held = self._state, self.hold, self._state.held
        if fact.before is None and self._config.measures_wait:
            # A probe has the hits that these misses belong with, so it sets the wait itself.
            own = state.versions.get(fact.served.version)
            state.delays.add(fact, self._label_horizon, hold.longest_batch, not (own and own.probe))
            hold.wait = state.delays.wait
        if not (hold.wait or held.queue or is_in_batch):
            version, routed = self._count(fact)
            if version is not None:
                self._learn(version, routed, fact, fact.time)
                if version.selection.is_due_a_fit:
                    weights.fit(version, self._learner, fact.time)
            return
        if hold.pause is not None or held.is_full:
            self.release(fact.time)
        is_counted = hold.counts_on_arrival(fact, bool(held.uncounted))
        if is_counted:
            self._count(fact)
        held.add(fact, state.delays.place_of(fact.served), is_counted)

    def _hold_counted(self, fact: Labelled, place: float) -> None:
        if self._state.held.is_full:
            self.release(fact.time)
        self._state.held.add(fact, place, is_counted=True)

    def _count(self, fact: Labelled) -> tuple[Version | None, Routed]:
        """Add it to the totals. Returns the streams that took it."""
        version: Version | None
        if fact.before is None and fact.after is not None:
            version, streams = self._versions.route(fact.served, fact.time, fact.after.true_class)
            weights.observe(version, fact, self._config)
            fact = weights.weighed(version, fact, self._config)
            routed = []
            for stream in streams:
                stream.count(fact)
                routed.append((stream, fact))
            return version, routed
        version, routed = self._route_again(fact)
        for stream, change in routed:
            stream.count(change)
        if version is None:
            self._state.retired.count_label(fact)
        return version, routed

    def _route_again(self, fact: Labelled) -> tuple[Version | None, Routed]:
        if (version := self._versions.that_counted(fact)) is None:
            return None, []
        return version, self._versions.routed(version, weights.weighed(version, fact, self._config))

    def _count_those_uncounted(self, labels: list[Held]) -> None:
        for each in labels:
            if not each.is_counted:
                self._count(each.fact)

    def _release(self, time: float, hold: Hold) -> bool:
        released = self._state.held.release(time, hold) if self._state.held.queue else []
        if released:
            self._count_those_uncounted(released)
            self._learn_all((each.fact for each in released), time, hold.wait)
        return bool(released)

    def _learn_all(
        self, facts: Iterable[Labelled], time: float, wait: float, were_probed: bool = False
    ) -> None:
        for each in self._state.versions.values():
            if each.selection.is_due_a_fit:
                weights.fit(each, self._learner, time)
        due = [
            (fact, *self._route_again(fact))
            if fact.after and not fact.is_hidden
            else (fact, None, [])
            for fact in with_corrections_folded(facts)
        ]
        if len(due) > _SMALL_RELEASE:
            # A first batch was served by no controller, so its labels cannot say how many were in flight.
            streams = [stream for _, _, routed in due for stream, _ in routed]
            sizes = Counter(stream.id for stream in streams)
            for stream in streams:
                stream.controller.expect(sizes[stream.id])
        for fact, version, routed in due:
            if version is not None:
                # Not the tick's own time, which after an outage would make old labels look new.
                learnt_at = max(fact.time, min(time, fact.served.time + wait))
                self._learn(version, routed, fact, learnt_at, were_probed)
            elif fact.is_hidden:
                self._learn_hidden(fact)
            elif fact.after is None:
                streams = self._versions.route(fact.served, fact.time)[1]
                self._learner.learn_judges(streams, fact, self._label_horizon)

    def _learn(
        self,
        version: Version,
        routed: Routed,
        fact: Labelled,
        time: float,
        was_probed: bool = False,
    ) -> None:
        """`routed` has the fact as it is weighed. A label that `was_probed` starts no further probe."""
        state, config, probe, misses = self._state, self._config, version.probe, version.misses
        pooled, weight = version.pooled, (routed[0][1].after or NO_OUTCOME).weight
        is_watched = fact.before is None and not (was_probed or config.is_censored)
        is_late = is_watched and config.measures_wait and misses.is_late(fact, self.hold.wait)
        if probe is not None and (fact.before is None or fact.served.time > probe.began):
            was_probing = probe.ended is None
            if result := probe.add(fact, weight, is_late, time, config):
                self._end_probe(version, probe, result, time)
            elif was_probing != (probe.ended is None):
                version.note_any_change()
            return
        if state.forgotten and forget.was_forgotten(state, fact, self.hold.wait):
            routed = forget.as_new(routed)
        if routed:
            self._learner.learn(version, routed, time)
        if is_watched and misses.add(
            fact, weight / pooled.mean_weight, is_late, pooled.window, config.alpha
        ):
            # Predictions whose labels are still to come would make them look rarer than they are.
            answered = pooled.tally.predictions - (fact.joined - fact.served.sequence)
            per_label = max(answered / max(pooled.tally.labels, 1), 1)
            effect = pooled.clustering.design_effect
            version.probe = misses.look(fact, pooled.window, per_label, effect, config)
        if version.probe is not probe:
            version.note_any_change()

    def _end_probe(self, version: Version, probe: Probe, result: Result, time: float) -> None:
        state, version.probe = self._state, None
        version.note_any_change()
        version.misses.restart(probe.floor)
        if result is Result.LEARN:
            if probe.attempts and not probe.tried:
                version.misses.go_on_unprobed(probe, self._config.alpha)
            self._learn_all(probe.labels, time, 0.0, were_probed=True)
            for stream in version.streams():
                stream.controller.drop_credit()
        elif result is Result.WAIT:
            hits = (each.served.time for each in probe.labels if each.after and each.after.covered)
            state.delays.lengthen(probe.wait, time, min(hits, default=time))
            self.hold.wait = state.delays.wait
            for fact in probe.labels:
                if fact.served.threshold > probe.tight:  # The probe's own misses are no alarm.
                    state.held.add(fact, state.delays.place_of(fact.served), is_counted=True)
