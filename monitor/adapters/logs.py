"""Sets up logging, and limits how often a lasting problem is logged."""

import logging
import time


class ProblemLog:
    """Logs one lasting problem: when it starts, once a minute, and when it ends."""

    _REPEAT_SECONDS = 60

    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._logged_at = 0.0
        self.current: str | None = None

    def report(self, message: str) -> None:
        if self.current is None or time.monotonic() - self._logged_at > self._REPEAT_SECONDS:
            self._log.warning("%s", message)
            self._logged_at = time.monotonic()
        self.current = message

    def clear(self, message: str) -> None:
        if self.current is not None:
            self._log.info("%s", message)
            self.current = None


def log_to_stderr() -> None:
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(
        level=logging.INFO,
        format="%(asctime)s %(levelname)s %(message)s",
        datefmt="%Y-%m-%dT%H:%M:%SZ",
    )
    # kafka-python logs each retry of each connection. We report the outcome, once.
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    # Or it says a line at each login to MSK.
    logging.getLogger("botocore").setLevel(logging.WARNING)
