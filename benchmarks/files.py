"""Reading files."""

import subprocess
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measure import Result, compared, mebibytes
from benchmarks.stand import Bench
from benchmarks.traffic import Traffic
from tests.support.processes import COMMAND

# A child's peak memory starts from its parent's, so a small process starts `replay`.
_USAGE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024)
"""


def parquet(bench: Bench) -> Iterator[Result]:
    def usage(rows: int) -> tuple[float, float]:
        path = bench.folder() / "log.parquet"
        _write(path, rows)
        printed = subprocess.check_output(
            [sys.executable, "-c", _USAGE, *COMMAND, "replay", path, "--json"]
        )
        seconds, memory = map(float, printed.split())
        return seconds / rows, memory

    rows = bench.scaled(10_000_000)
    (long, its_memory), (short, memory) = usage(rows), usage(rows // 10)
    yield compared(
        f"`replay` of {rows:,} rows of Parquet, per row", long, f"{rows // 10:,}", short, "Linear"
    )
    yield Result(
        "… peak memory",
        mebibytes(its_memory),
        mebibytes(memory),
        f"{its_memory / memory:.2f}×",
        "Flat",
    )


def _write(path: Path, count: int) -> None:
    """In row groups as large as pandas writes, so that holding one would show."""
    events = Traffic(labelled=0).events(range(count))
    rows = ({"id": each["id"], "probs": each["probs"], "label": "A"} for _, each in events)
    chunks = iter(lambda: list(islice(rows, 10_000)), [])
    pq.write_table(pa.concat_tables(map(pa.Table.from_pylist, chunks)), path)
