"""Notices that a version's labels miss far less often than their own scores say they should."""

import math

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from monitor.config import ModelConfig
from monitor.core.calibration.window import Window
from monitor.core.detectors.clustering import design_effect_of
from monitor.core.facts import Labelled
from monitor.core.labelling.probe import ENOUGH, MISS, Probe, hit, tighter

_UNPROBED = 3
"""Where no probe can be served, it takes this many times the evidence."""
_RUN_TO_WEIGH_AGAIN = 24
_HITS_TIMED = 100
_LEAST_LATENESS_SECONDS = 1.0
_LATE_MISSES_KEPT = 400


class MissWatch(Struct):
    """A CUSUM of hits against prompt misses, which starts a `Probe`."""

    evidence: float = 0.0
    needed: float = ENOUGH
    """More, where labels come in runs."""
    gain: float | None = None
    """What a hit adds."""
    run: int = 0
    began: float = 0.0
    """The hits since the evidence was last nil, and when the first of them was served."""
    late_delays: list[float] = field(default_factory=list)
    """Of the misses among them that came later than any hit."""
    safe: float | None = None
    """The threshold that was served for the last miss to clear the evidence, or else the first."""
    has_missed: bool = False
    ignored: float | None = None
    """The first that was served. Serving that sends no token may keep to it, whatever is published."""
    ignores_probes: bool = False
    """Serving followed none of the last probe's attempts, as in a log that is being read again."""
    floor: float | None = None
    """Nothing tighter is served, until a label misses: at the start, and after a long run of hits."""
    level: float | None = None
    """That of the floor after a run, in a window that the run has cut off."""
    is_one_sided: bool = False
    """No probe can be served, and a far longer run has shown it."""
    hits: int = 0
    longest_delays: tuple[float, float] = (0.0, 0.0)
    """Of the hits in the present hundred, and in the one before."""

    def is_late(self, fact: Labelled, wait: float) -> bool:
        """Takes each first label. Returns whether it is a miss that came later than hits do."""
        delay, (longest, before) = fact.time - fact.served.time, self.longest_delays
        if fact.after is not None and not fact.after.covered:
            return bool(self.hits) and delay > max(longest, before, wait) + _LEAST_LATENESS_SECONDS
        self.hits += 1
        if not self.hits % _HITS_TIMED:
            self.longest_delays = delay, longest
        elif delay > longest:
            self.longest_delays = delay, before
        return False

    def add(
        self, fact: Labelled, weight: float, is_late: bool, window: Window, alpha: float
    ) -> bool:
        """Takes a first label that has been learnt. Returns whether to `look` closer."""
        served, outcome = fact.served, fact.after
        if outcome is None or served.unrestricted:
            return False
        if self.safe is None:
            self.safe = self.ignored = served.threshold
            self.floor = served.threshold if served.controller and not self.has_missed else None
        if is_late:
            self.late_delays = [*self.late_delays[1 - _LATE_MISSES_KEPT :], fact.time - served.time]
            return False
        if not outcome.covered:
            self.has_missed, self.is_one_sided = True, False
            self.evidence -= MISS * max(weight, 1)
            if self.evidence <= 0 or self.floor is not None:
                self.restart(served.threshold)
                self.ignores_probes = False
            return False
        if not self.run:
            self.began = served.time
        self.run += 1
        if self.gain is None or self.run == _RUN_TO_WEIGH_AGAIN:
            # A very good model, or ties, can make misses rarer than alpha. The window shows that.
            above = 1 - window.ranking.percentile(served.threshold, 1) if window.count else 0.0
            self.gain = hit(min(above, alpha) if above > 1e-9 or self.has_missed else alpha)
        self.evidence += self.gain * (weight if weight < 1 else 1)
        return self.evidence >= self.needed and (
            self.evidence < self.needed + 1 or not self.run % 16
        )

    def restart(self, safe: float) -> None:
        self.evidence, self.needed, self.run, self.safe = 0.0, ENOUGH, 0, safe
        self.floor, self.level, self.late_delays = None, None, []

    def go_on_unprobed(self, probe: Probe, alpha: float) -> None:
        """The run of hits goes on. Its scores now fill the window, so that cannot say what a hit is worth."""
        self.ignores_probes, self.gain = True, hit(alpha)
        self.run = max(probe.seen, _RUN_TO_WEIGH_AGAIN)
        self.evidence = max(probe.seen * self.gain - probe.prompt_misses * MISS, 0.0)

    def look(
        self,
        fact: Labelled,
        window: Window,
        per_label: float,
        design_effect: float,
        config: ModelConfig,
    ) -> Probe | None:
        """None if the evidence falls short after all, or if no probe can be served."""
        alpha, served = config.alpha, fact.served
        # Where misses come in runs, so do hits. Their scores may show that it takes still more.
        if self.evidence < ENOUGH * design_effect:
            self.needed = ENOUGH * design_effect
            return None
        scores, weights = window.newest(min(self.run, math.ceil(100 / alpha)))
        if not len(scores):
            return None
        design_effect = max(design_effect, design_effect_of(scores))
        self.needed = ENOUGH * design_effect
        self.evidence = min(self.evidence, (_UNPROBED + 1) * self.needed)
        follows = bool(served.controller) or served.threshold != self.ignored
        follows &= not self.ignores_probes
        is_steered = follows and config.adapt != "frozen" and window.count >= config.min_labels
        tight, _ = tighter(list(zip(scores.tolist(), weights.tolist(), strict=True)), alpha)
        if not (is_steered and tight < served.threshold):
            is_cut_off = _crowd_up_to(scores, served.threshold) or (follows and not self.has_missed)
            self.is_one_sided |= is_cut_off and self.evidence >= _UNPROBED * self.needed
            self.floor = self.safe if self.is_one_sided and self.safe != math.inf else None
            return None
        if self.level is None or self.floor is None:
            # The run's scores are cut off at the threshold, so only the older ones tell what is safe.
            older = max(window.count - self.run, 0)
            margin = math.sqrt(alpha * (1 - alpha) * design_effect / max(older, 1))
            level = max(alpha - margin, alpha / 3) * older / window.count
            known = (served.threshold, self.safe, window.ranking.threshold(level))
            if not (finite := [each for each in known if each is not None and each < math.inf]):
                return None
            self.level, self.floor = level, max(finite)
        if self.evidence < self.needed:
            return None
        now, late = (fact.time, fact.joined), self.late_delays
        return Probe(self.floor, self.level, self.began, now, design_effect, per_label, late)


def _crowd_up_to(scores: NDArray[np.float64], threshold: float) -> bool:
    """As they do when those beyond it get no label."""
    high, top = float(np.quantile(scores, 0.9, method="lower")), float(scores.max())
    return high < top and threshold - top <= (top - high) / 2
