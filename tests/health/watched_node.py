"""An embedded node, as an administrator sees and changes it."""

import asyncio
import json
import urllib.request
from contextlib import asynccontextmanager

import psutil

from tests.cluster.commands import Outcome, run_command
from tests.cluster.npu_node import SCHEDULER_CHOOSES
from tests.cluster.pods import chip_numbers, device_names
from tests.health.embedded_node import CONFIG_MAPS, RESOURCE, EmbeddedNode, device_lists
from tests.health.scrape import Scrape
from tests.testbed.waiting import DEADLINE, assert_becomes, wait_for

FAULT_CONFIG = "mindx-dl-fault-config"
ISOLATED = "ManuallySeparateNPU"

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


async def becomes(probe, expected):
    """On a thread, so that the embedded kubelet goes on serving."""
    __tracebackhide__ = True
    await asyncio.to_thread(assert_becomes, probe, expected, interval=0.02)


async def eventually(probe, what):
    __tracebackhide__ = True
    return await asyncio.to_thread(wait_for, probe, what, interval=0.02)


def frequency_rule(code, times, level=ISOLATED):
    return {"EventId": [f"{code:08X}"], "TimeWindow": 86400, "Times": times, "FaultHandling": level}


class WatchedNode(EmbeddedNode):
    @asynccontextmanager
    async def running(self, *flags):
        """Ends with SIGKILL: nothing may depend on an orderly exit."""
        probes = "--enable-healthz=true", "--healthz-address=127.0.0.1:0"
        async with self.plugin(SCHEDULER_CHOOSES, *probes, *flags) as process:
            self._process = psutil.Process(process.pid)
            await self.kubelet.wait_for(lambda: self.kubelet.devices.value, DEADLINE)
            try:
                yield
            finally:
                process.kill()
        await self.kubelet.wait_for(lambda: not self.kubelet.devices.value, DEADLINE)

    async def admin(self, command, *arguments) -> Outcome:
        """`npukube COMMAND` for this node."""
        return await asyncio.to_thread(run_command, self.kubeconfig, command, self.name, *arguments)

    async def run_pod(self, *chips) -> str:
        name = self.create_pod(chips)
        await self.kubelet.admit(name, RESOURCE, len(chips))
        return name

    async def assert_unhealthy(self, *chips):
        """For the kubelet and in the ConfigMap."""
        __tracebackhide__ = True
        await becomes(lambda: (self.unhealthy_at_kubelet(), self.listed("-Unhealthy")), (sorted(chips),) * 2)

    async def episode(self, chip, code):
        """A fault that comes and goes, on a chip that is otherwise well."""
        self.fake.raise_fault(chip, code)
        await self.kubelet.wait_for(lambda: chip in self.unhealthy_at_kubelet(), DEADLINE)
        self.fake.clear_fault(chip, code)
        await self.kubelet.wait_for(lambda: chip not in self.unhealthy_at_kubelet(), DEADLINE)

    async def until_saved(self, is_complete):
        """`is_complete` is given the saved state. Saving trails a change a little."""
        file = self.kubelet.plugin_dir / "npukube/faults.json"
        await eventually(
            lambda: file.exists() and is_complete(json.loads(file.read_text())["content"]),
            f"{file} to catch up",
        )

    def data(self, key) -> str | None:
        config_map = self.api.find(self.config_map_path)
        return config_map and config_map["data"].get(key)

    def listed(self, suffix) -> list[int] | None:
        config_map = self.api.find(self.config_map_path)
        return config_map and chip_numbers(device_lists(config_map)[RESOURCE + suffix])

    def fault_entries(self) -> list[dict]:
        config_map = self.api.find(self.config_map_path)
        return json.loads(device_lists(config_map)[f"{RESOURCE}-Fault"]) if config_map else []

    def levels(self, fault_type="CardUnhealthy") -> dict[int, str]:
        entries = (each for each in self.fault_entries() if each["fault_type"] == fault_type)
        return {chip_numbers(each["npu_name"])[0]: each["fault_level"] for each in entries}

    def isolated(self) -> list[int] | None:
        return None if (names := self.data(ISOLATED)) is None else chip_numbers(names)

    def edit_isolated(self, *chips):
        self.api.patch(self.config_map_path, {"data": {ISOLATED: device_names(chips)}})

    def publish_config(self, files):
        path = f"{CONFIG_MAPS}/{FAULT_CONFIG}"
        data = {name: each if isinstance(each, str) else json.dumps(each) for name, each in files.items()}
        if self.api.find(path):
            self.api.patch(path, {"data": data})
        else:
            self.api.create(CONFIG_MAPS, {"metadata": {"name": FAULT_CONFIG}, "data": data})

    def withdraw_config(self):
        if self.api.find(path := f"{CONFIG_MAPS}/{FAULT_CONFIG}"):
            self.api.delete(path)

    def events(self, reason) -> list[str]:
        query = f"reason={reason},involvedObject.name={self.name}"
        return [each["message"] for each in self.api.items(f"/api/v1/events?fieldSelector={query}")]

    async def event(self, reason, containing) -> str:
        found = await eventually(
            lambda: [each for each in self.events(reason) if containing in each], f"{reason}: {containing}"
        )
        return found[0]

    def scrape(self) -> Scrape:
        """Blocks."""
        (port,) = {each.laddr.port for each in self._process.net_connections() if each.status == "LISTEN"}
        with _direct.open(f"http://127.0.0.1:{port}/metrics", timeout=DEADLINE) as answer:
            return Scrape(answer.read().decode())
