"""ClusterD as a process of its own, with the role that it is documented to need, on a real API server."""

import json
import os
import subprocess
import sys
import time
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor

import grpc

from npukube.wire.stubs.publicfault_pb2 import AffectedNode, FaultReport, ReportedFault
from npukube.wire.stubs.publicfault_pb2_grpc import PubFaultStub
from tests.clusterd.reports import DEVICE_PREFIX, NODE_PREFIX, NODES_NAME, R, device_data
from tests.daemon.ports import reserved_port
from tests.health.scrape import Scrape
from tests.testbed.waiting import DEADLINE, wait_for

USER_AGENT = "npukube-clusterd"
NODES = "/api/v1/nodes"
CONFIG_MAPS = "/api/v1/namespaces/mindx-dl/configmaps"
DEVICE_REPORTS = "/api/v1/namespaces/kube-system/configmaps"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/mindx-dl/leases"
OUTPUTS = f"{CONFIG_MAPS}?labelSelector=mx-consumer-volcano%3Dtrue"
DPC_PROCESS, DTFS_LINK = "110001020", "110001023"

_RBAC = "/apis/rbac.authorization.k8s.io/v1"
_READ = ["get", "list", "watch"]
_RULES = {
    "": [("", "nodes", ["list", "watch"])],
    "kube-system": [("", "configmaps", _READ)],
    "default": [("", "events", ["create"])],
    "mindx-dl": [
        ("", "configmaps", [*_READ, "create", "update", "delete"]),
        ("coordination.k8s.io", "leases", [*_READ, "create", "update"]),
    ],
}


def fault_report(node, code=DTFS_LINK, assertion="occur", chips=(0, 1), **fields):
    fault = ReportedFault(
        id=f"fault-{code}", type="Node", code=code, time_ms=1_790_000_000_000, assertion=assertion,
        affected=[AffectedNode(name=node, chips=chips)],
    )  # fmt: skip
    usual = {"id": "a-report", "sent_ms": int(time.time() * 1000), "version": "1.0", "faults": [fault]}
    return FaultReport(**usual | {"resource": "dtfsStorage"} | fields)


def send(address, report):
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        return PubFaultStub(channel).SendPublicFault(report, timeout=DEADLINE, wait_for_ready=True)


class Replica:
    def __init__(self, kubeconfig, log, flags):
        self._port, self.address, self.log = reserved_port(), f"127.0.0.1:{reserved_port()}", log
        command = [sys.executable, "-P", "-m", "npukube", "clusterd", f"--grpc-address={self.address}"]
        command += [f"--healthz-address=127.0.0.1:{self._port}", *flags]
        environ = {name: value for name, value in os.environ.items() if name != "KUBERNETES_SERVICE_HOST"}
        with log.open("ab") as file:
            self.process = subprocess.Popen(
                command, env=environ | {"KUBECONFIG": str(kubeconfig)}, stdout=file, stderr=file
            )

    def metric(self, name, **labels):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://127.0.0.1:{self._port}/metrics", timeout=DEADLINE) as response:
                return Scrape(response.read().decode()).value(name, **labels)
        except OSError:
            return None

    def wait_to_lead(self):
        wait_for(lambda: self.metric("npukube_leader"), "ClusterD to lead")

    def stop(self):
        self.process.terminate()
        assert self.process.wait(DEADLINE) == 0, self.log.read_text()
        assert "Traceback" not in self.log.read_text()


