"""A reverse proxy on loopback that serves a monitor under a sub-path, as an ingress would."""

import threading
import urllib.request
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_PREFIX = "/tools/monitor"
_PASSED_ON = ("content-type", "content-security-policy", "cache-control")


@contextmanager
def under_a_sub_path(url):
    """Yields the address, with no slash at its end. It answers 502 while the monitor is away."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(ConnectionError):  # The browser has gone elsewhere.
                if self.path.startswith(_PREFIX):
                    self._forward(self.path.removeprefix(_PREFIX) or "/")
                else:
                    self.send_error(404)

        def _forward(self, path):
            try:
                with urllib.request.urlopen(url + path, timeout=20) as reply:
                    body = reply.read()
            except OSError:
                self.send_error(502)
                return
            self.send_response(200)
            for name in filter(reply.headers.get, _PASSED_ON):
                self.send_header(name, reply.headers[name])
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{_PREFIX}"
        finally:
            server.shutdown()
