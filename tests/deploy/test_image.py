"""The Dockerfile and the Compose stack, as far as they can be checked with no Docker engine."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from monitor.adapters.config_file import load_config
from tests.deploy.shipped import COMPOSE, KUBERNETES, ROOT, documents, output, outside, running
from tests.support.processes import eventually, free_port, get_json

INSTRUCTIONS = re.findall(
    r"^([A-Z]+) (.*)", (ROOT / "Dockerfile").read_text().replace("\\\n", ""), re.MULTILINE
)


def given(instruction):
    return [rest for name, rest in INSTRUCTIONS if name == instruction]


class Image:
    """Follows the Dockerfile with a folder in place of `/`. Making the user is left out."""

    def __init__(self, root):
        self.root = root
        source = Path(self.moved(given("WORKDIR")[0]))
        source.mkdir(parents=True)
        admitted = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
        building = outside() | {"PATH": f"{Path(sys.executable).parent}:{outside()['PATH']}"}
        for name, rest in INSTRUCTIONS:
            if name == "COPY" and not rest.startswith("--from"):
                *paths, target = rest.split()
                for path in paths:
                    assert path.rstrip("/") in admitted
                    copy = shutil.copytree if (ROOT / path).is_dir() else shutil.copy
                    copy(ROOT / path, source / self.moved(target))
            elif name == "RUN" and not rest.startswith("useradd"):
                output("sh", "-c", self.moved(rest), cwd=source, env=building)
        shutil.rmtree(source)  # The last stage does not have it.
        settings = self.moved(" ".join(given("ENV"))).replace("$PATH", "/usr/bin:/bin")
        self._environment = dict(setting.split("=") for setting in settings.split())

    def moved(self, text):
        return re.sub(r"/(opt|etc|run|usr/src|var/lib)/conformal", rf"{self.root}\g<0>", text)

    def options(self, port, servers):
        local = {
            "CONFORMAL_HTTP__HOST": "127.0.0.1",
            "CONFORMAL_HTTP__PORT": str(port),
            "CONFORMAL_KAFKA__BOOTSTRAP_SERVERS": servers,
        }
        return {"cwd": self.root, "env": self._environment | local}


def test_hadolint_finds_nothing():
    output(Path(sys.executable).with_name("hadolint"), ROOT / "Dockerfile")


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("deploy/**/monitor.yaml")), ids=lambda path: path.parent.name
)
def test_every_shipped_config_is_fit_to_start(path):
    config = load_config(path)
    config.refuse_blind_start()


@pytest.mark.deploy
def test_compose_accepts_the_stack_with_its_ports_on_loopback_and_its_files_in_place():
    stack = json.loads(output("docker-compose", "config", "--format", "json", cwd=COMPOSE))
    services = stack["services"].values()
    assert {port.get("host_ip") for each in services for port in each.get("ports", [])} == {
        "127.0.0.1"
    }
    mounts = [mount for each in services for mount in each.get("volumes", [])]
    files = [Path(mount["source"]) for mount in mounts if mount["type"] == "bind"]
    assert files
    assert [file for file in files if not file.exists()] == []


@pytest.mark.deploy
def test_the_images_own_commands_run_the_monitor_the_traffic_and_a_relay(kafka, tmp_path):
    image = Image(tmp_path)
    entry, default = (json.loads(image.moved(given(name)[0])) for name in ("ENTRYPOINT", "CMD"))
    check = json.loads(given("HEALTHCHECK")[0].partition("CMD")[2])
    config = Path(default[-1])
    config.parent.mkdir(parents=True)
    shutil.copy(COMPOSE / "monitor.yaml", config)

    port, relay_port = free_port(), free_port()
    url = f"http://127.0.0.1:{port}"
    as_monitor, as_relay = (image.options(each, kafka.servers) for each in (port, relay_port))
    (stack,) = documents(COMPOSE / "compose.yaml")
    local = {"kafka:9092": kafka.servers, "http://monitor:9464": url, "9464": relay_port}
    traffic = [local.get(word, word) for word in stack["services"]["traffic"]["command"]]
    (inference,) = documents(KUBERNETES / "relays" / "inference.yaml")
    (sidecar,) = inference["spec"]["template"]["spec"]["initContainers"]
    relay = [local.get(word, image.moved(word)) for word in sidecar["command"] + sidecar["args"]]

    def healthy(options):
        return subprocess.run(check, capture_output=True, **options).returncode == 0

    def labelled():
        return {each["model"] for each in get_json(f"{url}/v1/status")["streams"] if each["labels"]}

    assert not healthy(as_monitor)
    with ExitStack() as started:
        monitor = started.enter_context(running(*entry, *default, **as_monitor))
        eventually(lambda: healthy(as_monitor))  # Before the topics exist, as Compose needs.
        started.enter_context(running(*entry, *traffic, **as_monitor))
        started.enter_context(running(*relay, **as_relay))
        eventually(lambda: labelled() == {"adaptive", "frozen", "judged", "rollout"})
        eventually(lambda: healthy(as_relay))
        eventually(lambda: "adaptive" in Path(relay[-1]).read_text())
    assert monitor.returncode == 0
    assert any(Path(as_monitor["env"]["CONFORMAL_STATE_DIR"]).iterdir())
