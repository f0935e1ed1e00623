"""A short form of the benchmark `labelling`, on made-up requests. No key is set but `task` and `alpha`."""

import math

import pytest
from msgspec.msgpack import decode

from monitor.core.packing import pack
from monitor.formats.events import Kind
from tests.support.core import DAY, Core, config_of
from tests.support.labelling import FAIR, NOT_STEERABLE, STEERABLE, LabelledLoop, Labelling, Pool

POOL = Pool.made_up()
PER_DAY, SETTLED, COUNT = 2000, 4500, 12_000

# Each case, what must be inferred, and the effective share of requests that have a label.
STEERED = [
    ("Labelled: the sure half ten times as often", {"weights"}, 0.18),
    ("Labelled: sets of two or more, and 5% of the rest", {"weights"}, 0.08),
    ("Misses a day late", set(), 1),
    ("Misses late, by six hours on average", set(), 1),
    ("A lenient judge, and 5% reviews", {"judge"}, 0.05),
    ("The same; reviewers favour what the judge fails", {"judge", "weights"}, 0.05),
    ("A nightly batch, misses first", {"batches"}, 1),
    ("A nightly batch, misses last", {"batches"}, 1),
    ("Sessions of 5", {"runs"}, 0.2),
    ("A judge, in a sorted batch", {"judge", "batches"}, 0.05),
    ("Chosen, and misses a day late", {"weights"}, 0.18),
]
HELD = [
    ("Clicks", "no_misses"),
    ("Clicks, in a nightly batch", "no_misses"),
    ("A judge; reviewers send only corrections", "overruled_labels"),
    ("A judge; reviews have its priority", "overruled_labels"),
    ("No `served`, and serving keeps its own threshold", "assumed_outputs"),
    ("Numbers in the wrong order", "uninformative"),
]


def looped(how, pool=POOL, **settings):
    return LabelledLoop(pool, how, per_day=PER_DAY, **settings)


@pytest.mark.slow
@pytest.mark.parametrize(("case", "inferred", "share"), STEERED, ids=[each[0] for each in STEERED])
def test_where_it_can_be_steered_true_coverage_is_on_target_with_no_page(case, inferred, share):
    loop = looped(STEERABLE[case]).run(COUNT)
    # A threshold is as good as the labels behind it, which are at least those up to the middle.
    labels = min(share * (SETTLED + COUNT) / 2, 2000)
    assert loop.true_coverage(SETTLED) == pytest.approx(0.9, abs=3.5 * math.sqrt(0.09 / labels))
    assert loop.pages == 0
    assert loop.inferred() - {"labelled_share"} == inferred
    assert "broken" not in {stream.verdict for _, stream in loop.readings}


@pytest.mark.slow
@pytest.mark.parametrize(("case", "reason"), HELD, ids=[each[0] for each in HELD])
def test_where_it_cannot_be_steered_it_holds_and_says_why(case, reason):
    loop = looped(NOT_STEERABLE[case]).run(8000)
    first = min(loop.pool.coverage_at(loop.first_threshold), 0.9)
    # Unless it holds, it is as far from the first threshold as one from 100 labels may be.
    slack = 0.04 if reason == "no_misses" else 3.5 * math.sqrt(0.09 / 100)
    assert loop.true_coverage(SETTLED) >= first - slack
    assert "kept" not in {stream.verdict for count, stream in loop.readings if count > SETTLED}
    assert reason in loop.stream().reasons


@pytest.mark.slow
def test_clicks_on_items_never_drive_the_threshold_to_serve_nothing():
    loop = looped(NOT_STEERABLE["Clicks"], Pool.made_up("items")).run(6000)
    assert loop.true_coverage(1000) >= loop.pool.coverage_at(loop.first_threshold) - 0.04
    assert loop.stream().reasons == ["no_misses"]


