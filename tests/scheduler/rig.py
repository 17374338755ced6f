"""Our scheduler and operator as processes beside a real control plane, wired to it as the chart does it."""

import base64
import json
import secrets
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.operator.rig import install_crd, make_namespace
from tests.testbed.cluster import UNTHROTTLED, Cluster
from tests.testbed.waiting import wait_for

RESOURCE = "huawei.com/Ascend910"
SLICE = "huawei.com/Ascend310P-2c"
MANAGED = (RESOURCE, "huawei.com/Ascend310P", "huawei.com/Ascend310", SLICE)
# The control plane has a network namespace of its own, so these ports are free.
SECURE, LOCAL, VOLCANO = (f"127.0.0.1:{port}" for port in (11261, 11262, 11263))
PROBES = {"scheduler": 11260, "operator": 11252, "clusterd": 11253}

_PROGRAM = Path(sys.executable).with_name("npukube")
_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/{}webhookconfigurations"
_ASKS_FOR_NPUS = (
    "(object.spec.containers + object.spec.?initContainers.orValue([])).exists(c, "
    "c.?resources.?limits.orValue({}).exists(name, name.startsWith('huawei.com/Ascend')))"
)
_NEEDS_CHIPS = "has(object.metadata.annotations) && 'npukube.io/needs-chips' in object.metadata.annotations"


def extended_cluster(nodes=0, **more) -> Cluster:
    extender = {
        "urlPrefix": f"http://{LOCAL}/kube",
        **{f"{verb}Verb": verb for verb in ("filter", "bind", "preempt")},
        "nodeCacheCapable": True,
        "httpTimeout": "30s",
        "managedResources": [{"name": name} for name in MANAGED],
    }
    fields = {"extenders": [extender], "percentageOfNodesToScore": 100, "podMaxBackoffSeconds": 2}
    return Cluster(nodes, scheduler=UNTHROTTLED | fields, **more)


class Stack:
    """Use it in a `with` block, which prints the logs if it fails."""

    def __init__(self, cluster, *flags, clusterd=False, kubeconfig=None):
        self._kubeconfig = kubeconfig or cluster.directory / "kubeconfig.internal"
        self.cluster, self.api = cluster, cluster.api
        self.credentials = cluster.directory / "scheduler-credentials"
        self.token = secrets.token_hex(16)
        self._flags = {
            **({"clusterd": []} if clusterd else {}),
            "operator": [],
            "scheduler": [
                *(f"--credentials={self.credentials}", f"--secure-address={SECURE}"),
                *(f"--local-address={LOCAL}", f"--volcano-address={VOLCANO}", *flags),
            ],
        }
        self.processes, self._all, self._cleanup = {}, [], ExitStack()

    def __enter__(self):
        install_crd(self.api)
        make_namespace(self.api, "mindx-dl")
        self._make_credentials()
        for name in self._flags:
            self.start(name)
        self.wait_until_serving()
        self._register_webhooks()
        return self

    def __exit__(self, failure, *_):
        self._cleanup.close()
        for kind in ("mutating", "validating"):
            self.api.delete(_WEBHOOKS.format(kind))
        assert failure or "Traceback" not in self.logs(), self.logs()

    def logs(self) -> str:
        return "\n".join(f"--- {each.log_path.name}\n{each.log()[-6000:]}" for each in self._all)

    def spawn(self, *command, env=None):
        environ = {"KUBECONFIG": self._kubeconfig} | (env or {})
        self._all.append(self._cleanup.enter_context(self.cluster.host.spawn(*command, env=environ)))
        return self._all[-1]

    def start(self, name):
        flags = f"--healthz-address=127.0.0.1:{PROBES[name]}", *self._flags[name]
        self.processes[name] = self.spawn(_PROGRAM, name, *flags, env={"POD_NAME": name})

    def wait_until_serving(self):
        wait_for(lambda: all(self.metric("npukube_leader", name) for name in self._flags), "each to lead")

    def metric(self, sample, daemon="scheduler") -> float | None:
        answer = self.cluster.host.http_get(PROBES[daemon], "/metrics")
        lines = (line.rpartition(" ") for line in answer[1].splitlines()) if answer else ()
        return next((float(value) for name, _, value in lines if name == sample), None)

    def _make_credentials(self):
        self.credentials.mkdir(exist_ok=True)
        certificate, key = self.credentials / "tls.crt", self.credentials / "tls.key"
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
        )
        names = "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key
        subprocess.run([*command.split(), *names], check=True, capture_output=True)
        (self.credentials / "ca.crt").write_bytes(certificate.read_bytes())
        (self.credentials / "token").write_text(self.token)

    def _register_webhooks(self):
        bundle = base64.b64encode((self.credentials / "ca.crt").read_bytes()).decode()

        def hook(name, path, resource, condition, policy="Fail"):
            return {
                "name": f"{name}.npukube.io",
                "clientConfig": {"url": f"https://{SECURE}/webhook/{path}", "caBundle": bundle},
                "rules": [
                    {
                        "operations": ["CREATE"],
                        "apiGroups": [""],
                        "apiVersions": ["v1"],
                        "resources": [resource],
                    }
                ],
                "matchConditions": [{"name": "npus", "expression": condition}],
                "failurePolicy": policy,
                "sideEffects": "NoneOnDryRun",
                "admissionReviewVersions": ["v1"],
            }

        hooks = {
            "mutating": [
                hook("pod", "pod", "pods", _ASKS_FOR_NPUS),
                hook("commit", f"commit/{self.token}", "pods/binding", _NEEDS_CHIPS, "Ignore"),
            ],
            "validating": [hook("verify", "verify", "pods/binding", _NEEDS_CHIPS)],
        }
        for kind, webhooks in hooks.items():
            self.api.create(_WEBHOOKS.format(kind), {"metadata": {"name": "npukube"}, "webhooks": webhooks})
        container = {"name": "a", "image": "none", "resources": {"limits": {RESOURCE: 1}}}
        probe = {"metadata": {"name": "probe"}, "spec": {"schedulerName": "other", "containers": [container]}}
        path = "/api/v1/namespaces/mindx-dl/pods?dryRun=All"
        wait_for(lambda: "needs-chips" in json.dumps(self.api.create(path, probe)), "the webhooks")
