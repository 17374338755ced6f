"""A node without a real kubelet: fake chips, the embedded kubelet, and a Node on the real API server."""

import itertools
import json
import time

from fakedev.node import FakeNode
from npukube.demo.process import plugin_process
from tests.cluster.npu_node import VENDORS_RULES
from tests.cluster.pods import PODS, PREDICATE_TIME, chip_numbers, device_names

RESOURCE = "huawei.com/Ascend910"
CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps"
LEVELS = "faultCode.json"
ESCALATIONS = "faultCustomization.json"

_ACCOUNTS = "/api/v1/namespaces/default/serviceaccounts"
_serial = itertools.count()


def device_lists(config_map) -> dict[str, str]:
    return json.loads(config_map["data"]["DeviceInfoCfg"])["DeviceInfo"]["DeviceList"]


class EmbeddedNode:
    def __init__(self, cluster, server, profile, directory, kubelet):
        self.api, self.kubelet, self.kubeconfig = cluster.api, kubelet, cluster.kubeconfig
        self.fake = FakeNode.create(directory / "fake", profile)
        self.chips = sorted(ids.physical for ids in self.fake.chips)
        self.log = directory / "plugin.log"
        self.config_dir = directory
        # Also that of its service account and role.
        self.name = f"embedded-{next(_serial)}"
        self.config_map_name = f"mindx-dl-deviceinfo-{self.name}"
        self.config_map_path = f"{CONFIG_MAPS}/{self.config_map_name}"
        token = cluster.service_account(self.name, VENDORS_RULES)
        self._environ = {
            "NODE_NAME": self.name,
            "KUBECONFIG": str(cluster.write_kubeconfig(token, server)),
            "NPUKUBE_FAKE": str(self.fake.directory),
        }
        status = {"addresses": [{"type": "InternalIP", "address": "192.0.2.1"}]}
        self.api.create("/api/v1/nodes", {"metadata": {"name": self.name}, "status": status})
        # Pods need it, and no controller runs that would make it.
        if not self.api.find(f"{_ACCOUNTS}/default"):
            self.api.create(_ACCOUNTS, {"metadata": {"name": "default"}})

    def plugin(self, *flags):
        flags = (f"--fault-config-dir={self.config_dir}", *flags)
        return plugin_process(self.kubelet, self._environ, self.log, flags)

    def write_config(self, file, content):
        draft = self.config_dir / "draft"
        draft.write_text(json.dumps(content))
        draft.replace(self.config_dir / file)

    def unhealthy_at_kubelet(self) -> list[int] | None:
        """None unless the plugin lists every chip."""
        devices = self.kubelet.devices.value.get(RESOURCE, {})
        unhealthy = ",".join(name for name, device in devices.items() if device.health != "Healthy")
        return chip_numbers(unhealthy) if len(devices) == len(self.chips) else None

    def create_pod(self, chips) -> str:
        """Bound to this node, and annotated as a scheduler would leave it."""
        name = f"pod-{next(_serial)}"
        choice = {RESOURCE: device_names(chips), PREDICATE_TIME: str(time.time_ns())}
        container = {"name": "main", "image": "none", "resources": {"limits": {RESOURCE: len(chips)}}}
        spec = {"nodeName": self.name, "terminationGracePeriodSeconds": 0, "containers": [container]}
        metadata = {"name": name, "annotations": choice}
        self.api.create(PODS, {"metadata": metadata, "spec": spec})
        return name

    def end_pod(self, name):
        self.kubelet.remove(name)
        self.api.delete(f"{PODS}/{name}")
