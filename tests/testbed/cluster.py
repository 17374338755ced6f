"""Starting and stopping a cluster, and giving programs an identity in it."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.testbed.api import Api
from tests.testbed.audit import Audit
from tests.testbed.host import Host, Service
from tests.testbed.node import Node
from tests.testbed.tools import CHECKOUT, SCRIPTS, TOOLS

SERVER_FROM_NODES = "https://10.200.0.1"
# For `scheduler`. By default it makes 50 requests a second, and a benchmark would measure only that.
UNTHROTTLED = {"clientConnection": {"qps": 5000, "burst": 5000}}


class Cluster:
    """Running once constructed. It ends with stop(), with its `with` block, or with this process.

    With no nodes it is only etcd and the API server, unless `controllers` asks for
    kube-controller-manager and kube-scheduler too. One with a `lasting` directory outlives this process.
    `scheduler` holds fields of a KubeSchedulerConfiguration. `services` makes ClusterIPs reachable.
    """

    def __init__(
        self,
        nodes: int = 1,
        *,
        controllers: bool = False,
        scheduler: dict | None = None,
        services: bool = False,
        audit: bool = True,
        share: tuple[Path, ...] = (),
        lasting: Path | None = None,
    ):
        self.directory = lasting or Path(tempfile.mkdtemp(prefix="npukube-testbed-")).resolve()
        settings = {
            "TESTBED_TOOLS": str(TOOLS),
            "TESTBED_PYTHON": sys.executable,
            "TESTBED_OWNER": "" if lasting else str(os.getpid()),
            "TESTBED_CONTROLLERS": "yes" if nodes or controllers or scheduler else "",
            "TESTBED_SCHEDULER": json.dumps(self._scheduler_configuration(scheduler)) if scheduler else "",
            "TESTBED_SERVICES": "yes" if services else "",
            "TESTBED_AUDIT": "yes" if audit else "",
            "TESTBED_SHARE": ":".join(map(str, [*_paths_of_our_code(), *share])),
        }
        up = [SCRIPTS / "up.sh", str(nodes), self.directory]
        subprocess.run(up, env=os.environ | settings, stdout=subprocess.DEVNULL, check=True)
        port = int((self.directory / "port").read_text())
        self.server = f"https://127.0.0.1:{port}"
        self.kubeconfig = self.directory / "kubeconfig"
        self.api = Api(port, self.directory / "cert.pem", self.directory / "key.pem")
        self.host = Host(self.directory)
        self.api_server = Service(self.host, "kube-apiserver", self.api.is_ready)
        self.nodes = [Node(self.directory / f"node{number}", number) for number in range(1, nodes + 1)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        keep = ["--keep"] if os.environ.get("TESTBED_KEEP") else []
        subprocess.run([SCRIPTS / "down.sh", *keep, self.directory], check=True)

    def is_at_least(self, minor: int) -> bool:
        """Of Kubernetes 1.x. A kubelet will not start with a feature gate that it does not know."""
        return int(self.api.get("/version")["minor"]) >= minor

    def audit(self) -> Audit:
        return Audit(self.directory / "audit.log")

    def service_account(self, name: str, rules: dict[str, list[str]]) -> str:
        """Make an account in kube-system that has these verbs on these core resources; return its token."""
        named = {"metadata": {"name": name}}
        accounts = "/api/v1/namespaces/kube-system/serviceaccounts"
        rbac = "/apis/rbac.authorization.k8s.io/v1"
        policy = [{"apiGroups": [""], "resources": [kind], "verbs": verbs} for kind, verbs in rules.items()]
        binding = {
            "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": "kube-system", "name": name}],
        }
        self.api.create(accounts, named)
        self.api.create(f"{rbac}/clusterroles", named | {"rules": policy})
        self.api.create(f"{rbac}/clusterrolebindings", named | binding)
        request = {"spec": {"expirationSeconds": 24 * 3600}}
        return self.api.create(f"{accounts}/{name}/token", request)["status"]["token"]

    def write_kubeconfig(self, token: str, server: str) -> Path:
        """`server` is self.server on this machine, and SERVER_FROM_NODES or a Link's on a node."""
        endpoint = {"server": server, "certificate-authority": str(self.directory / "cert.pem")}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "testbed",
            "contexts": [{"name": "testbed", "context": {"cluster": "testbed", "user": "account"}}],
            "clusters": [{"name": "testbed", "cluster": endpoint}],
            "users": [{"name": "account", "user": {"token": token}}],
        }
        with tempfile.NamedTemporaryFile("w", dir=self.directory, prefix="kubeconfig.", delete=False) as file:
            json.dump(config, file)
        return Path(file.name)

    def _scheduler_configuration(self, fields: dict) -> dict:
        header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
        kubeconfig = {"kubeconfig": str(self.directory / "kubeconfig.internal")}
        return header | fields | {"clientConnection": fields.get("clientConnection", {}) | kubeconfig}


def _paths_of_our_code() -> list[Path]:
    """A node sees only this machine's root file system, and not reliably its later changes.

    A system-wide Python is left out, since a node's writes to a shared /usr would reach this machine.
    """
    prefixes = {Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve()}
    return [CHECKOUT, *(path for path in sorted(prefixes) if Path.home() in path.parents)]
