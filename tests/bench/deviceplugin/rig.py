"""One node for one benchmark, with our plugin or the vendor's, and a watch on its ConfigMap."""

import json
import shutil
import tempfile
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import grpc

from npukube.demo.kubelet import EmbeddedKubelet
from tests.bench.deviceplugin.sandbox import CREDENTIALS, KUBELET, VENDOR_PROGRAM, NodeStage, Sandbox
from tests.bench.rows import benchmark
from tests.bench.timing import now, time_of
from tests.bench.watch import watching
from tests.cluster.npu_node import PROGRAMS, SCHEDULER_CHOOSES, VENDORS_RULES
from tests.cluster.pods import PODS, chip_numbers
from tests.health.embedded_node import CONFIG_MAPS, ESCALATIONS, RESOURCE, EmbeddedNode, device_lists
from tests.testbed.cluster import SERVER_FROM_NODES

comparison = partial(benchmark, stage=NodeStage, compared=True)


class _Kubelet(EmbeddedKubelet):
    async def start(self):
        """The vendor's plugin calls the older PodResources service, which has the same messages."""
        await super().start()
        listing = grpc.unary_unary_rpc_method_handler(self.List, None, lambda each: each.SerializeToString())
        service = grpc.method_handlers_generic_handler("v1alpha1.PodResourcesLister", {"List": listing})
        self._server.add_generic_rpc_handlers([service])


class Rig(EmbeddedNode):
    def __init__(self, setting, directory, kubelet, config_maps):
        super().__init__(setting.cluster, SERVER_FROM_NODES, setting.profile, directory, kubelet)
        self._setting, self._config_maps = setting, config_maps
        self.is_vendor = setting.variant.is_vendor
        # Every real Node has both, and the vendor's plugin counts on that.
        marks = {kind: {"kubernetes.io/hostname": self.name} for kind in ("labels", "annotations")}
        self.api.patch(f"/api/v1/nodes/{self.name}", {"metadata": marks})
        self.sandbox = Sandbox(setting.stage.node, directory, self.fake)
        self.meter = self.sandbox.meter
        self.environ = {name: self._environ[name] for name in ("NODE_NAME", "KUBECONFIG")}
        if setting.variant.driver_delay:
            self.fake.slow(setting.variant.driver_delay / 1000)
        # Chips fail here again and again, and must not be isolated for it.
        self.write_config(ESCALATIONS, {})
        if self.is_vendor:
            self._give_pod_credentials(directory / CREDENTIALS)

    def _give_pod_credentials(self, directory):
        # It also reads the kubelet's /pods, which the node's real kubelet answers.
        rules = [
            {"apiGroups": [""], "resources": [kind], "verbs": verbs}
            for kind, verbs in (VENDORS_RULES | {"nodes/proxy": ["get"]}).items()
        ]
        self.api.patch(f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{self.name}", {"rules": rules})
        [user] = json.loads(Path(self.environ["KUBECONFIG"]).read_text())["users"]
        directory.mkdir(parents=True)
        (directory / "token").write_text(user["user"]["token"])
        shutil.copy(self._setting.cluster.directory / "cert.pem", directory / "ca.crt")
        self.environ = self._setting.stage.pod_environ | {"NODE_NAME": self.name}

    def discounted_ms(self) -> float:
        """The CPU time that the fake has taken in the vendor's process. Ours is forgiven nothing."""
        return self.meter.read().cpu_ms if self.is_vendor else 0

    def clock(self) -> float:
        return now() - self.discounted_ms()

    @asynccontextmanager
    async def plugin(self, *flags):
        ours = PROGRAMS / "npukube", "device-plugin", f"--fault-config-dir={self.config_dir}"
        command = *([VENDOR_PROGRAM] if self.is_vendor else ours), "--enable-healthz=false", *flags
        self.meter.reset()
        async with self.sandbox.running(command, self.environ, self.log) as process:
            self.started = process.at
            yield process

    @asynccontextmanager
    async def serving(self, flag=SCHEDULER_CHOOSES):
        async with self.plugin(flag) as process:
            await self.until_kubelet_has(lambda unhealthy: not unhealthy)
            await time_of(self.until_config_map_has(lambda unhealthy: not unhealthy))
            self.calls_to_start = self.meter.read().calls
            await self._setting.start_line.wait()
            yield process

    async def admit(self, name, count):
        """Like the real kubelet, it asks for a preference only if the plugin offers one."""
        kubelet = self.kubelet
        if kubelet.registrations.value[-1].options.get_preferred_allocation_available:
            return await kubelet.admit(name, RESOURCE, count)
        chosen = sorted(kubelet.healthy(RESOURCE) - kubelet.booked().keys())[:count]
        answer = await kubelet.allocate(RESOURCE, chosen)
        kubelet.pods["default", name] = {"main": (RESOURCE, chosen)}
        return answer

    def next_registration(self):
        """An awaitable for the first registration after this call."""
        seen = len(self.kubelet.registrations.value)
        return self.kubelet.wait_for(lambda: len(self.kubelet.registrations.value) > seen)

    async def until_kubelet_has(self, accept):
        """`accept` is given the unhealthy chips. A plugin that lists nothing is never accepted."""
        await self.kubelet.wait_for(
            lambda: (unhealthy := self.unhealthy_at_kubelet()) is not None and accept(unhealthy)
        )

    async def until_config_map_has(self, accept):
        def is_accepted(config_map):
            return accept(chip_numbers(device_lists(config_map)[f"{RESOURCE}-Unhealthy"]))

        await self._config_maps.until(self.config_map_name, is_accepted)

    async def until_published(self):
        await self._config_maps.until(self.config_map_name, bool)

    async def delete_config_map(self):
        self.api.delete(self.config_map_path)
        await time_of(self._config_maps.until_absent(self.config_map_name))


@asynccontextmanager
async def _kubelet_in(directory):
    """Through a link, since a socket's path is limited and a slice's socket has a long name."""
    directory.mkdir()
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        link = Path(short, KUBELET)
        link.symlink_to(directory)
        async with _Kubelet(link) as kubelet:
            yield kubelet


@asynccontextmanager
async def new_rig(setting):
    directory = setting.stage.node.scratch()
    async with (
        _kubelet_in(directory / KUBELET) as kubelet,
        watching(setting.cluster, CONFIG_MAPS) as config_maps,
    ):
        rig = Rig(setting, directory, kubelet, config_maps)
        try:
            yield rig
        except Exception as error:
            if rig.log.exists():
                error.add_note(f"The plugin's log ends:\n{rig.log.read_text()[-3000:]}")
            raise
        rig.api.delete(PODS)
