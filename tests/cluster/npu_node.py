"""The test bed's node, fitted with fake chips behind a real libdcmi.so, and the plugins that run on it."""

import itertools
import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from fakedev.node import FakeNode
from fakedev.profiles import PROFILES
from tests.cluster.kubelet_view import KubeletView
from tests.cluster.pods import PODS, Container, Pod, chip_numbers, device_names
from tests.testbed.host import Process
from tests.testbed.link import Link
from tests.testbed.node import Node
from tests.testbed.waiting import assert_becomes, wait_for

PROGRAMS = Path(sys.executable).parent
USER_AGENT = "npukube-device-plugin"
DRIVER = Path("/usr/local/Ascend/driver")
PLUGIN_DIR = Path("/var/lib/kubelet/device-plugins")
NPU_SMI = Path("/usr/local/bin/npu-smi")
CDI_SPEC = Path("/run/cdi/npukube.json")
MOUNT_LISTS = Path("/etc/ascend-docker-runtime.d")
SCHEDULER_CHOOSES = "-volcanoType=true"
CRITICAL_FAULT = 0x80E18402
# What the vendor's manifests grant its plugin. Ours must do with the same.
VENDORS_RULES = {
    "pods": ["get", "list", "watch", "update", "patch"],
    "nodes": ["get", "patch"],
    "nodes/status": ["get", "patch", "update"],
    "configmaps": ["get", "create", "update", "list", "watch"],
    "events": ["create"],
}

_EVENTS = "/api/v1/namespaces/default/events"
_INSTALLED = (
    f"/usr/local/Ascend /usr/local/dcmi {NPU_SMI} /etc/hccn.conf /dev/davinci* /dev/vdavinci* "
    f"{CDI_SPEC} {MOUNT_LISTS}"
)
_ports = itertools.count(11251)


class Plugin(NamedTuple):
    process: Process
    node: Node
    port: int

    def links_down(self) -> set[str] | None:
        """According to /readyz; None while that does not answer."""
        if (answer := self.node.http_get(self.port, "/readyz")) is None:
            return None
        status, body = answer
        down = {line.partition(":")[0] for line in body.splitlines()} if status != 200 else set()
        assert status == (503 if down else 200)
        return down

    def wait_for_log(self, text):
        wait_for(lambda: text in self.process.log(), f"the plugin to log {text!r}")


