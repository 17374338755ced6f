"""The chart as installed on a test bed."""

from typing import NamedTuple

from tests.cluster.pods import Container, Pod
from tests.testbed import helm
from tests.testbed.audit import Request
from tests.testbed.cluster import Cluster
from tests.testbed.node import Node
from tests.testbed.waiting import assert_becomes, wait_for

RESOURCE = "huawei.com/Ascend910"
SLICE = "huawei.com/Ascend910-5c.1cpu.16g"
FAKE_DIRECTORY = "/run/npukube-fake"
_ROLLOUT_DEADLINE = 180
_PROGRAMS = ("npukube", "kube-scheduler")


class Daemon(NamedTuple):
    component: str
    namespace: str
    workload: str
    port: int

    @property
    def account(self) -> str:
        return f"npukube-{self.component}"

    @property
    def user(self) -> str:
        return f"system:serviceaccount:{self.namespace}:{self.account}"


PLUGIN = Daemon("device-plugin", helm.NAMESPACE, "npukube-device-plugin", 11251)
NODED = Daemon("noded", "mindx-dl", "noded", 11255)
CLUSTERD = Daemon("clusterd", "mindx-dl", "npukube-clusterd", 11253)
OPERATOR = Daemon("operator", "mindx-dl", "npukube-operator", 11252)
SCHEDULER = Daemon("scheduler", "mindx-dl", "npukube-scheduler", 11260)
NODE_DAEMONS = (PLUGIN, NODED)
CLUSTER_DAEMONS = (CLUSTERD, OPERATOR, SCHEDULER)
DAEMONS = NODE_DAEMONS + CLUSTER_DAEMONS


class Release:
    def __init__(self, cluster: Cluster):
        self.cluster, self.api, self.nodes = cluster, cluster.api, cluster.nodes
        self._audit = cluster.audit()
        self._values: dict | None = None
        self.jobs: list[Pod] = []

    def deploy(self, values: dict, meanwhile=lambda: None) -> None:
        if values != self._values:
            helm.deploy(self.cluster.kubeconfig, values, wait=False)
            self._values = values
            self._wait_for_rollout(meanwhile)

    def roll_back(self, meanwhile) -> None:
        self._values = None
        helm.helm("rollback", helm.RELEASE, kubeconfig=self.cluster.kubeconfig)
        self._wait_for_rollout(meanwhile)

    def requests(self, daemons=DAEMONS) -> list[Request]:
        """All that the daemons have asked of the API server, without the tests' use of their tokens."""
        users = {daemon.user for daemon in daemons}
        return [each for each in self._audit.requests(_PROGRAMS) if each.user in users]

    def refused(self, daemons=DAEMONS) -> list[Request]:
        """By a role or an admission policy."""
        requests = self.requests(daemons)
        assert {each.user for each in requests} == {daemon.user for daemon in daemons}
        return [each for each in requests if each.status in (401, 403, 422)]

    def kubectl(self, *arguments) -> str:
        return self.nodes[0].run("kubectl", *arguments).stdout

    def node_object(self, node: Node) -> dict:
        return self.api.get(f"/api/v1/nodes/{node.name}")

    def allocatable(self, node: Node, resource: str = RESOURCE) -> int:
        return int(self.node_object(node)["status"]["allocatable"].get(resource, 0))

    def choose_layout(self, node: Node, layout: str | None) -> None:
        labels = {"npukube.io/vnpu-layout": layout}
        self.api.patch(f"/api/v1/nodes/{node.name}", {"metadata": {"labels": labels}})

    def pods(self, daemon: Daemon) -> list[dict]:
        selector = f"labelSelector=app.kubernetes.io/component={daemon.component}"
        return self.api.items(f"/api/v1/namespaces/{daemon.namespace}/pods?{selector}")

    def pod_name(self, daemon: Daemon, node: Node) -> str:
        """A cluster daemon's only pod, wherever it runs."""
        (name,) = (
            pod["metadata"]["name"]
            for pod in self.pods(daemon)
            if daemon in CLUSTER_DAEMONS or pod["spec"]["nodeName"] == node.name
        )
        return name

    def exec(self, daemon: Daemon, node: Node, *command) -> str:
        target = ("-n", daemon.namespace, self.pod_name(daemon, node), "-c", daemon.component)
        return node.run("kubectl", "exec", *target, "--", *command).stdout

    def fakedev(self, node: Node, command: str, *arguments) -> str:
        return self.exec(PLUGIN, node, "fakedev", command, FAKE_DIRECTORY, *arguments)

    def log(self, daemon: Daemon, node: Node) -> str:
        return self.api.get(f"/api/v1/namespaces/{daemon.namespace}/pods/{self.pod_name(daemon, node)}/log")

    def http_get(self, daemon: Daemon, node: Node, path: str) -> str:
        pod = f"{self.pod_name(daemon, node)}:{daemon.port}"
        return self.api.get(f"/api/v1/namespaces/{daemon.namespace}/pods/{pod}/proxy{path}")

    def job(self, node: Node, chips: int, script: str = ":", labels: dict | None = None) -> Pod:
        assert_becomes(lambda: self.allocatable(node), 8)
        pod = Pod(self.api, node, "Ascend910", [Container(chips, script=script)])
        self.jobs.append(pod)
        self.api.patch(f"/api/v1/namespaces/default/pods/{pod.name}", {"metadata": {"labels": labels or {}}})
        return pod.bind()

    def end_jobs(self) -> None:
        while self.jobs:
            pod = self.jobs.pop()
            pod.delete()
            wait_for(
                lambda uid=pod.uid: (
                    not any(n.path(f"/var/lib/kubelet/pods/{uid}").exists() for n in self.nodes)
                ),
                "the kubelet to let the pod go",
            )

    def _wait_for_rollout(self, meanwhile) -> None:
        def is_done() -> bool:
            meanwhile()
            return all(map(self._is_rolled_out, DAEMONS))

        try:
            wait_for(is_done, "the rollout", _ROLLOUT_DEADLINE, interval=0.2)
        except TimeoutError as error:
            error.add_note(self.kubectl("describe", "pods", "--all-namespaces"))
            raise

    def _is_rolled_out(self, daemon: Daemon) -> bool:
        if daemon in NODE_DAEMONS:
            plural, fields = "daemonsets", ("updatedNumberScheduled", "numberAvailable")
        else:
            plural, fields = "deployments", ("updatedReplicas", "availableReplicas")
        found = self.api.find(f"/apis/apps/v1/namespaces/{daemon.namespace}/{plural}/{daemon.workload}")
        if not found:
            return not self.pods(daemon)
        status, wanted = found["status"], found["spec"].get("replicas", len(self.nodes))
        counts = {*map(status.get, fields), len(self.pods(daemon))}
        return status.get("observedGeneration") == found["metadata"]["generation"] and counts == {wanted}
