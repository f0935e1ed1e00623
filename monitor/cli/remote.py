"""The commands that talk to a running monitor."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from monitor.adapters.config_file import bearer_token, load_relay_config
from monitor.adapters.disk import read_secret
from monitor.adapters.http.request import ask
from monitor.config.values import duration_seconds
from monitor.formats.errors import ConfigError
from monitor.formats.wire import dumps
from monitor.reporting import terminal

Url = Annotated[
    str | None, Option(help="The monitor's address.", show_default="http://127.0.0.1:9464")
]
ItsConfig = Annotated[
    Path | None, Option("--config", "-c", help="Take the address from this config.")
]


def status(
    url: Url = None,
    config: ItsConfig = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    check: Annotated[bool, Option("--check", help="Exit 1 unless the verdict is `kept`.")] = False,
) -> None:
    """Show how a running monitor stands."""
    reply = ask(address_of(url, config), "/v1/status")
    if as_json:
        print(dumps(reply).decode())
    else:
        terminal.print_status(reply, terminal.console())
    if check and reply.get("verdict") != "kept":
        raise Exit(1)


Model = Annotated[str, Argument(help="The model's name.")]
Group = Annotated[str, Option(help="One group, or * for all.")]
Version = Annotated[str | None, Option(help="One version.", show_default="all")]
TokenFile = Annotated[
    Path | None, Option(help="The bearer token; else the config's, or CONFORMAL_HTTP__TOKEN.")
]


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
) -> None:
    """Let a pinned threshold move again."""
    body = {"model": model, "group": group, "model_version": model_version}
    ask(address_of(url, config), "/v1/unpin", body, _token(token_file, config))
    print("unpinned")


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
