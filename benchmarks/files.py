"""Reading files."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measure import Result, compared, mebibytes
from benchmarks.stand import Bench
from benchmarks.traffic import Traffic, encode
from monitor.formats.wire import Fields
from tests.support.processes import COMMAND

# A child's peak memory starts from its parent's, so a small process starts `replay`.
_USAGE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024)
"""


def replay(bench: Bench) -> Iterator[Result]:
    return _growth(bench, "JSON lines", _write_lines)


def parquet(bench: Bench) -> Iterator[Result]:
    return _growth(bench, "Parquet", _write_parquet)


def _replay_usage(path: Path) -> tuple[float, float]:
    """CPU seconds, and peak bytes."""
    command = [sys.executable, "-c", _USAGE, *COMMAND, "replay", str(path), "--json"]
    seconds, memory = map(float, subprocess.check_output(command).split())
    return seconds, memory


def _write_lines(folder: Path, count: int) -> Path:
    path = folder / "log.jsonl"
    with path.open("wb") as log:
        log.writelines(encode(row) + b"\n" for row in _rows(count))
    return path


def _write_parquet(folder: Path, count: int) -> Path:
    """In row groups as large as pandas writes, so that holding one would show."""
    path, rows = folder / "log.parquet", _rows(count)
    chunks = iter(lambda: list(islice(rows, 10_000)), [])
    pq.write_table(pa.concat_tables(map(pa.Table.from_pylist, chunks)), path)
    return path


def _rows(count: int) -> Iterator[Fields]:
    events = Traffic(labelled=0).events(range(count))
    return ({"id": each["id"], "probs": each["probs"], "label": "A"} for _, each in events)


def _growth(bench: Bench, name: str, write: Callable[[Path, int], Path]) -> Iterator[Result]:
    folder, many = bench.folder(), bench.scaled(10_000_000)
    few = many // 10
    long, its_memory = _replay_usage(write(folder, many))
    short, memory = _replay_usage(write(folder, few))
    work = f"`replay` of {many:,} rows of {name}, per row"
    yield compared(work, long / many, f"{few:,}", short / few, "Linear")
    ratio = f"{its_memory / memory:.2f}×"
    yield Result("… peak memory", mebibytes(its_memory), mebibytes(memory), ratio, "Flat")