class NpuNode:
    """As a context manager it leaves the node as it found it, and prints the logs for pytest to show."""

    def __init__(self, cluster, token):
        self.cluster, self.api, self.node = cluster, cluster.api, cluster.nodes[0]
        self.kubelet = KubeletView(self.api, self.node)
        self._node_path = f"/api/v1/nodes/{self.node.name}"
        self.config_map_path = (
            f"/api/v1/namespaces/kube-system/configmaps/mindx-dl-deviceinfo-{self.node.name}"
        )
        self._original_metadata = self.node_object()["metadata"]
        self._processes = []
        self._cleanup = ExitStack()
        self.link = self._cleanup.enter_context(Link(self.node))
        self._kubeconfig = cluster.write_kubeconfig(token, self.link.server)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._cleanup.close()
        for process in self._processes:
            print(f"--- {process.log_path.name}\n{process.log()}")
        self.api.delete(PODS)
        self._remove_what_the_plugin_published()
        self.remove_driver()
        self.node.run("sh", "-c", f"rm -rf {PLUGIN_DIR}/[nA]*.sock {PLUGIN_DIR}/npukube")
        assert_becomes(self.kubelet.bookings, {})
        assert_becomes(self.kubelet.healthy_chips, [])

    def serve(self, profile="910b", *flags) -> Plugin:
        """The usual start: chips, their driver, and a plugin that has offered them all."""
        self.fit(profile)
        plugin = self.start_plugin(*flags)
        self.wait_until_serving(plugin)
        return plugin

    def fit(self, profile="910b", with_driver=True):
        directory = self.node.scratch() / "fake"
        self.node.run(PROGRAMS / "fakedev", "init", directory, "--profile", profile)
        self.fake = FakeNode(directory)
        self.chips = sorted(ids.physical for ids in self.fake.chips)
        self.device_type = PROFILES[profile].family.device_type
        self.resource = f"huawei.com/{self.device_type}"
        if with_driver:
            self.install_driver()
        self.kubelet.wait_until_settled()

    def install_driver(self):
        self.node.run(PROGRAMS / "fakedev", "install", self.fake.directory)

    def remove_driver(self):
        self.node.run("sh", "-c", f"rm -rf {_INSTALLED}")

    def spawn(self, *command, env=None) -> Process:
        self._processes.append(self._cleanup.enter_context(self.node.spawn(*command, env=env)))
        return self._processes[-1]

    def start_plugin(self, *flags, wrapper=()) -> Plugin:
        port = next(_ports)
        command = [*wrapper, PROGRAMS / "npukube", "device-plugin", "--healthz-address", port, *flags]
        process = self.spawn(*command, env={"NODE_NAME": self.node.name, "KUBECONFIG": self._kubeconfig})
        return Plugin(process, self.node, port)

    def wait_until_serving(self, plugin):
        wait_for(lambda: not plugin.process.is_running() or plugin.links_down() == set(), "/readyz")
        assert plugin.process.is_running()
        self.assert_offers_all_but()
        self.kubelet.wait_until_settled()

    def assert_offers_all_but(self, *unhealthy):
        __tracebackhide__ = True
        assert_becomes(self.kubelet.healthy_chips, [chip for chip in self.chips if chip not in unhealthy])

    def assert_offers(self, *slices, without=()):
        """These slices, and whole every chip that is neither theirs nor in `without`."""
        __tracebackhide__ = True
        not_whole = {*without, *(each.chip for each in slices)}
        whole = [device_names([chip], self.device_type) for chip in self.chips if chip not in not_whole]
        assert_becomes(self.kubelet.healthy_devices, sorted(whole + [each.device_id for each in slices]))

    def pod(self, *containers: Container | int, **spec) -> Pod:
        """An unbound pod. A number stands for a container that asks for so many chips."""
        containers = [each if isinstance(each, Container) else Container(each) for each in containers]
        return Pod(self.api, self.node, self.device_type, containers, **spec)

    def run_on(self, *chips) -> Pod:
        """A pod to which the scheduler gave these chips."""
        return self.pod(len(chips)).bind(chips)

    def node_object(self) -> dict:
        return self.api.get(self._node_path)

    def run_on_slice(self, vnpu, script=":") -> Pod:
        """A pod that asks for any one slice of this one's kind."""
        return self.pod(Container(1, script=script, resource=vnpu.resource)).bind()

    def patch_node(self, **metadata):
        self.api.patch(self._node_path, {"metadata": metadata})

    def base_device_infos(self) -> dict:
        return json.loads(self.node_object()["metadata"]["annotations"].get("baseDeviceInfos", "{}"))

    def capacity_and_allocatable(self, resource=None) -> tuple[int, ...]:
        status, resource = self.node_object()["status"], resource or self.resource
        return tuple(int(status[kind].get(resource, 0)) for kind in ("capacity", "allocatable"))

    def warning(self, reason, pod=None) -> str:
        """Waits for one, and returns its message."""
        return wait_for(lambda: self.warnings(reason, pod), f"a {reason} event")[-1]

    def warnings(self, reason, pod=None) -> list[str]:
        """The messages of the Warning events on that pod, or else on the Node."""
        kind, name = ("Pod", pod.name) if pod else ("Node", self.node.name)
        query = f"type=Warning,reason={reason},involvedObject.kind={kind},involvedObject.name={name}"
        return [event["message"] for event in self.api.items(f"{_EVENTS}?fieldSelector={query}")]

    def device_info(self, suffix="") -> str | None:
        """An entry of the ConfigMap's DeviceList, such as the one ending in "-Fault"."""
        if (config_map := self.api.find(self.config_map_path)) is None:
            return None
        return json.loads(config_map["data"]["DeviceInfoCfg"])["DeviceInfo"]["DeviceList"][
            self.resource + suffix
        ]

    def assert_publishes(self, suffix, chips):
        __tracebackhide__ = True
        assert_becomes(
            lambda: None if (names := self.device_info(suffix)) is None else chip_numbers(names), chips
        )

    def _remove_what_the_plugin_published(self):
        if self.api.find(self.config_map_path):
            self.api.delete(self.config_map_path)
        self.api.delete(_EVENTS)
        now = self.node_object()["metadata"]
        kinds = ("labels", "annotations")
        undo = {kind: dict.fromkeys(now[kind]) | self._original_metadata[kind] for kind in kinds}
        self.patch_node(**undo)