class Rig:
    """As a context manager it ends its processes and removes what it made."""

    def __init__(self, cluster, directory):
        self.cluster, self.api, self._directory = cluster, cluster.api, directory
        self._name = f"clusterd-{uuid.uuid4().hex[:8]}"
        self._ours = {"clusterd-rig": self._name}
        self.replicas = []
        if not self.api.find("/api/v1/namespaces/mindx-dl"):
            self.api.create("/api/v1/namespaces", {"metadata": {"name": "mindx-dl"}})
        self._kubeconfig = cluster.write_kubeconfig(cluster.service_account(self._name, {}), cluster.server)
        for namespace, rules in _RULES.items():
            self._grant(namespace, rules)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for replica in self.replicas:
            replica.process.kill()
            replica.process.wait()
        for collection in (NODES, DEVICE_REPORTS, CONFIG_MAPS, LEASES):
            self._delete_all(f"{collection}?labelSelector=clusterd-rig%3D{self._name}")
        self.delete_outputs()
        self._delete_all(f"{CONFIG_MAPS}?labelSelector=npukube.io/faults")
        self._delete_all(f"{LEASES}?fieldSelector=metadata.name%3D{USER_AGENT}")

    def delete_outputs(self):
        self._delete_all(OUTPUTS)

    def start(self, *flags):
        self.replicas.append(Replica(self._kubeconfig, self._directory / f"{len(self.replicas)}.log", flags))
        return self.replicas[-1]

    def add_nodes(self, names, data=None, annotations=None):
        def add(name):
            metadata = {"name": name, "labels": self._ours, "annotations": annotations}
            self.api.create(NODES, {"metadata": metadata})
            self.api.create(DEVICE_REPORTS, self._report(DEVICE_PREFIX + name, data or device_data()))

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(add, names))

    def report_devices(self, node, data):
        name = DEVICE_PREFIX + node
        self.api.request("PUT", f"{DEVICE_REPORTS}/{name}", self._report(name, data))

    def report_node(self, node, data):
        self._put(CONFIG_MAPS, self._report(NODE_PREFIX + node, data))

    def beat(self, node, seconds):
        """By a clock that is years behind, which must not matter."""
        labels = self._ours | {"npukube.io/heartbeat": "noded"}
        renewed = f"2001-01-01T00:00:00.{uuid.uuid4().int % 10**6:06}Z"
        spec = {"holderIdentity": node, "leaseDurationSeconds": seconds, "renewTime": renewed}
        self._put(LEASES, {"metadata": {"name": f"npukube-noded-{node}", "labels": labels}, "spec": spec})

    def outputs(self):
        """The entries in each ConfigMap, read as the vendor's scheduler does."""
        named = {each["metadata"]["name"]: each.get("data", {}) for each in self.api.items(OUTPUTS)}
        return {name: json.loads(data.get(name) or "{}") for name, data in named.items()}

    def versions(self):
        return {
            each["metadata"]["name"]: each["metadata"]["resourceVersion"] for each in self.api.items(OUTPUTS)
        }

    def homes(self):
        shards = ((name, entries) for name, entries in self.outputs().items() if "-device-" in name)
        return {key.removeprefix(DEVICE_PREFIX): name for name, entries in shards for key in entries}

    def entry(self, key):
        return next((entries[key] for entries in self.outputs().values() if key in entries), {})

    def listed(self, node, suffix=""):
        return self.entry(DEVICE_PREFIX + node).get("DeviceList", {}).get(R + suffix)

    def status(self, node):
        return self.outputs().get(NODES_NAME, {}).get(NODE_PREFIX + node, {}).get("NodeStatus")

    def events(self, node):
        return [
            each["reason"]
            for each in self.api.items(f"/api/v1/events?fieldSelector=involvedObject.name={node}")
        ]

    def _report(self, name, data):
        return {"metadata": {"name": name, "labels": self._ours | {"mx-consumer-cim": "true"}}, "data": data}

    def _put(self, collection, body):
        path = f"{collection}/{body['metadata']['name']}"
        return self.api.patch(path, body) if self.api.find(path) else self.api.create(collection, body)

    def _delete_all(self, selection):
        """In pieces, since the API server ends a request that takes too long."""
        while self.api.items(f"{selection}&limit=1"):
            self.api.delete(f"{selection}&limit=500")

    def _grant(self, namespace, rules):
        kind, scope = ("Role", f"/namespaces/{namespace}/") if namespace else ("ClusterRole", "/cluster")
        named = {"metadata": {"name": f"{self._name}-rules"}}
        policy = [{"apiGroups": [group], "resources": [what], "verbs": verbs} for group, what, verbs in rules]
        binding = {
            "roleRef": {"kind": kind, **named["metadata"]},
            "subjects": [{"kind": "ServiceAccount", "namespace": "kube-system", "name": self._name}],
        }
        self.api.create(f"{_RBAC}{scope}roles", named | {"rules": policy})
        self.api.create(f"{_RBAC}{scope}rolebindings", named | binding)
