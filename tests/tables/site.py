"""One namespace's workloads and their tables, on a real API server."""

import json

from npukube.workloads.jobs import Kind
from tests.operator.rig import lax_crd, make_namespace
from tests.tables.jobs import RANK, kind_of, running_pod
from tests.testbed.waiting import wait_for

VCJOB_CRD = lax_crd("batch.volcano.sh", "v1alpha1", "Job")
INITIALIZING = {"status": "initializing"}


class Site:
    def __init__(self, api):
        self.api = api
        self.namespace = make_namespace(api)
        self.core = f"/api/v1/namespaces/{self.namespace}"
        self._nodes = set()

    def clear(self):
        for kind in Kind:
            self.api.delete(self._collection(kind))
        self.api.delete(f"{self.core}/pods?gracePeriodSeconds=0")
        for node in self._nodes:
            self.api.delete(f"/api/v1/nodes/{node}")

    def submit(self, job):
        return self.api.create(self._collection(kind_of(job)), job)

    def path_of(self, job):
        return f"{self._collection(kind_of(job))}/{job['metadata']['name']}"

    def add_pod(self, job, name, node, chips, **details):
        """As a job controller, a scheduler and a node would leave it. `job` is as the server returned it."""
        pod = hand_made_pod(self.namespace, job, name, node, chips, **details)
        # Kubernetes collects the pods of a node that does not exist. This one has no room for others.
        if (node_name := pod["spec"]["nodeName"]) not in self._nodes:
            self.api.create("/api/v1/nodes", {"metadata": {"name": node_name}})
            self._nodes.add(node_name)
        self.api.create(f"{self.core}/pods", pod)
        self.api.patch(f"{self.core}/pods/{name}/status", {"status": pod["status"]})

    def pods(self):
        return [
            pod for pod in self.api.items(f"{self.core}/pods") if "deletionTimestamp" not in pod["metadata"]
        ]

    def ranks(self):
        return {
            pod["metadata"]["name"]: pod["metadata"].get("annotations", {}).get(RANK) for pod in self.pods()
        }

    def map_path(self, name):
        return f"{self.core}/configmaps/rings-config-{name}"

    def config_map(self, name):
        return self.api.find(self.map_path(name))

    def table(self, name):
        config_map = self.config_map(name)
        return config_map and json.loads(config_map["data"]["hccl.json"])

    def completed(self, name, servers):
        """Waits for a table of so many servers, all of them pods that are there now."""

        def current():
            listed = (table := self.table(name) or {}).get("server_list", [])
            addresses = {pod["status"].get("podIP") for pod in self.pods()}
            return (
                len(listed) == servers and all(each["container_ip"] in addresses for each in listed) and table
            )

        return wait_for(current, f"a table of {servers} servers for {name}")

    def version(self, name):
        return int(self.config_map(name)["data"]["version"])

    def awaiting(self, name):
        return (
            (self.config_map(name) or {"metadata": {}})["metadata"]
            .get("annotations", {})
            .get("npukube.io/awaiting")
        )

    def events(self, reason):
        return self.api.items(f"{self.core}/events?fieldSelector=reason={reason}")

    def event(self, reason, text="", about=None):
        def matching():
            events = (each for each in self.events(reason) if about in (None, each["involvedObject"]["name"]))
            return [event for event in events if text in event["message"]]

        return wait_for(matching, f"a {reason} event with {text!r}")[0]

    def _collection(self, kind):
        return f"/apis/{kind.api_version}/namespaces/{self.namespace}/{kind.plural}"


def hand_made_pod(namespace, job, name, node, chips, **details):
    pod = running_pod(job, name, node, chips, **details)
    del pod["metadata"]["uid"]
    pod["metadata"]["namespace"] = namespace
    pod["spec"]["terminationGracePeriodSeconds"] = 0
    return pod
