"""Staging pods, cordons and reports on simulated nodes."""

import json

from npukube.wire import cordon, deviceinfo
from tests.operator.rig import make_namespace
from tests.tables.jobs import RESOURCE, template
from tests.testbed.waiting import wait_for

ECC_ERROR, LINK_DOWN = 0x80E18402, 0x81078603


class Scene:
    def __init__(self, api, namespace=None):
        self.api, self.namespace = api, make_namespace(api, namespace)
        self.pods = f"/api/v1/namespaces/{self.namespace}/pods"
        self._made = []

    def create(self, collection, item):
        """It goes with the scene."""
        made = self.api.create(collection, item)
        self._made.append(f"{collection}/{item['metadata']['name']}")
        return made

    def clear(self):
        for path in reversed(self._made):
            if self.api.find(path):
                self.api.delete(path)
        self.api.delete(f"{self.pods}?gracePeriodSeconds=0")

    def pod(self, name, count, resource=RESOURCE, annotations=None, **spec):
        metadata = {"name": name, "annotations": annotations or {}}
        return self.api.create(self.pods, template(count, resource, **spec) | {"metadata": metadata})

    def run(self, name, node, *chips, phase="Running"):
        """On these chips, as after a scheduler's choice."""
        self.pod(
            name, len(chips), annotations={RESOURCE: ",".join(f"Ascend910-{n}" for n in chips)}, nodeName=node
        )
        self.until(name, lambda pod: pod["status"]["phase"] == phase)

    def run_on_slice(self, name, node, resource):
        self.pod(name, 1, resource, nodeName=node)
        self.until(name, lambda pod: pod["status"]["phase"] == "Running")

    def until(self, name, test):
        wait_for(lambda: test(self.api.get(f"{self.pods}/{name}")), f"pod {name}")

    def annotate(self, node, key, value):
        self.api.patch(f"/api/v1/nodes/{node}", {"metadata": {"annotations": {key: value}}})

    def cordon(self, node, chip, reason, since=0):
        self.annotate(node, f"{cordon.CHIP_PREFIX}{chip}", cordon.encode(cordon.Cordon(reason, since)))

    def rewrite_report(self, node, lists=None, update_time=None):
        path = f"/api/v1/namespaces/{deviceinfo.NAMESPACE}/configmaps/{deviceinfo.name_for(node)}"
        old = json.loads(self.api.get(path)["data"][deviceinfo.REPORT_KEY])["DeviceInfo"]
        report = deviceinfo.Report(dict(sorted((old["DeviceList"] | (lists or {})).items())), -2, -2)
        text = deviceinfo.encode(report, update_time or old["UpdateTime"])
        self.api.patch(path, {"data": {deviceinfo.REPORT_KEY: text}})

    def bare_node(self, name, labels):
        """One on which no plugin has ever run."""
        self.create("/api/v1/nodes", {"metadata": {"name": name, "labels": labels}})