@pytest.mark.slow
def test_misses_that_come_after_the_horizon_are_said_to_come_too_late():
    loop = LabelledLoop(POOL, NOT_STEERABLE["Misses after `label_horizon`"], per_day=600).run(7000)
    assert loop.true_coverage(1000) >= POOL.coverage_at(loop.first_threshold) - 0.04
    assert "too late" in loop.stream().explanations["no_misses"]


@pytest.mark.slow
def test_labels_that_turn_to_clicks_are_doubted_and_believed_again_once_mended():
    loop = looped(FAIR).run(3000)
    loop.labelling = NOT_STEERABLE["Clicks"]
    assert loop.run(3000).stream().reasons == ["no_misses"]
    loop.labelling = FAIR
    assert loop.run(3000).stream().verdict == "kept"
    assert min(loop.true_coverage(at, at + 1000) for at in range(2000, 9000, 1000)) >= 0.86
    assert loop.pages == 0


@pytest.mark.slow
def test_a_few_stray_misses_do_not_make_clicks_believed():
    loop = looped(Labelling(only_served=True, strays=0.03)).run(10_000)
    assert loop.true_coverage(1000) >= POOL.coverage_at(loop.first_threshold) - 0.04
    assert loop.stream().verdict == "doubtful"


@pytest.mark.slow
def test_a_much_better_model_is_followed_and_never_doubted():
    loop = looped(FAIR).run(3000)
    easy = (POOL.scores < 0.3).nonzero()[0]
    loop.run(8000, read_every=100, rows=easy)
    assert loop.covered[-2000:].mean() == pytest.approx(0.9, abs=4 * math.sqrt(0.09 / 2000))
    assert "no_misses" not in loop.reasons_seen


@pytest.mark.slow
def test_fair_prompt_labels_give_the_thresholds_that_they_give_with_nothing_inferred():
    inferring = looped(FAIR).run(6000)
    plain = looped(FAIR, trust_priority=None, label_batch=None, label_wait=0).run(6000)
    assert inferring.thresholds == plain.thresholds
    assert (inferring.inferred(), inferring.summary().held_labels) == (set(), 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "case",
    ["A judge, in a sorted batch", "Chosen, and misses a day late", "Clicks, in sessions of 5"],
)
def test_what_is_inferred_is_exact_through_kills(case):
    how = (STEERABLE | NOT_STEERABLE)[case]
    killed, unbroken = looped(how).run(6000, 230, restarts=True), looped(how).run(6000, 230)
    assert killed.thresholds == unbroken.thresholds
    assert decode(pack(killed.model.state)) == decode(pack(unbroken.model.state))


@pytest.mark.slow
@pytest.mark.parametrize(("per_day", "weekdays_only"), [(20, False), (20, True), (60, True)])
def test_a_small_team_has_a_steady_kept(per_day, weekdays_only):
    how = Labelling(weekdays_only=weekdays_only)
    loop = LabelledLoop(POOL, how, per_day=per_day).run(100 * per_day, read_every=per_day // 4)
    settled = [stream for count, stream in loop.readings if count > 28 * per_day]
    assert {stream.verdict for stream in settled} == {"kept"}


def test_labels_that_stop_on_a_weekday_are_an_outage_for_a_team_that_rests_at_weekends():
    loop = LabelledLoop(POOL, Labelling(weekdays_only=True), per_day=60).run(60 * 35)
    loop.advance(5 * DAY)
    assert "no_recent_labels" in loop.stream().reasons


@pytest.mark.slow
def test_a_log_of_clicks_is_doubted_when_it_is_read_again_and_no_probe_can_be_served():
    events = looped(NOT_STEERABLE["Clicks"], adapt="frozen", window=100).run(3000).events
    both = [(each["ts"], Kind(kind[:-1]), each) for kind, some in events.items() for each in some]
    core = Core(config=config_of())
    for time, kind, fields in sorted(both, key=lambda each: each[0]):
        core.engine.advance(time)
        core.take(kind, fields, time)
    stream = core.summary(time)["streams"][0]
    assert "no_misses" in stream["reasons"]
    assert stream["threshold"] >= events["predictions"][-1]["served"]["threshold"] - 0.04
