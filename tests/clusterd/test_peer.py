"""The vendor's ClusterD and ours, one after the other on the same inputs."""

import json
import os
import subprocess
from contextlib import contextmanager

import pytest

from tests.clusterd.reports import (
    DEVICE_PREFIX,
    NODE_PREFIX,
    NODES_NAME,
    R,
    chips,
    device_data,
    node_data,
    spoiled,
    switch_report,
)
from tests.clusterd.rig import DPC_PROCESS, DTFS_LINK, Rig, fault_report, send
from tests.testbed.cluster import Cluster
from tests.testbed.waiting import assert_becomes, wait_for

# Its port is fixed, so it gets a loopback address of its own.
HOST = "127.88.99.1"
LEVELS = {
    "publicFaultCode": {"SubHealthFaultCodes": [DPC_PROCESS], "PreSeparateNPUCodes": [DTFS_LINK]},
    "publicFaultResource": ["dtfsStorage"],
}
# Its paths are fixed too, and it reads only a pod's credentials.
AS_IN_A_POD = """
exec 3<"$0"
for directory in /run /var/log /home; do mount -t tmpfs none $directory; done
account=/var/run/secrets/kubernetes.io/serviceaccount
mkdir -p $account /home/hwMindX /var/log/mindx-dl/clusterd/grpc
printf %s "$TOKEN" >$account/token
printf %s "$AUTHORITY" >$account/ca.crt
printf %s "$LEVELS" >/home/hwMindX/publicFaultConfiguration.json
exec /proc/self/fd/3
"""


@pytest.fixture
def binary():
    return os.environ.get("NPUKUBE_VENDOR_CLUSTERD") or pytest.skip(
        "NPUKUBE_VENDOR_CLUSTERD does not name the vendor's ClusterD"
    )


@contextmanager
def vendors_clusterd(binary, cluster, log):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    pod_groups = {
        "group": "scheduling.volcano.sh",
        "scope": "Namespaced",
        "names": {"plural": "podgroups", "kind": "PodGroup"},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}],
    }
    definition = {"metadata": {"name": "podgroups.scheduling.volcano.sh"}, "spec": pod_groups}
    cluster.api.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    wait_for(lambda: cluster.api.find("/apis/scheduling.volcano.sh/v1beta1/podgroups"), "PodGroups")
    token = cluster.service_account("vendor", {})
    everything = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
    cluster.api.patch("/apis/rbac.authorization.k8s.io/v1/clusterroles/vendor", {"rules": everything})
    environ = {
        "PATH": os.environ["PATH"],
        "TOKEN": token,
        "AUTHORITY": (cluster.directory / "cert.pem").read_text(),
        "LEVELS": json.dumps(LEVELS),
        "POD_IP": HOST,
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": cluster.server.rpartition(":")[2],
    }
    with log.open("wb") as file:
        command = ["unshare", "--mount", "sh", "-ec", AS_IN_A_POD, binary]
        process = subprocess.Popen(command, env=environ, stdout=file, stderr=file)
    try:
        yield f"{HOST}:8899"
    finally:
        process.kill()
        process.wait()


def gathered(rig, address):
    for code, chip_ids in ((DPC_PROCESS, (0, 1, 2)), (DTFS_LINK, (1, 2))):
        assert send(address, fault_report("storage", code, chips=chip_ids)).code == 0
    assert send(address, fault_report("storage", chips=[32])).code == 409
    assert_becomes(lambda: rig.listed("storage", "-Unhealthy"), chips([1, 2]))
    wait_for(lambda: rig.status("ailing") and rig.entry("mindx-dl-switchinfo-a3"), "the other families")
    return rig.outputs()


def test_the_outputs_differ_only_as_documented(binary, testbed, tmp_path):
    with Cluster(nodes=0) as cluster, Rig(cluster, tmp_path) as rig:
        rig.add_nodes(["healthy", "ailing"])
        rig.add_nodes(["faulty", "storage"], device_data(free=[0, 1], unhealthy=[2]))
        rig.add_nodes(["a3"], device_data(switch=switch_report("NotHandle"), RackID=4))
        rig.add_nodes(["sliced"], device_data(extra={f"{R}-2c": "Ascend910-2c-100-2"}))
        rig.add_nodes(["spoiled"], spoiled(device_data()))
        rig.report_node("faulty", node_data(parts=2))
        rig.report_node("healthy", node_data("NotHandleFault", "Healthy"))
        rig.report_node("ailing", node_data("PreSeparateFault", "PreSeparate"))
        rig.report_node("spoiled", spoiled(node_data()))
        with vendors_clusterd(binary, cluster, tmp_path / "vendor.log") as address:
            theirs = gathered(rig, address)
        rig.delete_outputs()
        ours = gathered(rig, rig.start().address)

    our_devices, their_devices = ours["cluster-info-device-0"], theirs["cluster-info-device-0"]
    assert our_devices[DEVICE_PREFIX + "sliced"]["DeviceList"].pop(f"{R}-2c")
    assert our_devices[DEVICE_PREFIX + "storage"].pop("ReportedList")
    for devices in (our_devices, their_devices):
        del devices[DEVICE_PREFIX + "storage"]["UpdateTime"]
    statuses = [each[NODES_NAME][NODE_PREFIX + "ailing"].pop("NodeStatus") for each in (ours, theirs)]
    assert statuses == ["PreSeparate", "UnHealthy"]
    assert ours == theirs
