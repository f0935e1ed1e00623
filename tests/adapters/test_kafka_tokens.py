"""Tokens for OAUTHBEARER, and their settings. tests/deploy has the logins to a broker."""

import pytest

from monitor.adapters.kafka import tokens
from monitor.adapters.kafka.connect import BrokerError, Connection
from monitor.formats.errors import ConfigError
from tests.support.processes import free_port
from tests.support.token_server import SECRET, TokenServer

NOWHERE = f"127.0.0.1:{free_port()}"
MSK = {"security_protocol": "SASL_SSL", "sasl_mechanism": "OAUTHBEARER", "sasl_aws_region": "x"}


@pytest.fixture
def server():
    with TokenServer(life=100) as made:
        yield made


def test_a_token_is_renewed_at_half_its_life_and_used_to_its_end_in_an_outage(server, monkeypatch):
    def token_at(second):
        monkeypatch.setattr(tokens, "time", type("Clock", (), {"time": lambda: second}))
        return source.token()

    source = Connection(NOWHERE, server.login() | {"sasl_oauth_scope": "a b"}).tokens
    assert [token_at(second) for second in (0, 49, 51)] == [server.issued[n] for n in (0, 0, 1)]
    assert server.forms[0] == {"grant_type": "client_credentials", "scope": "a b"}
    server.answer = 503, ""
    assert token_at(150) == server.issued[1]
    with pytest.raises(tokens.TokenError, match="answered 503"):
        token_at(152)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (
            (400, f'{{"error": "invalid_scope", "sent": "{SECRET}"}}'),
            "answered 400 (invalid_scope)",
        ),
        ((200, f"<html>{SECRET}"), "answered with no token"),
        ((200, '{"access_token": ""}'), "answered with no token"),
        ((200, '{"access_token": "t", "expires_in": 0}'), "answered with no token"),
    ],
)
def test_a_bad_answer_is_named_but_not_quoted(server, answer, cause):
    server.answer = answer
    with pytest.raises(BrokerError) as raised:
        Connection(NOWHERE, server.login()).admin()
    assert str(raised.value) == f"the token server at 127.0.0.1:{server.server_port} {cause}"


def test_an_answer_of_over_a_mebibyte_is_not_read(server):
    server.answer = 200, '{"access_token": "%s"}' % ("t" * 2**20)
    with pytest.raises(tokens.TokenError, match="answered with no token"):
        Connection(NOWHERE, server.login()).tokens.token()


def test_a_life_given_as_text_is_read(server):
    server.answer = 200, '{"access_token": "t", "expires_in": "3599"}'
    assert Connection(NOWHERE, server.login()).tokens.token() == "t"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sasl_oauth_client_secret": None}, "OAUTHBEARER needs"),
        ({"sasl_oauth_token_url": "login.example.com"}, "http.s. address"),
        (
            {"sasl_mechanism": None, "security_protocol": "SSL"},
            "needs `sasl_mechanism: OAUTHBEARER`",
        ),
        ({"sasl_aws_region": "us-east-1"}, "do not go together"),
        ({"sasl_oauth_extensions": "a=b"}, "must map names"),
        ({"sasl_oauth_token_provider": "my.Provider"}, "takes a Python object"),
    ],
)
def test_a_wrong_setting_is_refused(server, changes, cause):
    with pytest.raises(ConfigError, match=cause):
        Connection(NOWHERE, server.login() | changes)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(tokens, "find_spec", lambda _: None)
    with pytest.raises(ConfigError, match=r'pip install "conformal-monitor\[msk\]"'):
        Connection(NOWHERE, MSK)
