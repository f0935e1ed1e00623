import json
import os
import secrets
import signal
import subprocess
from functools import partial
from pathlib import Path

import pytest

from tests.deploy.shipped import KUBERNETES, documents, output, running
from tests.support.processes import cli, eventually, free_port

BASES = ["sidecar", "relays"]


def workloads(manifests):
    return [each for each in manifests if each.get("kind") in ("Deployment", "StatefulSet")]


def written(base):
    files = sorted((KUBERNETES / base).glob("*.yaml"))
    return workloads(each for file in files for each in documents(file))


def built(folder):
    return output("kustomize", "build", KUBERNETES / folder)


def ours(workload):
    pod = workload["spec"]["template"]["spec"]
    containers = pod.get("initContainers", []) + pod["containers"]
    return [each for each in containers if each["image"].startswith("conformal-monitor")]


@pytest.mark.parametrize("base", BASES)
def test_a_sidecar_can_neither_hold_back_inference_nor_take_it_out_of_service(base):
    (inference,) = (each for each in written(base) if each["metadata"]["name"] == "inference")
    pod = inference["spec"]["template"]["spec"]
    (sidecar,) = ours(inference)
    assert pod["initContainers"] == [sidecar]
    assert sidecar["restartPolicy"] == "Always"
    # A pod is unready while a sidecar is down, so a liveness probe is as harmful as the others.
    assert not sidecar.keys() & {"startupProbe", "readinessProbe", "livenessProbe", "lifecycle"}
    assert sidecar["command"][0] == "keep-running"
    assert "ephemeral-storage" not in sidecar["resources"]["limits"]
    assert not any("sizeLimit" in volume.get("emptyDir", {}) for volume in pod["volumes"])
    # A pod does not start while something that it requires is missing.
    references = [each for source in sidecar["envFrom"] for each in source.values()]
    references += [v[kind] for v in pod["volumes"] for kind in ("configMap", "secret") if kind in v]
    assert all(each.get("optional") for each in references)


@pytest.mark.parametrize("base", BASES)
def test_no_rollout_runs_two_monitors(base):
    (monitor,) = (each for each in written(base) if ours(each)[0]["args"][0] == "run")
    assert (monitor["kind"], monitor["spec"]["replicas"]) == ("StatefulSet", 1)


@pytest.mark.slow
def test_keep_running_outlives_a_crash_restarts_on_request_and_passes_on_a_stop(tmp_path):
    script = """
        [ -e crashed ] || { : > crashed; exit 1; }
        trap ': > stopped; exit' TERM
        echo $$ >> started
        while true; do sleep 0.1; done
    """

    def started():
        return (tmp_path / "started").read_text().split()

    # A shell cannot trap a signal that was ignored when it started, as SIGHUP is under `nohup`.
    heed_sighup = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    command = KUBERNETES / "keep-running", "sh", "-c", script
    with running(*command, cwd=tmp_path, preexec_fn=heed_sighup) as keeper:
        (first,) = eventually(started)
        keeper.send_signal(signal.SIGHUP)
        eventually(lambda: len(started()) == 2)
        with pytest.raises(ProcessLookupError):
            os.kill(int(first), 0)
        assert not (tmp_path / "stopped").exists()
    assert keeper.returncode == 0
    assert (tmp_path / "stopped").exists()


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token, key = free_port(), secrets.token_hex(), folder / "accounts.key"
    (folder / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
    output("openssl", "genrsa", "-out", key, 2048)
    etcd = [
        "etcd",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={peers}",
    ]
    server = [
        "kube-apiserver",
        f"--etcd-servers={clients}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        "--endpoint-reconciler-type=none",
        f"--cert-dir={folder}",
        "--token-auth-file=tokens.csv",
        "--service-cluster-ip-range=10.0.0.0/24",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        f"--service-account-issuer=https://127.0.0.1:{port}",
    ]
    command = [
        "kubectl",
        f"--kubeconfig={os.devnull}",  # Never the developer's own cluster.
        f"--cache-dir={folder / 'cache'}",
        f"--server=https://127.0.0.1:{port}",
        f"--certificate-authority={folder / 'apiserver.crt'}",
        f"--token={token}",
    ]
    ready = [*command, "get", "--raw=/readyz"]
    with running(*etcd, cwd=folder), running(*server, cwd=folder):
        eventually(lambda: subprocess.run(ready, capture_output=True).returncode == 0)
        yield partial(output, *command)


def apply(kubectl, namespace, manifests, *options):
    strictly = ["--validate=strict", "--warnings-as-errors"]
    return kubectl("apply", "-n", namespace, *strictly, *options, "-f", "-", input=manifests)


@pytest.mark.deploy
@pytest.mark.parametrize("folder", [*BASES, "cluster", "decide"])
def test_an_api_server_accepts_the_manifests(kubectl, folder):
    kubectl("create", "namespace", folder)
    manifests = built(folder)
    assert "statefulset.apps/" in apply(kubectl, folder, manifests, "--dry-run=server")
    broken = manifests.replace("- emptyDir: {}\n        name: thresholds", "- name: other")
    with pytest.raises(AssertionError, match='Not found: "thresholds"'):
        apply(kubectl, folder, broken, "--dry-run=server")


@pytest.mark.deploy
def test_moving_to_the_cluster_changes_no_fixed_field_and_restarts_no_inference_pod(kubectl):
    kubectl("create", "namespace", "moving")
    apply(kubectl, "moving", built("relays"))
    assert "conformal-monitor configured" in apply(kubectl, "moving", built("cluster"))
    generation = "-o=jsonpath={.metadata.generation}"
    assert kubectl("get", "-n", "moving", "deployment/inference", generation) == "1"


@pytest.mark.deploy
@pytest.mark.parametrize("folder", [*BASES, "cluster", "decide"])
def test_the_manifests_name_real_commands_and_options(folder):
    containers = [each for load in workloads(documents(built(folder))) for each in ours(load)]
    assert containers
    for container in containers:
        cli(*container["args"], "--help")  # An unknown option is refused even so.


@pytest.mark.deploy
def test_argos_own_schema_accepts_the_analysis_template(kubectl):
    module = output("go", "mod", "download", "-json", "github.com/argoproj/argo-rollouts@v1.8.3")
    schema = Path(json.loads(module)["Dir"]) / "manifests/crds/analysis-template-crd.yaml"
    kubectl("create", "-f", schema)
    eventually(lambda: "analysistemplates" in kubectl("api-resources", "--api-group=argoproj.io"))
    template = (KUBERNETES.parent / "argo/analysis-template.yaml").read_text()
    assert "conformal-gate created" in apply(kubectl, "default", template)
    with pytest.raises(AssertionError, match="unknown field"):
        apply(kubectl, "default", template.replace("consecutiveSuccessLimit", "successLimit"))
