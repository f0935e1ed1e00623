"""Gets the tokens for OAUTHBEARER: from an OAuth server, or from Amazon's signer for MSK."""

import base64
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from http.client import HTTPException
from importlib.util import find_spec
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode, urlsplit
from urllib.request import Request, urlopen

import msgspec
from kafka.net.sasl.oauth import AbstractTokenProvider

Settings = Mapping[str, Any]

_CREDENTIALS = ("sasl_oauth_token_url", "sasl_oauth_client_id", "sasl_oauth_client_secret")
TOKEN_KEYS = (*_CREDENTIALS, "sasl_oauth_scope", "sasl_oauth_extensions", "sasl_aws_region")
_ASK_SECONDS = 5
_REPLY_BYTES = 1 << 20
# RFC 6749's. Nothing else of a reply is shown, since a server may echo the secret.
_ERROR_CODES = re.compile(
    rb"invalid_(?:request|client|grant|scope)|unauthorized_client|unsupported_grant_type"
)


class TokenError(Exception):
    """No token can be had for now. The message holds no secret."""


class Token(NamedTuple):
    """A bearer token, and when it expires."""

    value: str
    expires_at: float


class _Reply(msgspec.Struct):
    """A token server's answer."""

    access_token: str
    expires_in: float = 300  # Servers may leave it out.


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Shares one token between connections, and renews it when half of its life is gone.

    It has no lock, which a fork could inherit while held. At worst two threads each get a token.
    """

    def __init__(self, fetch: Callable[[], Token], extensions: Mapping[str, str]) -> None:
        self._fetch = fetch
        self._extensions = dict(extensions)
        self._held = Token("", 0.0)
        self._renew_at = 0.0

    def current(self) -> Token:
        if (now := time.time()) >= self._renew_at:
            try:
                self._held = self._fetch()
                self._renew_at = (now + self._held.expires_at) / 2
            except TokenError:
                if time.time() >= self._held.expires_at:
                    raise
        return self._held

    def token(self) -> str:
        return self.current().value

    def extensions(self) -> dict[str, str]:
        return self._extensions


def tokens_for(read_settings: Callable[[], Settings]) -> Tokens | None:
    """The source of tokens that the settings describe, if any. Raises `ValueError`."""
    settings = read_settings()
    given = [key for key in TOKEN_KEYS if settings.get(key)]
    own = settings.get("sasl_oauth_token_provider")
    if settings.get("sasl_mechanism") != "OAUTHBEARER":
        if given:
            raise ValueError(f"`{given[0]}` needs `sasl_mechanism: OAUTHBEARER`")
        return None
    if own is not None:
        if given or not isinstance(own, AbstractTokenProvider):
            raise ValueError(
                "`sasl_oauth_token_provider` takes a Python object, in place of `sasl_oauth_token_url`"
            )
        return None
    if region := settings.get("sasl_aws_region"):
        if len(given) > 1:
            raise ValueError(f"`sasl_aws_region` and `{given[0]}` do not go together")
        if find_spec("aws_msk_iam_sasl_signer") is None:
            raise ValueError('MSK IAM needs the extra `msk`: pip install "conformal-monitor[msk]"')
        return Tokens(partial(_sign_for_msk, region), {})
    if not all(map(settings.get, _CREDENTIALS)):
        raise ValueError(
            "OAUTHBEARER needs `sasl_oauth_token_url`, `sasl_oauth_client_id` and "
            "`sasl_oauth_client_secret`; or `sasl_aws_region`, for MSK IAM"
        )
    url = urlsplit(settings["sasl_oauth_token_url"])
    if url.scheme not in ("http", "https") or not url.hostname or "@" in url.netloc:
        raise ValueError("`sasl_oauth_token_url` must be an http(s) address with no user name")
    return Tokens(partial(_ask_server, read_settings), settings.get("sasl_oauth_extensions") or {})


def _ask_server(read_settings: Callable[[], Settings]) -> Token:
    """The client credentials grant, RFC 6749 section 4.4.

    Authlib would replace only the building of the request, and it reads a reply of any size.
    """
    try:
        settings = read_settings()
    except ValueError as error:  # The secret's file is gone.
        raise TokenError(str(error)) from None
    url, *credentials = (settings[key] for key in _CREDENTIALS)
    form = {"grant_type": "client_credentials"}
    if scope := settings.get("sasl_oauth_scope"):
        form["scope"] = scope
    request = Request(url, urlencode(form).encode(), {"Accept": "application/json"})
    basic = base64.b64encode(":".join(map(quote_plus, credentials)).encode()).decode()
    request.add_unredirected_header("Authorization", f"Basic {basic}")
    server, asked_at = f"the token server at {urlsplit(url).netloc}", time.time()
    try:
        with urlopen(request, timeout=_ASK_SECONDS) as response:
            reply = msgspec.json.decode(response.read(_REPLY_BYTES), type=_Reply, strict=False)
    except HTTPError as error:
        code = None
        with error, suppress(OSError, HTTPException):
            code = _ERROR_CODES.search(error.read(_REPLY_BYTES))
        why = f" ({code[0].decode()})" if code else ""
        raise TokenError(f"{server} answered {error.code}{why}") from None
    except OSError as error:
        raise TokenError(f"cannot reach {server}: {getattr(error, 'reason', error)}") from None
    except (HTTPException, ValueError, msgspec.DecodeError):
        raise TokenError(f"{server} answered with no token") from None
    if not reply.access_token or not reply.expires_in > 0:
        raise TokenError(f"{server} answered with no token")
    return Token(reply.access_token, asked_at + reply.expires_in)


def _sign_for_msk(region: str) -> Token:
    from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token

    try:
        value, expires_ms = generate_auth_token(region)
    except AttributeError:  # How the signer fails when it finds none.
        raise TokenError("found no AWS credentials for MSK IAM") from None
    except Exception as error:
        raise TokenError(f"cannot sign for MSK IAM: {error}") from None
    return Token(value, expires_ms / 1000)
