"""A real Prometheus on loopback."""

import json
import subprocess
from contextlib import contextmanager
from urllib.parse import urlencode

from tests.support.processes import eventually, free_port, get, get_json


class Prometheus:
    def __init__(self, url):
        self.url = url

    def query(self, expression):
        return get_json(f"{self.url}/api/v1/query?{urlencode({'query': expression})}")["data"][
            "result"
        ]

    def value(self, expression):
        return float(self.query(expression)[0]["value"][1])


@contextmanager
def prometheus(folder, urls, **config):
    targets = [url.removeprefix("http://") for url in urls]
    scrape = {"job_name": "conformal-monitor", "static_configs": [{"targets": targets}]}
    intervals = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    (folder / "prometheus.yml").write_text(
        json.dumps({"global": intervals, "scrape_configs": [scrape], **config})
    )
    address = f"127.0.0.1:{free_port()}"
    command = [
        "prometheus",
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=tsdb",
        f"--web.listen-address={address}",
    ]
    with (
        (folder / "prometheus.log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, stderr=log) as process,
    ):
        try:
            eventually(lambda: get(f"http://{address}/-/ready"))
            yield Prometheus(f"http://{address}")
        finally:
            process.kill()
