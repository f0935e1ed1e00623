"""A real Alertmanager on loopback, with the shipped routes, and a webhook behind each receiver."""

import json
import subprocess
import threading
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from ruamel.yaml import YAML

from tests.support.processes import eventually, free_port, get, get_json

CONFIG = Path(__file__).parents[2] / "deploy" / "prometheus" / "alertmanager.yml"


class Alertmanager:
    def __init__(self, address, deliveries):
        self.address = address
        self._alerts_url = f"http://{address}/api/v2/alerts"
        self._deliveries = deliveries

    def post(self, *label_sets):
        body = json.dumps([{"labels": labels} for labels in label_sets]).encode()
        request = urllib.request.Request(
            self._alerts_url, body, {"Content-Type": "application/json"}
        )
        urllib.request.urlopen(request, timeout=20).close()

    def held(self, **labels):
        return _having(labels, get_json(self._alerts_url))

    def delivered(self, **labels):
        sent = [
            {**alert, "receiver": delivery["receiver"]}
            for delivery in list(self._deliveries)
            for alert in delivery["alerts"]
        ]
        return _having(labels, sent)


def _having(labels, alerts):
    return [alert for alert in alerts if labels.items() <= alert["labels"].items()]


@contextmanager
def _webhook(deliveries):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            deliveries.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", free_port()), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def alertmanager(folder):
    deliveries = []
    with _webhook(deliveries) as url:
        config = YAML(typ="safe").load(CONFIG)
        for receiver in config["receivers"]:
            receiver["webhook_configs"] = [{"url": url}]
        for route in (config["route"], *config["route"]["routes"]):
            route.update(group_wait="1s", group_interval="1s")
        (folder / "alertmanager.yml").write_text(json.dumps(config))
        address = f"127.0.0.1:{free_port()}"
        command = [
            "prometheus-alertmanager",
            "--config.file=alertmanager.yml",
            "--storage.path=alertmanager",
            "--cluster.listen-address=",
            f"--web.listen-address={address}",
        ]
        with (
            (folder / "alertmanager.log").open("wb") as log,
            subprocess.Popen(command, cwd=folder, stderr=log) as process,
        ):
            try:
                eventually(lambda: get(f"http://{address}/-/ready"))
                yield Alertmanager(address, deliveries)
            finally:
                process.kill()
