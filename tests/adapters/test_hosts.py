"""A server on loopback answers only to its own names."""

from contextlib import closing, contextmanager
from http.client import HTTPConnection

from starlette.applications import Starlette

from monitor.adapters.config_file import load_relay_config
from monitor.adapters.http.heartbeat import Heartbeat
from monitor.adapters.http.latest import LatestThresholds
from monitor.adapters.http.routes import serving_routes
from monitor.adapters.http.server import serving
from monitor.config import HttpConfig


@contextmanager
def server(**http):
    latest = LatestThresholds()
    app = Starlette(routes=serving_routes(latest, Heartbeat(), list))
    with serving(app, HttpConfig(port=0, **http), latest) as address:

        def status(host, route="/metrics"):
            with closing(HTTPConnection(address.removeprefix("http://"), timeout=30)) as connection:
                connection.request("GET", route, headers={"host": host})
                return connection.getresponse().status

        yield status


def test_only_localhost_and_addresses_are_answered_but_a_probe_always_is():
    ours = ["localhost", "LOCALHOST.:9464", "127.0.0.1:9464", "[::1]:9464", "[::1]", "10.1.2.3:80"]
    others = ["page.example", "page.example:9464", "localhost.example", "127.0.0.1.example", ""]
    with server() as status:
        assert [status(host) for host in ours] == [200] * len(ours)
        assert [status(host) for host in others] == [403] * len(others)
        assert status("page.example", "/v1/thresholds") == 403
        assert status("probe.example", "/healthz") == 200


def test_a_proxys_name_is_answered_once_it_is_listed(monkeypatch):
    monkeypatch.setenv("CONFORMAL_HTTP__ALLOWED_HOSTS", "Monitor.example,other.example:443")
    with server(allowed_hosts=load_relay_config(None, {}).http.allowed_hosts) as status:
        hosts = ["monitor.example:8443", "other.example", "localhost", "page.example"]
        assert [status(host) for host in hosts] == [200, 200, 200, 403]


def test_a_star_turns_the_check_off():
    with server(allowed_hosts=["*"]) as status:
        assert status("page.example") == 200
