"""NodeD as a process of its own, on a fake BMC and a made-up host, against a real API server."""

import hashlib
import json
import os
import re
import socket
import subprocess
import sys
import urllib.error
import urllib.request
import uuid
from contextlib import contextmanager

from fakedev.node import FakeNode
from tests.testbed.waiting import DEADLINE, wait_for

USER_AGENT = "npukube-noded"
CONFIG_MAPS = "/api/v1/namespaces/mindx-dl/configmaps"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/mindx-dl/leases"
SYSTEM_ALARM, PSU_ALARM = 0x2C000031, 0x03000009

_COMMON = {"configmaps": ["get", "create", "update", "list", "watch", "delete"], "daemonsets": ["get"]}
# The roles in the vendor's two manifests, without the pods that we never ask for.
VENDORS_RULES = _COMMON | {"nodes": ["get", "list", "patch"]}
VENDORS_STORAGE_RULES = _COMMON | {"nodes": ["patch"]}
OUR_RULES = _COMMON | {
    "nodes": ["get", "list", "watch"],
    "nodes/status": ["patch"],
    "events": ["create"],
    "leases": ["create", "patch"],
}
_GROUPS = {"daemonsets": "apps", "leases": "coordination.k8s.io"}


def dpc_status(*instances) -> str:
    """Each instance is its memory error and its process error."""
    block = "[instidx={}]\nDPC_INTERNAL_ERROR: {}\nDPC_PROCESS_ERROR: {}\n"
    return "".join(block.format(index, *values) for index, values in enumerate(instances))


def dtfs_status(process, link) -> str:
    return f"[instidx=0]\nDTFS_PROCESS_ERROR: {process}\nDTFS_LINK_ERROR: {link}\n"


def write_status(host_root, client, content):
    path = host_root / {"dpc": "proc/odcs", "dtfs": "proc/dtfs"}[client] / f"{client}_status_check"
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    draft.chmod(0o644)
    return draft.replace(path)


class Rig:
    def __init__(self, cluster, directory):
        self.cluster, self.api = cluster, cluster.api
        self.name = f"noded-{uuid.uuid4().hex[:8]}"
        self.fake = FakeNode.create(directory / "fake", "910b")
        self.bmc = self.fake.bmc
        self.host, self.log = directory / "host", directory / "noded.log"
        self.host.mkdir()
        self.config_map_name = f"mindx-dl-nodeinfo-{self.name}"
        self.config_map_path = f"{CONFIG_MAPS}/{self.config_map_name}"
        if not self.api.find("/api/v1/namespaces/mindx-dl"):
            self.api.create("/api/v1/namespaces", {"metadata": {"name": "mindx-dl"}})
        self.api.create("/api/v1/nodes", {"metadata": {"name": self.name}})
        token = cluster.service_account(self.name, {})
        self.grant(OUR_RULES)
        self.environ = {
            "NODE_NAME": self.name,
            "KUBECONFIG": str(cluster.write_kubeconfig(token, cluster.server)),
            "NPUKUBE_FAKE": str(self.fake.directory),
        }

    def grant(self, rules):
        """Returns once the API server enforces them, which the marker shows."""
        marker = uuid.uuid4().hex
        policy = [
            {"apiGroups": [_GROUPS.get(kind, "")], "resources": [kind], "verbs": verbs}
            for kind, verbs in (rules | {marker: ["get"]}).items()
        ]
        self.api.patch(f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{self.name}", {"rules": policy})
        user = f"system:serviceaccount:kube-system:{self.name}"
        review = {"spec": {"user": user, "resourceAttributes": {"verb": "get", "resource": marker}}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_for(lambda: self.api.create(path, review)["status"]["allowed"], "the role to apply")

    @contextmanager
    def running(self, *flags, quick=True, wrapper=()):
        """Fails unless NodeD lives to the end and then stops cleanly. `quick` shortens its periods."""
        # Bound to the end, so that the kernel gives the port to no other test. NodeD may still listen on it.
        kept = socket.socket()
        kept.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        kept.bind(("127.0.0.1", 0))
        self._port = kept.getsockname()[1]
        command = [
            sys.executable,
            "-P",
            "-m",
            "npukube",
            "noded",
            f"--healthz-address=127.0.0.1:{self._port}",
        ]
        command += [f"--host-root={self.host}", f"--fault-config-dir={self.host}"]
        if quick:
            command += ["--poll-period=0.1", "--bmc-timeout=0.1", "--checks=bmc,dpc,dtfs"]
        inherited = {name: value for name, value in os.environ.items() if name != "KUBERNETES_SERVICE_HOST"}
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                [*wrapper, *command, *flags], env=inherited | self.environ, stdout=log, stderr=log
            )
        try:
            yield process
            assert process.poll() is None
            process.terminate()
            assert process.wait(DEADLINE) == 0
        finally:
            process.kill()
            process.wait()
            kept.close()

    def report(self):
        """The node's status and the level of each code, or None. The CheckCode must be right."""
        if not (config_map := self.api.find(self.config_map_path)):
            return None
        outer = json.loads(config_map["data"]["NodeInfo"])
        inner = outer["NodeInfo"]
        assert outer["CheckCode"] == hashlib.sha256(json.dumps(inner, separators=",:").encode()).hexdigest()
        levels = {code: entry["FaultLevel"] for entry in inner["FaultDevList"] for code in entry["FaultCode"]}
        return inner["NodeStatus"], levels

    def node(self):
        return self.api.get(f"/api/v1/nodes/{self.name}")

    def condition(self):
        conditions = self.node()["status"].get("conditions", [])
        return next((each for each in conditions if each["type"] == "NodeFault"), {})

    def verdict(self):
        condition = self.condition()
        return condition.get("status"), condition.get("reason")

    def serial(self):
        return self.node()["metadata"].get("annotations", {}).get("product-serial-number")

    def events(self, reason):
        selector = f"involvedObject.name={self.name},reason={reason}"
        return [event["message"] for event in self.api.items(f"/api/v1/events?fieldSelector={selector}")]

    def lease(self):
        return self.api.find(f"{LEASES}/npukube-noded-{self.name}")

    def get(self, path):
        """The status and the body. 0 until NodeD listens."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://127.0.0.1:{self._port}{path}", timeout=DEADLINE) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return 0, ""

    def metric(self, series):
        match = re.search(rf"^{re.escape(series)} (.+)$", self.get("/metrics")[1], re.MULTILINE)
        return match and float(match[1])
