"""The commands that talk to a running monitor."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from monitor.adapters.config_file import bearer_token, load_relay_config
from monitor.adapters.disk import read_secret
from monitor.adapters.http.request import ask
from monitor.config.values import duration_seconds
from monitor.formats.errors import ConfigError, Reason
from monitor.formats.events import read_time
from monitor.formats.summary import read_status
from monitor.formats.wire import dumps
from monitor.reporting import terminal

_LEAST_EPOCH_SECONDS = 10**9

Url = Annotated[
    str | None, Option(help="The monitor's address.", show_default="http://127.0.0.1:9464")
]
ItsConfig = Annotated[
    Path | None, Option("--config", "-c", help="Take the address from this config.")
]
TokenFile = Annotated[
    Path | None, Option(help="The bearer token; else the config's, or CONFORMAL_HTTP__TOKEN.")
]


def status(
    url: Url = None,
    config: ItsConfig = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    check: Annotated[bool, Option("--check", help="Exit 1 unless the verdict is `kept`.")] = False,
    token_file: TokenFile = None,
) -> None:
    """Show how a running monitor stands. What records say is shown only with the token."""
    try:
        token = _token(token_file, config)
    except ConfigError:  # One who may read the config, but not its token, still gets the figures.
        if token_file is not None:
            raise
        token = None
    reply = ask(address_of(url, config), "/v1/status", token=token)
    if as_json:
        print(dumps(reply).decode())
    else:
        terminal.print_status(read_status(reply), terminal.console())
    if check and reply.get("verdict") != "kept":
        raise Exit(1)


Model = Annotated[str, Argument(help="The model's name.")]
Group = Annotated[str, Option(help="One group, or * for all.")]
Segment = Annotated[str | None, Option(help="One value of a segment, as NAME=VALUE.")]
Class = Annotated[str | None, Option("--class", help="One class, under `by_class`.")]
Version = Annotated[str | None, Option(help="One version.", show_default="all")]


def pin(
    model: Model,
    threshold: Annotated[float, Argument(help="The threshold to hold; Infinity is the safest.")],
    reason: Annotated[str, Option(help="Why, for whoever finds it.")],
    lasting: Annotated[
        str | None, Option("--for", help="Such as 2h.", show_default="until unpinned")
    ] = None,
    group: Group = "*",
    model_version: Version = None,
    url: Url = None,
    config: ItsConfig = None,
    token_file: TokenFile = None,
    segment: Segment = None,
    true_class: Class = None,
) -> None:
    """Hold a threshold in place."""
    try:
        seconds = lasting and duration_seconds(lasting)
    except ValueError as error:
        raise ConfigError(f"--for: {error}") from None
    body = {
        "model": model,
        "group": group,
        "model_version": model_version,
        "threshold": threshold,
        "reason": reason,
        "seconds": seconds,
        **_part(segment, true_class),
    }
    ask(address_of(url, config), "/v1/pin", body, _token(token_file, config))
    print(f"pinned at {threshold:g}, {f'for {lasting}' if lasting else 'until unpinned'}")


def unpin(
    model: Model,
    group: Group = "*",
    model_version: Version = None,
    url: Url = None,
    config: ItsConfig = None,
    token_file: TokenFile = None,
    segment: Segment = None,
    true_class: Class = None,
) -> None:
    """Let a pinned threshold move again."""
    body = {
        "model": model,
        "group": group,
        "model_version": model_version,
        **_part(segment, true_class),
    }
    ask(address_of(url, config), "/v1/unpin", body, _token(token_file, config))
    print("unpinned")


def forget(
    model: Model,
    since: Annotated[
        str, Option(help="A time such as 2026-12-25T10:00:00Z, or how long ago, such as 6h.")
    ],
    reason: Annotated[str, Option(help="Why, for whoever finds it.")],
    model_version: Version = None,
    url: Url = None,
    config: ItsConfig = None,
    token_file: TokenFile = None,
) -> None:
    """Take the labels learnt since some time out of windows, controllers and alarms."""
    body = {
        "model": model,
        "model_version": model_version,
        "since": _moment(since),
        "reason": reason,
    }
    reply = ask(address_of(url, config), "/v1/forget", body, _token(token_file, config))
    print(f"forgot the labels learnt since {reply['since']}; `status` shows what is served now")


def _part(segment: str | None, true_class: str | None) -> dict[str, str]:
    named = {} if true_class is None else {"class": true_class}
    if segment is not None:
        named["segment"], _, named["value"] = segment.partition("=")
        if not named["value"]:
            raise ConfigError(f"--segment: write NAME=VALUE, such as language=de, not {segment!r}")
    return named


def _moment(given: str) -> float:
    if given.strip().isdigit() and int(given) < _LEAST_EPOCH_SECONDS:
        raise ConfigError(f"--since: {given} needs a unit, such as {given}m or {given}h")
    with suppress(ValueError):
        return read_time(given, Reason.INVALID_JSON)
    try:
        return time.time() - duration_seconds(given)
    except ValueError:
        raise ConfigError(
            f"--since: write a time such as 2026-12-25T10:00:00Z, or a duration such as 6h, not {given!r}"
        ) from None


def _token(token_file: Path | None, config: Path | None) -> str | None:
    """Read the bearer token. It is never an argument, which other users of the machine could see."""
    token = (
        read_secret(token_file) if token_file else bearer_token(load_relay_config(config, {}).http)
    )
    if token is not None and not (token.isascii() and token.isprintable()):
        raise ConfigError("the bearer token must be one line of ASCII")
    return token


def address_of(url: str | None, config: Path | None) -> str:
    if url is not None:
        if not url.startswith(("http://", "https://")):
            raise ConfigError("--url must begin with http:// or https://")
        return url.rstrip("/")
    http = load_relay_config(config, {}).http
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(http.host, http.host)
    return f"http://{f'[{host}]' if ':' in host else host}:{http.port}"
