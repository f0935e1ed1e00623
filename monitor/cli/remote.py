"""The commands that talk to a running monitor."""

from pathlib import Path
from typing import Annotated

from typer import Option

from monitor import terminal
from monitor.errors import ConfigError
from monitor.remote import ask
from monitor.wire import dumps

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
) -> None:
    """Show how a running monitor stands."""
    reply = ask(address_of(url, config), "/v1/status")
    if as_json:
        print(dumps(reply).decode())
    else:
        terminal.print_status(reply, terminal.console())


def address_of(url: str | None, config: Path | None) -> str:
    if url is not None:
        if not url.startswith(("http://", "https://")):
            raise ConfigError("--url must begin with http:// or https://")
        return url.rstrip("/")
    from monitor.config import HttpConfig
    from monitor.config_file import load_config

    http = HttpConfig() if config is None else load_config(config).http
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(http.host, http.host)
    return f"http://{f'[{host}]' if ':' in host else host}:{http.port}"
