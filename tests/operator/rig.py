"""`npukube operator` as a process of its own, against a real API server."""

import os
import subprocess
import sys
import urllib.request
import uuid
from contextlib import suppress

import yaml

from tests.daemon.ports import reserved_port
from tests.testbed.api import ApiError
from tests.testbed.tools import CHECKOUT
from tests.testbed.waiting import DEADLINE, wait_for

USER_AGENT = "npukube-operator"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
CRD_FILE = CHECKOUT / "deploy/helm/npukube/crds/ascendjobs.yaml"

JOB_RULES = {
    "ascendjobs.mindxdl.gitee.com": "get list watch patch delete",
    "ascendjobs/status.mindxdl.gitee.com": "update",
    "ascendjobs/finalizers.mindxdl.gitee.com": "update",
    "pods": "get list watch create delete",
    "services": "get list watch create delete",
    "podgroups.scheduling.volcano.sh": "get list watch create patch delete",
    "queues.scheduling.volcano.sh": "list watch",
    "events": "create",
    "leases.coordination.k8s.io": "get create update",
}
# With enough for the rank tables' controller, which runs in the same process.
RULES = JOB_RULES | {
    "pods": JOB_RULES["pods"] + " patch",
    "configmaps": "*",
    **dict.fromkeys(("nodes", "*.apps", "jobs.batch.volcano.sh"), "get list watch"),
}


def install_crd(api, crd=None):
    """Ours by default. Returns once it is served, and may be called again."""
    crd = crd or yaml.safe_load(CRD_FILE.read_text())
    if not api.find(f"{CRDS}/{crd['metadata']['name']}"):
        api.create(CRDS, crd)
    spec = crd["spec"]
    path = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"
    wait_for(lambda: api.find(path), f"{path} to be served")


def lax_crd(group, version, kind, scope="Namespaced", **details):
    """Stores whatever it is given."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    plural = f"{kind.lower()}s"
    versions = [{"name": version, "served": True, "storage": True, "schema": schema, **details}]
    spec = {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions}
    return {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}


def make_namespace(api, name=None):
    """With the account that pods need, which no controller may be there to make."""
    name = name or f"jobs-{uuid.uuid4().hex[:8]}"
    for path, item in (("namespaces", name), (f"namespaces/{name}/serviceaccounts", "default")):
        try:
            api.create(f"/api/v1/{path}", {"metadata": {"name": item}})
        except ApiError as error:
            if error.status != 409:
                raise
    return name


class Operator:
    """Use it in a `with` block, which fails unless the operator lives to the end and stops cleanly.

    It is the cluster's administrator unless given another kubeconfig. An `identity` stands for the pod's
    name: started again with the same one, the operator need not wait for its Lease to run out.
    """

    def __init__(self, cluster, directory, *flags, kubeconfig=None, identity="operator"):
        make_namespace(cluster.api, "mindx-dl")
        self.log = directory / f"{identity}.log"
        self.shared_directory = directory / "ranktable"
        self._flags = [f"--shared-directory={self.shared_directory}", *flags]
        inherited = {name: value for name, value in os.environ.items() if name != "KUBERNETES_SERVICE_HOST"}
        self._environ = inherited | {
            "KUBECONFIG": str(kubeconfig or cluster.kubeconfig),
            "POD_NAME": identity,
        }
        self.process = None

    def __enter__(self):
        self.start()
        try:
            wait_for(self._is_ready, "the operator to be ready")
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, failure, *_):
        if failure:
            self.kill()
            print(self.log.read_text())
        elif self.process:
            self.stop()

    def start(self):
        """Does not wait."""
        self.port = reserved_port()
        command = [
            sys.executable,
            "-P",
            "-m",
            "npukube",
            "operator",
            f"--healthz-address=127.0.0.1:{self.port}",
        ]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*command, *self._flags], env=self._environ, stdout=log, stderr=log
            )

    def stop(self):
        self.process.terminate()
        try:
            assert self.process.wait(DEADLINE) == 0, self.log.read_text()
        finally:
            self.kill()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def get(self, path):
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=DEADLINE) as answer:
            return answer.read().decode()

    def metric(self, sample):
        """`sample` is a name with its labels, as it is printed."""
        lines = (line.rpartition(" ") for line in self.get("/metrics").splitlines())
        return next(float(value) for name, _, value in lines if name == sample)

    def _is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(OSError):
            self.get("/readyz")
            return True
        return False


def kubeconfig_with(cluster, rules):
    """For a new account. `rules` maps "resource.group" to verbs."""
    name = f"operator-{uuid.uuid4().hex[:8]}"
    token = cluster.service_account(name, {})
    grant(cluster, name, rules)
    return name, cluster.write_kubeconfig(token, cluster.server)


def grant(cluster, account, rules):
    """Returns once the API server enforces them, which the marker shows."""
    marker = uuid.uuid4().hex
    policy = [
        {"apiGroups": [name.partition(".")[2]], "resources": [name.partition(".")[0]], "verbs": verbs.split()}
        for name, verbs in (rules | {marker: "get"}).items()
    ]
    cluster.api.patch(f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{account}", {"rules": policy})
    user = f"system:serviceaccount:kube-system:{account}"
    review = {"spec": {"user": user, "resourceAttributes": {"verb": "get", "resource": marker}}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    wait_for(lambda: cluster.api.create(path, review)["status"]["allowed"], "the role to apply")
