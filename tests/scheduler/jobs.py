"""Submitting jobs to a namespace of their own, and reading what became of them."""

import json

from npukube.workloads.jobs import Kind
from tests.cluster.pods import chip_numbers
from tests.operator.rig import make_namespace
from tests.tables.jobs import RANK, RESOURCE, template
from tests.testbed.waiting import wait_for


class Tenant:
    def __init__(self, api):
        self.api, self.namespace = api, make_namespace(api)
        self._core = f"/api/v1/namespaces/{self.namespace}"
        self._submitted = []

    def submit(self, job):
        kind = next(kind for kind in Kind if kind.title == job["kind"])
        collection = f"/apis/{kind.api_version}/namespaces/{self.namespace}/{kind.plural}"
        self.api.create(collection, job)
        self._submitted.append(path := f"{collection}/{job['metadata']['name']}")
        return path

    def pod(self, name, chips, metadata=None, **fields):
        manifest = template(chips, **fields)
        self.api.create(f"{self._core}/pods", manifest | {"metadata": {"name": name, **(metadata or {})}})

    def delete_pod(self, name):
        self.api.delete(f"{self._core}/pods/{name}")

    def clear(self):
        for path in self._submitted:
            if self.api.find(path):
                self.api.delete(path)
        self.api.delete(f"{self._core}/pods")

    def pods(self, prefix=""):
        found = self.api.items(f"{self._core}/pods")
        alive = (pod for pod in found if "deletionTimestamp" not in pod["metadata"])
        return [pod for pod in alive if pod["metadata"]["name"].startswith(prefix)]

    def bound(self, prefix=""):
        return [pod for pod in self.pods(prefix) if "nodeName" in pod["spec"]]

    def running(self, prefix, count=1):
        """Waits for them. In the order of their ranks."""

        def found():
            pods = [pod for pod in self.pods(prefix) if pod["status"]["phase"] == "Running"]
            return len(pods) == count and pods

        pods = wait_for(found, f"{count} running pods named {prefix}*", interval=0.1)
        return sorted(pods, key=lambda pod: int(pod["metadata"].get("annotations", {}).get(RANK, 0)))

    def table(self, job):
        def completed():
            found = self.api.find(f"{self._core}/configmaps/rings-config-{job}")
            table = json.loads(found["data"]["hccl.json"]) if found else {}
            return table.get("status") == "completed" and table

        return wait_for(completed, f"the table of {job}", interval=0.1)

    def event(self, reason, prefix=""):
        """Waits for one, and returns its message."""

        def messages():
            events = self.api.items(f"{self._core}/events?fieldSelector=reason={reason}")
            return [each["message"] for each in events if each["involvedObject"]["name"].startswith(prefix)]

        return wait_for(messages, f"a {reason} event on {prefix}*", interval=0.1)[-1]

    def describe(self):
        events = self.api.items(f"{self._core}/events")
        return "\n".join(
            f"{each['involvedObject']['name']}: {each['reason']}: {each['message']}" for each in events
        )


def seat(pod, resource=RESOURCE):
    """Its node, and the chips that the scheduler chose."""
    return pod["spec"]["nodeName"], chip_numbers(pod["metadata"]["annotations"][resource])
