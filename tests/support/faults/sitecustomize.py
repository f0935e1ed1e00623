"""Python imports this at start, in a monitor whose environment is `with_faults()`."""

import os
import sys
import time
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

from monitor.core.ingest.ingest import Ingest
from monitor.reporting import health

FOLDER = Path(sys.argv[-1]).parent  # The last argument is the config file.
take_records = Ingest.take_records


def take_records_late(ingest, records, *rest):
    for _ in records:  # A batch may be long, and must not outlast the fault.
        if (FOLDER / "slow").exists():
            time.sleep(0.2)
    while records and (FOLDER / "stuck").exists():
        time.sleep(0.05)
    take_records(ingest, records, *rest)


def clock():
    return time.time() + 86400 * (FOLDER / "tomorrow").exists()


Ingest.take_records = take_records_late
health.STUCK_AFTER_SECONDS = health.BEHIND_AFTER_SECONDS = float(os.environ["FAULTS_PATIENCE"])
for name in ["cluster.run"] if "cluster" in sys.argv else ["service.run", "service.from_kafka"]:
    runner = import_module(f"monitor.runners.{name}")
    runner.time = SimpleNamespace(time=clock, monotonic=time.monotonic, sleep=time.sleep)
