"""AscendJobs for tests, and a namespace in which to play the kubelet's part."""

import msgspec

from npukube.kube.objects import Loose
from npukube.operator.jobs.spec import read_job
from tests.operator.rig import make_namespace
from tests.testbed.waiting import assert_becomes

CHIP = "huawei.com/Ascend910"
LEADERS = {"pytorch": "Master", "mindspore": "Scheduler", "tensorflow": "Chief"}


def role(replicas=1, chips=8, restart="Never", **container):
    limits = {CHIP: chips} if chips else {}
    main = {"name": "ascend", "image": "train", "resources": {"limits": limits}} | container
    return {"replicas": replicas, "restartPolicy": restart, "template": {"spec": {"containers": [main]}}}


def acjob(name="demo", workers=2, framework="pytorch", restart="Never", roles=None, labels=None, **policy):
    roles = roles or {LEADERS[framework]: role(restart=restart), "Worker": role(workers, restart=restart)}
    return {
        "apiVersion": "mindxdl.gitee.com/v1",
        "kind": "AscendJob",
        "metadata": {"name": name, "labels": {"framework": framework} | (labels or {})},
        "spec": {"replicaSpecs": roles, "runPolicy": policy},
    }


def read(job):
    """As the operator would, had the API server stored it."""
    metadata = job["metadata"] | {"namespace": "team", "uid": "uid"}
    return read_job(msgspec.convert(job | {"metadata": metadata}, Loose))


def pod_status(phase, code=None, restarts=0):
    state = {} if code is None else {"terminated": {"exitCode": code}}
    container = {"name": "ascend", "state": state, "restartCount": restarts, "image": "", "ready": False}
    return {"phase": phase, "containerStatuses": [container]}


def environment(pod, container=0):
    """A field reference is given as its path. The last entry wins."""
    return {
        each["name"]: each["valueFrom"]["fieldRef"]["fieldPath"] if "valueFrom" in each else each["value"]
        for each in pod["spec"]["containers"][container].get("env", ())
    }


class Space:
    def __init__(self, api):
        self.api, self.name = api, make_namespace(api)
        self.core = f"/api/v1/namespaces/{self.name}"
        self.jobs = f"/apis/mindxdl.gitee.com/v1/namespaces/{self.name}/ascendjobs"
        self.groups = f"/apis/scheduling.volcano.sh/v1beta1/namespaces/{self.name}/podgroups"

    def submit(self, job):
        return self.api.create(self.jobs, job)

    def job(self, name="demo"):
        return self.api.find(f"{self.jobs}/{name}")

    def condition(self, name="demo"):
        return self.job(name).get("status", {}).get("conditions", [{}])[-1]

    def restarts(self, name="demo"):
        return int(self.job(name)["metadata"].get("annotations", {}).get("npukube.io/restarts", -1))

    def pods(self, name="demo"):
        """By their names without the job's."""
        found = self.api.items(f"{self.core}/pods?labelSelector=job-name%3D{name}")
        return {pod["metadata"]["name"].removeprefix(f"{name}-"): pod for pod in found}

    def generations(self, name="demo"):
        return {key: int(pod["metadata"]["labels"]["version"]) for key, pod in self.pods(name).items()}

    def reasons(self):
        return {event["reason"] for event in self.api.items(f"{self.core}/events")}

    def await_pods(self, count, name="demo"):
        assert_becomes(lambda: len(self.pods(name)), count)
        return self.pods(name)

    def await_state(self, state, reason=None, name="demo"):
        def probe():
            condition = self.condition(name)
            return condition.get("type"), reason and condition.get("reason")

        assert_becomes(probe, (state, reason))
        return self.condition(name)

    def report(self, pods, phase, code=None, restarts=0, name="demo"):
        for pod in pods:
            status = pod_status(phase, code, restarts)
            self.api.patch(f"{self.core}/pods/{name}-{pod}/status", {"status": status})

    def scale(self, workers, name="demo"):
        self.api.patch(f"{self.jobs}/{name}", {"spec": {"replicaSpecs": {"Worker": {"replicas": workers}}}})

    def remove(self, pod, name="demo"):
        self.api.delete(f"{self.core}/pods/{name}-{pod}")

    def close(self):
        """So that the next test's operator has nothing else to do. No garbage collector runs."""
        self.api.delete(self.jobs)
