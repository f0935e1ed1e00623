"""An OAuth server on loopback, for the client credentials grant. Its tokens are unsigned JWTs."""

import base64
import json
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus

SECRET = "s3cret:with+odd/marks"


def encoded(part):
    return base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")


class TokenServer(ThreadingHTTPServer):
    """Takes any client id, and names it as the token's subject."""

    def __init__(self, life=600):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.life, self.secret = life, SECRET
        self.answer = None
        """A status and a body, to give in place of a token."""
        self.issued, self.forms = [], []
        self.url = f"http://127.0.0.1:{self.server_port}/token"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def login(self, name="monitor"):
        return {
            "security_protocol": "SASL_SSL",
            "sasl_mechanism": "OAUTHBEARER",
            "sasl_oauth_token_url": self.url,
            "sasl_oauth_client_id": name,
            "sasl_oauth_client_secret": SECRET,
        }

    def reply(self, authorization, form):
        basic = base64.b64decode(authorization.removeprefix("Basic ")).decode()
        name, secret = map(unquote_plus, basic.split(":"))
        self.forms.append(form)
        if secret != self.secret or form["grant_type"] != "client_credentials":
            return 401, json.dumps({"error": "invalid_client", "error_description": secret})
        now = time.time()
        claims = {"jti": uuid.uuid4().hex, "sub": name, "iat": now - 1, "exp": now + self.life}
        self.issued.append(f"{encoded({'alg': 'none'})}.{encoded(claims)}.")
        return 200, json.dumps({"access_token": self.issued[-1], "expires_in": self.life})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        status, body = self.server.answer or self.server.reply(self.headers["Authorization"], form)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
