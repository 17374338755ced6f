"""What a daemon's own token may write. Every request is a dry run."""

import pytest

from tests.chart.release import NODE_DAEMONS, NODED, PLUGIN
from tests.testbed.api import ApiError
from tests.testbed.waiting import wait_for

TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token"
ADMITTED, NOT_ITS_OWN = "admitted", "does not belong to node node1"
STRATEGIC = "application/strategic-merge-patch+json"
each_daemon = pytest.mark.parametrize("daemon", NODE_DAEMONS, ids=lambda daemon: daemon.component)


def writer(release, daemon, token=None):
    """Sends as the daemon's pod on node1, and returns ADMITTED or the refusal."""
    api = release.api.with_token(token or release.exec(daemon, release.nodes[0], "cat", TOKEN))

    def write(method, path, body=None) -> str:
        try:
            api.request(
                method, f"{path}?dryRun=All", body, STRATEGIC if method == "PATCH" else "application/json"
            )
        except ApiError as error:
            return str(error)
        return ADMITTED

    return write


@each_daemon
def test_a_daemon_changes_only_its_own_fields_of_its_own_node(fake, daemon):
    write = writer(fake, daemon)
    own, other = ("NPUFault", "NodeFault") if daemon is PLUGIN else ("NodeFault", "NPUFault")

    def patch(body, node="node1"):
        return write("PATCH", f"/api/v1/nodes/{node}/status", body)

    def condition(kind):
        return {"status": {"conditions": [{"type": kind, "status": "Unknown", "reason": "Test"}]}}

    assert patch(condition(own)) == ADMITTED
    assert NOT_ITS_OWN in patch(condition(own), "node2")
    for body in (
        condition(other),
        condition("Ready"),
        {"status": {"conditions": [{"type": "Ready", "$patch": "delete"}]}},
        {"status": {"capacity": {"cpu": "999"}}},
    ):
        assert f"only the condition {own}" in patch(body)
    for metadata in (
        {"labels": {"team": "a"}},
        {"labels": {"kubernetes.io/os": None}},
        {"annotations": {"a": "b"}},
    ):
        assert "own labels and annotations" in patch({"metadata": metadata})
    assert "only labels and annotations" in patch({"metadata": {"finalizers": ["example.com/stay"]}})
    assert "cannot patch" in write("PATCH", "/api/v1/nodes/node1", {"spec": {"unschedulable": True}})


def test_the_plugin_changes_only_the_chip_annotations_of_its_own_pods(fake):
    write = writer(fake, PLUGIN)
    own, other = (f"/api/v1/namespaces/mindx-dl/pods/{fake.pod_name(NODED, node)}" for node in fake.nodes)
    chips = {"metadata": {"annotations": {"huawei.com/AscendReal": "Ascend910-0"}}}
    assert write("PATCH", own, chips) == ADMITTED
    assert NOT_ITS_OWN in write("PATCH", other, chips)
    image = {"spec": {"containers": [{"name": "noded", "image": "another"}]}}
    assert "only labels and annotations" in write("PATCH", own, image)
    for field in ("labels", "annotations"):
        assert "about a pod's chips" in write("PATCH", own, {"metadata": {field: {"a": "b"}}})


def test_the_plugin_writes_only_its_own_config_map(fake):
    write, maps = writer(fake, PLUGIN), "/api/v1/namespaces/kube-system/configmaps"

    def replace(name):
        wait_for(lambda: fake.api.find(f"{maps}/{name}"), name)
        return write("PUT", f"{maps}/{name}", {"metadata": {"name": name}})

    assert replace("mindx-dl-deviceinfo-node1") == ADMITTED
    assert NOT_ITS_OWN in replace("mindx-dl-deviceinfo-node2")
    assert NOT_ITS_OWN in replace("mindx-dl-fault-config")
    assert NOT_ITS_OWN in write("POST", maps, {"metadata": {"name": "anything"}})


def test_noded_writes_only_its_own_config_map_and_lease(fake):
    write, maps = writer(fake, NODED), "/api/v1/namespaces/mindx-dl/configmaps"
    assert write("POST", maps, {"metadata": {"name": "mindx-dl-nodeinfo-node1"}}) == ADMITTED
    assert NOT_ITS_OWN in write("POST", maps, {"metadata": {"name": "mindx-dl-nodeinfo-node2"}})
    assert NOT_ITS_OWN in write("DELETE", f"{maps}/mindx-dl-node-fault-config")

    def renew(node):
        lease = f"/apis/coordination.k8s.io/v1/namespaces/mindx-dl/leases/npukube-noded-{node}"
        wait_for(lambda: fake.api.find(lease), lease)
        return write("PATCH", lease, {"spec": {"leaseDurationSeconds": 1}})

    assert renew("node1") == ADMITTED
    assert NOT_ITS_OWN in renew("node2")


@each_daemon
def test_events_name_the_daemons_own_node(fake, daemon):
    write = writer(fake, daemon)

    def announce(about, source):
        event = {"involvedObject": {"kind": "Node", "name": about}, "source": {"host": source}}
        return write(
            "POST", "/api/v1/namespaces/default/events", {"metadata": {"generateName": "e-"}} | event
        )

    assert announce("node1", "node1") == ADMITTED
    assert NOT_ITS_OWN in announce("node2", "node1")
    assert NOT_ITS_OWN in announce("node1", "node2")


@each_daemon
def test_a_token_of_no_pod_writes_nothing(fake, daemon):
    path = f"/api/v1/namespaces/{daemon.namespace}/serviceaccounts/{daemon.account}/token"
    write = writer(fake, daemon, fake.api.create(path, {"spec": {}})["status"]["token"])
    assert "not bound to a pod" in write("PATCH", "/api/v1/nodes/node1/status", {})
