"""Users' jobs on the installed chart, in a namespace of their own."""

import json
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.chart.release import RESOURCE, Release
from tests.testbed.image import IMAGE
from tests.testbed.tools import CHECKOUT, TOOLS
from tests.testbed.waiting import assert_becomes, wait_for

EXAMPLES = CHECKOUT / "deploy/examples"
TABLE_DIRECTORY = "/user/serverid/devindex/config"
NAMESPACE = "jobs"
CORE = f"/api/v1/namespaces/{NAMESPACE}"
_WORKLOADS = "ascendjobs,deployments"
# As the vendor's start scripts do.
POLL = f"""while sleep 0.1; do
  table=$(cat {TABLE_DIRECTORY}/hccl.json 2>/dev/null)
  case $table in *completed*) echo "$table"; exec sleep 3600 ;; esac
done"""


def example(directory: Path) -> list[dict]:
    return list(yaml.safe_load_all(subprocess.check_output([TOOLS / "bin/kubectl", "kustomize", directory])))


def npu_container(name: str, command: list[str], resource: str, count: int) -> dict:
    return {
        "name": name,
        "image": IMAGE,
        "command": command,
        "env": [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        "resources": {"limits": {resource: count}},
    }


class Greeting(NamedTuple):
    """What one rank of the example program has printed, and where."""

    rank: int
    chip: int
    heard: list[int]
    through: str
    pod: str
    node: str


class Jobs:
    """A job's pods are those with its name in the label `app`."""

    def __init__(self, release: Release):
        self._release, self.api = release, release.api
        if not self.api.find(CORE):
            self.api.create("/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
        wait_for(lambda: self.api.find(f"{CORE}/serviceaccounts/default"), "the namespace's account")
        assert_becomes(lambda: {release.allocatable(node) for node in release.nodes}, {8})

    def kubectl(self, *arguments) -> str:
        return self._release.kubectl("--namespace", NAMESPACE, *arguments)

    def apply(self, manifests: list[dict]) -> None:
        file = self._release.nodes[0].scratch() / "manifests.yaml"
        file.write_text(yaml.safe_dump_all(manifests))
        self.kubectl("apply", "--filename", file)

    def deploy(self, name, replicas, chips, command, mounts=(), resource=RESOURCE, **pod_spec) -> None:
        """A Deployment that asks for a rank table."""
        container = npu_container("main", command, resource, chips) | {"volumeMounts": list(mounts)}
        pod = {"containers": [container], "terminationGracePeriodSeconds": 1} | pod_spec
        labels = {"app": name}
        template = {"metadata": {"labels": labels}, "spec": pod}
        deployment = {
            "metadata": {"name": name, "labels": {"ring-controller.atlas": "ascend-910b"}},
            "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
        }
        self.api.create(f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments", deployment)

    def pods(self, job: str) -> list[dict]:
        return self.api.items(f"{CORE}/pods?labelSelector=app={job}")

    def log(self, pod: dict) -> str:
        has_started = pod["status"]["phase"] != "Pending"
        return self.api.get(f"{CORE}/pods/{pod['metadata']['name']}/log") if has_started else ""

    def table(self, job: str) -> dict:
        return json.loads(self.api.get(f"{CORE}/configmaps/rings-config-{job}")["data"]["hccl.json"])

    def state(self, acjob: str) -> str | None:
        found = self.api.get(f"/apis/mindxdl.gitee.com/v1/namespaces/{NAMESPACE}/ascendjobs/{acjob}")
        return next((each["type"] for each in reversed(found.get("status", {}).get("conditions", []))), None)

    def greetings(self, job: str, ranks: int) -> list[Greeting]:
        """Waits until that many ranks have heard from all the others."""
        line = re.compile(r"rank (\d+) on /dev/davinci(\d+) heard from (\[.*\]) through (\S+)")

        def so_far() -> list[Greeting]:
            return sorted(
                Greeting(*map(json.loads, numbers), through, pod["metadata"]["name"], pod["spec"]["nodeName"])
                for pod in self.pods(job)
                for *numbers, through in line.findall(self.log(pod))
            )

        return self.wait_for(lambda: len(found := so_far()) >= ranks and found, f"{ranks} ranks of {job}")

    def tables_read_by(self, job: str, pods: int, **patience) -> list[dict]:
        """For pods that run POLL."""

        def printed():
            logs = [log for log in map(self.log, self.pods(job)) if log.endswith("\n")]
            return len(logs) == pods and list(map(json.loads, logs))

        return self.wait_for(printed, f"the pods of {job} to read their table", **patience)

    def assert_ran_on_the_chosen_chips(self, job: str, greetings: list[Greeting]) -> None:
        """Only a scheduler writes this annotation. The program has compared its devices with hccl.json."""
        listed = {
            server["container_ip"]: sorted(int(device["device_id"]) for device in server["device"])
            for server in self.table(job)["server_list"]
        }
        for pod in self.pods(job):
            chips = sorted(each.chip for each in greetings if each.pod == pod["metadata"]["name"])
            chosen = pod["metadata"]["annotations"][RESOURCE].split(",")
            assert sorted(chosen) == [f"Ascend910-{chip}" for chip in chips]
            assert listed[pod["status"]["podIP"]] == chips

    def wait_for(self, probe, what: str, timeout: float = 120):
        try:
            return wait_for(probe, what, timeout, interval=0.3)
        except TimeoutError as error:
            error.add_note(self.kubectl("describe", f"{_WORKLOADS},pods"))
            for pod in self.api.items(f"{CORE}/pods"):
                error.add_note(f"{pod['metadata']['name']}: {self.log(pod)[-2000:]}")
            raise

    def clear(self) -> None:
        """The pods go by their owner references."""
        self.kubectl("delete", _WORKLOADS, "--all")
        self.wait_for(lambda: not self.api.items(f"{CORE}/pods"), "the pods to go")
        self.kubectl("delete", "configmaps", "--all")
