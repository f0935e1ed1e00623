"""The commands that run until they are stopped."""

import logging
import signal
import threading
from pathlib import Path
from typing import Annotated

from typer import Option

from monitor.config import Config
from monitor.logs import log_to_stderr

ConfigFile = Annotated[Path, Option("--config", "-c", help="The YAML config.", show_default=False)]


def run(config: ConfigFile) -> None:
    """Run the monitor: Kafka in, metrics and thresholds out."""
    from monitor.service.run import run as run_service

    run_service(service_config(config), stop_on_signals())


def demo(
    seconds: Annotated[float | None, Option(min=1, help="Stop after this long.")] = None,
    bootstrap_servers: Annotated[
        str | None, Option(help="Use this Kafka, not the embedded broker.")
    ] = None,
) -> None:
    """Watch a model degrade, with an adaptive threshold beside a frozen one."""
    from monitor.demo.run import run_demo

    run_demo(seconds, bootstrap_servers, stop_on_signals())


def service_config(path: Path) -> Config:
    from monitor.config_file import load_config

    log_to_stderr()
    config = load_config(path)
    config.refuse_blind_start()
    for warning in config.warnings():
        logging.warning("%s", warning)
    return config


def stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # Setting an event takes a lock, which the interrupted thread may be holding.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop
