"""The chart on two real nodes, with stock Volcano or with parts of the vendor's control plane."""

import json
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.chart import snippets
from tests.chart.jobs import CORE, EXAMPLES, Jobs, example
from tests.chart.release import RESOURCE, Release
from tests.operator.rig import install_crd
from tests.peer.vendor import as_in_a_pod
from tests.scheduler.volcano import peer_paths
from tests.testbed import image
from tests.testbed.cluster import Cluster
from tests.testbed.waiting import wait_for

BASE = {
    "fake": {"enabled": True},
    "devicePlugin": {"maxSurge": "100%", "schedulerChooses": True},
    "noded": {"maxUnavailable": "100%"},
}
ON_VOLCANO = {"scheduler": {"volcano": {"enabled": True}}}
NO_CONTROLLERS = {"clusterd": {"enabled": False}, "operator": {"enabled": False}}
VENDORS_VOLCANO = {
    "actions": "enqueue, allocate, backfill",
    "tiers": [
        {"plugins": [{"name": name} for name in ("gang", "volcano-npu_v6.0.0", "priority", "conformance")]},
        {"plugins": [{"name": name} for name in ("drf", "predicates", "proportion", "nodeorder")]},
    ],
    "configurations": [
        {"name": "init-params", "arguments": {"presetVirtualDevice": "true", "useClusterInfoManager": "true"}}
    ],
}


def named_by(variable: str) -> Path:
    return Path(os.environ.get(variable) or pytest.skip(f"{variable} is not set; see docs/compatibility.md"))


@pytest.fixture(scope="module")
def release(testbed):
    *_, crds = peer_paths()
    with Cluster(nodes=2, services=True) as cluster:
        image.build_and_load(cluster)
        for file in Path(crds).glob("*/bases/*.yaml"):
            install_crd(cluster.api, yaml.safe_load(file.read_text()))
        yield Release(cluster)


class Others(ExitStack):
    """Other projects' programs, beside the release. Their logs are printed for pytest to show."""

    def __init__(self, release: Release):
        super().__init__()
        self._release, self._cluster = release, release.cluster

    def volcano(self, scheduler, configuration: dict) -> None:
        file = self._cluster.nodes[0].scratch() / "scheduler.conf"
        file.write_text(json.dumps(configuration))
        common = f"--kubeconfig={self._cluster.directory / 'kubeconfig.internal'}", "--leader-elect=false"
        flags = f"--scheduler-conf={file}", "--percentage-nodes-to-find=100"
        self._spawn(self._cluster.host, scheduler, *common, *flags, env={"DEBUG_SOCKET_DIR": file.parent})
        self._spawn(self._cluster.host, peer_paths()[1], *common)

    def stock_volcano(self) -> None:
        """The test bed has no DNS."""
        service = self._release.api.get("/api/v1/namespaces/mindx-dl/services/npukube-extender")
        text = json.dumps(snippets.for_volcano())
        self.volcano(
            peer_paths()[0],
            json.loads(text.replace("npukube-extender.mindx-dl.svc", service["spec"]["clusterIP"])),
        )

    def vendors_controllers(self, clusterd: Path, operator: Path) -> None:
        api, node = self._release.api, self._cluster.nodes[0]
        account = f"vendor-{os.urandom(4).hex()}"
        token = self._cluster.service_account(account, {})
        everything = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
        api.patch(f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{account}", {"rules": everything})
        environ = as_in_a_pod(self._cluster, node, token) | {"POD_IP": node.ip}
        logs = (f"/var/log/mindx-dl/{each}" for each in ("clusterd/grpc", "ascend-operator"))
        node.run("mkdir", "-p", "/home/hwMindX", *logs)
        # So that only the vendor's ClusterD can have written the one that is awaited below.
        api.delete("/api/v1/namespaces/mindx-dl/configmaps?fieldSelector=metadata.name=cluster-info-device-0")
        for binary in (clusterd, operator):
            program = f"/usr/local/bin/{binary.name}"
            shutil.copy(binary, node.path(program))
            self._spawn(node, program, env=environ)
        gathered = "/api/v1/namespaces/mindx-dl/configmaps/cluster-info-device-0"
        wait_for(
            lambda: all(f"deviceinfo-node{n}" in str(api.find(gathered)) for n in (1, 2)), "cluster-info"
        )

    def _spawn(self, host, *command, env=None) -> None:
        process = self.enter_context(host.spawn(*command, env=env))
        self.callback(lambda: print(f"--- {process.log_path.name}\n{process.log()[-6000:]}"))


@pytest.fixture
def others(release):
    with Others(release) as others:
        yield others
        jobs = Jobs(release)
        jobs.kubectl("delete", "jobs.batch.volcano.sh", "--all")
        jobs.clear()


def examples(*names: str) -> list[dict]:
    """With the program's ConfigMap."""
    (vcjob,) = (each for each in example(EXAMPLES / "volcano") if each["kind"] == "Job")
    found = [
        each for each in (*example(EXAMPLES), vcjob) if each["metadata"]["name"] in (*names, "hello-ranks")
    ]
    for each in found:
        if each["kind"] == "Deployment":
            each["spec"]["template"]["spec"]["schedulerName"] = "volcano"
    return found


def assert_every_rank_hears_the_others(jobs: Jobs, job: str) -> None:
    greetings = jobs.greetings(job, ranks=4)
    assert [(each.rank, len(each.heard)) for each in greetings] == [(rank, 3) for rank in range(4)]
    assert {pod["spec"]["schedulerName"] for pod in jobs.pods(job)} == {"volcano"}
    jobs.assert_ran_on_the_chosen_chips(job, greetings)


def test_with_stock_volcano_each_kind_of_job_runs(release, others):
    release.deploy(BASE | ON_VOLCANO)
    others.stock_volcano()
    jobs, names = Jobs(release), ("hello-pytorch", "hello-mindspore", "hello-vcjob", "hello-deployment")
    jobs.apply(examples(*names))
    for job in names:
        assert_every_rank_hears_the_others(jobs, job)
    assert release.refused() == []


@pytest.mark.parametrize("volcano", ["stock", "vendors"])
def test_an_acjob_runs_under_the_vendors_clusterd_and_operator(release, others, volcano):
    controllers = named_by("NPUKUBE_VENDOR_CLUSTERD"), named_by("NPUKUBE_VENDOR_OPERATOR")
    if volcano == "stock":
        release.deploy(BASE | NO_CONTROLLERS | ON_VOLCANO)
        others.stock_volcano()
    else:
        scheduler = named_by("NPUKUBE_VENDOR_VOLCANO")
        release.deploy(BASE | NO_CONTROLLERS | {"scheduler": {"enabled": False}})
        others.volcano(scheduler, VENDORS_VOLCANO)
    jobs = Jobs(release)
    others.vendors_controllers(*controllers)

    # The vendor's operator fills only a ConfigMap that is there, and its scheduler goes by the selector.
    labels = {"ring-controller.atlas": "ascend-910b"}
    seeded = {"hccl.json": '{"status":"initializing"}'}
    metadata = {"name": "rings-config-hello-pytorch", "labels": labels}
    jobs.api.create(f"{CORE}/configmaps", {"metadata": metadata, "data": seeded})
    program, acjob = examples("hello-pytorch")
    acjob["metadata"]["labels"] |= labels
    acjob["spec"] |= {
        "schedulerName": "volcano",
        "runPolicy": {"schedulingPolicy": {"minAvailable": 2, "queue": "default"}},
    }
    for role in acjob["spec"]["replicaSpecs"].values():
        pod = role["template"]["spec"]
        pod["nodeSelector"] = {"accelerator-type": "module-910b-8"}
        # The vendor's operator counts no limits.
        pod["containers"][0]["resources"]["requests"] = {RESOURCE: 2}
    jobs.apply([program, acjob])
    assert_every_rank_hears_the_others(jobs, "hello-pytorch")
    assert "hccl.json" not in {each.through for each in jobs.greetings("hello-pytorch", ranks=4)}
