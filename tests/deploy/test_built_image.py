"""The Dockerfile, built and run by buildah. Debian's Python 3.11 stands in for its base image."""

import json
import os
import shutil
import ssl
import subprocess
from pathlib import Path

import pytest

from tests.deploy.shipped import ROOT, output, outside, running
from tests.support.processes import eventually, free_port, get_json

pytestmark = [
    pytest.mark.deploy,
    pytest.mark.timeout(1800),
    pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap needs root"),
]

BASE = (ROOT / "Dockerfile").read_text().split()[1]
CHROOT = ["--isolation", "chroot"]


class Buildah:
    """With a store of its own, so that the stand-in never shadows a real base image."""

    def __init__(self, folder):
        store = ["--root", folder / "images", "--runroot", folder / "run"]
        self.command = ["buildah", *store, "--storage-driver", "vfs"]

    def __call__(self, *arguments):
        return output(*self.command, *arguments, env=outside()).strip()


def bootstrap(root):
    packages = "--include=python3-venv,python-is-python3,ca-certificates"
    output("debootstrap", "--variant=minbase", packages, BASE.rpartition("-")[2], root)


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    folder = tmp_path_factory.mktemp("buildah")
    buildah = Buildah(folder)
    base = buildah("from", "scratch")
    root = Path(buildah("mount", base))
    bootstrap(root)
    shutil.rmtree(root / "var/cache/apt/archives")
    # So that pip trusts what this machine trusts, such as a company's mirror.
    shutil.copy(ssl.get_default_verify_paths().cafile, root / "etc/pip.crt")
    (root / "etc/pip.conf").write_text("[global]\ncert = /etc/pip.crt\n")
    buildah("config", "--env", "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", base)
    buildah("commit", "--rm", base, BASE)
    yield buildah
    shutil.rmtree(folder)


@pytest.mark.parametrize(("extras", "command"), [("", None), ("cluster", "cluster")])
def test_the_image_counts_as_its_own_user_and_passes_its_health_check(
    buildah, rig, extras, command
):
    name = f"conformal-monitor{extras}"
    options = ["--pull-never", "--format", "docker", "--build-arg", f"EXTRAS={extras}"]
    buildah("bud", *CHROOT, *options, "--tag", name, ROOT)
    image = json.loads(buildah("inspect", "--type", "image", name))["Docker"]["config"]
    container, port = buildah("from", "--pull-never", name), free_port()
    root = Path(buildah("mount", container))
    config = root / image["Cmd"][-1].lstrip("/")
    config.parent.mkdir()
    config.write_text(json.dumps(rig.create().config()))
    local = ["--env", "CONFORMAL_HTTP__HOST=127.0.0.1", "--env", f"CONFORMAL_HTTP__PORT={port}"]
    inside = [*buildah.command, "run", *CHROOT, *local, container, "--"]

    def healthy():
        check = [*inside, *image["Healthcheck"]["Test"][1:]]
        return subprocess.run(check, capture_output=True, env=outside()).returncode == 0

    def totals():
        stream = get_json(f"http://127.0.0.1:{port}/v1/status")["streams"][0]
        return stream["labels"], stream["misses"]

    served = {"probs": {"A": 0.8, "B": 0.2}, "served": {"threshold": 0.5}}
    rig.send(rig.predictions, [{"id": number, **served} for number in range(100)])
    rig.send(rig.labels, [{"id": n, "label": "A" if n % 10 else "B"} for n in range(100)])
    assert not healthy()
    arguments = [command or image["Cmd"][0], *image["Cmd"][1:]]
    with running(*inside, *image["Entrypoint"], *arguments, env=outside()):
        eventually(lambda: totals() == (100, 10), 180)
        assert healthy()
    eventually(lambda: not healthy())
    state = root / "var/lib/conformal/state"
    assert {path.stat().st_uid for path in state.rglob("*")} == {10001}
    assert os.access(root / "opt/conformal/bin/keep-running", os.X_OK)
