"""Today's cost beside that of 0.1.0, on one machine and the same records."""

from collections.abc import Iterator

from benchmarks.files import replay_usage, write_lines
from benchmarks.measure import Result, compared, in_turn
from benchmarks.service import HORIZON_SECONDS, ROUND, Fed
from benchmarks.stand import Bench
from benchmarks.traffic import Traffic


def since_release(bench: Bench) -> Iterator[Result]:
    size, released = bench.scaled(ROUND // 2), bench.released()
    new, old = (
        Fed(bench, Traffic(), size, label_horizon=HORIZON_SECONDS, env=env).warm(size)
        for env in (None, released)
    )
    costs = in_turn(new.round, old.round, rounds=bench.rounds)
    yield compared("The service, per message", costs[0], "0.1.0", costs[1], "")
    rows = 2 * size
    log = write_lines(bench.folder(), rows)
    costs = in_turn(
        lambda: replay_usage(log)[0] / rows,
        lambda: replay_usage(log, released)[0] / rows,
        rounds=bench.rounds,
    )
    yield compared("`replay`, per row", costs[0], "0.1.0", costs[1], "1×")
