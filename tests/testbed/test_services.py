"""ClusterIPs, through kube-proxy."""

from tests.testbed.cluster import Cluster
from tests.testbed.waiting import assert_becomes

NAMESPACE = "/api/v1/namespaces/default"
# Name, node, and whether it is on the host's network.
PODS = [("a", "node1", False), ("b", "node1", False), ("c", "node2", False), ("d", "node1", True)]


def serve(api, name, node, host_network):
    """A pod that answers with its name, behind a Service of its own."""
    script = f"echo {name} >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"
    container = {"name": name, "image": "localhost/busybox:test", "command": ["sh", "-c", script]}
    spec = {"nodeName": node, "hostNetwork": host_network, "containers": [container]}
    metadata = {"name": name, "labels": {"app": name}}
    api.create(f"{NAMESPACE}/pods", {"metadata": metadata, "spec": spec})
    service = {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080}]}
    return api.create(f"{NAMESPACE}/services", {"metadata": metadata, "spec": service})["spec"]["clusterIP"]


def test_every_pod_and_the_control_plane_reach_every_service(testbed):
    with Cluster(nodes=2, services=True) as cluster:
        addresses = [serve(cluster.api, *pod) for pod in PODS]
        fetch = f"for ip in {' '.join(addresses)}; do timeout 2 busybox wget -qO- $ip; done"

        def answers(*prefix):
            return cluster.host.run(*prefix, "sh", "-c", fetch, check=False).stdout.split()

        names = [name for name, _, _ in PODS]
        kubectl = ("kubectl", "--cache-dir", cluster.directory / "cache")
        assert_becomes(answers, names)
        assert {name: answers(*kubectl, "exec", name, "--") for name in names} == dict.fromkeys(names, names)
