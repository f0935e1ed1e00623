"""Keeps tokens out of kafka-python's debug log, which a program that embeds the client may turn on."""

import logging

_LOGGERS = ("kafka.protocol.parser", "kafka.net.connection")


def hide_tokens() -> None:
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_holds_no_token)


def _holds_no_token(record: logging.LogRecord) -> bool:
    return record.levelno > logging.DEBUG or "auth=Bearer " not in record.getMessage()
