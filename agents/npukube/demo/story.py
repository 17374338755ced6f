"""The demo itself. Everything that it prints comes from the plugin's gRPC answers or from our commands."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import grpc

from npukube.demo.kubelet import EmbeddedKubelet
from npukube.demo.process import plugin_process, run_program
from npukube.deviceplugin.books import BOOKING_LAG
from npukube.domain.devices import parse_device
from npukube.domain.ids import PhysicalId
from npukube.domain.injection import VISIBLE_DEVICES

RESOURCE = "huawei.com/Ascend910"
SLICE_RESOURCE = RESOURCE + "-16c"
FAULT = 0x80E18402
RING = 4


class Hardware(Protocol):
    def raise_fault(self, chip: PhysicalId, code: int) -> None: ...

    def clear_fault(self, chip: PhysicalId, code: int) -> None: ...


async def tell(scratch: Path, fake_dir: Path, hardware: Hardware, say: Callable[[str], None]) -> None:
    environ = {"NPUKUBE_FAKE": str(fake_dir), "NODE_NAME": "demo"}
    log = scratch / "plugin.log"
    async with EmbeddedKubelet(scratch) as kubelet, plugin_process(kubelet, environ, log):
        say("The real device plugin, on a fake Atlas 800: eight chips in two rings. No NPU is involved.\n")
        try:
            await _Story(kubelet, fake_dir, hardware, say).play()
        except TimeoutError as error:
            raise SystemExit(f"{error}. Its log:\n{log.read_text()}") from None


class _Story:
    def __init__(
        self, kubelet: EmbeddedKubelet, fake_dir: Path, hardware: Hardware, say: Callable[[str], None]
    ) -> None:
        self._fake_dir = fake_dir
        self._kubelet = kubelet
        self._hardware = hardware
        self._say = say

    async def play(self) -> None:
        kubelet = self._kubelet
        elapsed = await self._time_until(lambda: kubelet.healthy(RESOURCE))
        self._show(f"1. The plugin registers {RESOURCE} ({elapsed})")

        self._say("2. Pods arrive. Small ones are packed together, so that a whole ring stays free")
        await self._admit("serve-a", 1)
        await self._admit("serve-b", 2)
        training_chips = await self._admit("train", 4)
        self._show()

        (spare,) = kubelet.healthy(RESOURCE) - kubelet.booked().keys()
        chip = PhysicalId(int(spare.rpartition("-")[2]))
        elapsed = await self._time_until(
            lambda: spare not in kubelet.healthy(RESOURCE), lambda: self._hardware.raise_fault(chip, FAULT)
        )
        self._say(f"3. Chip {chip} raises fault {FAULT:08X}. The kubelet knows after {elapsed}")
        await self._admit("serve-c", 1)
        self._show()

        elapsed = await self._time_until(
            lambda: spare in kubelet.healthy(RESOURCE), lambda: self._hardware.clear_fault(chip, FAULT)
        )
        self._say(f"4. The fault clears. The chip is back after {elapsed}")
        await self._admit("serve-c", 1)
        self._show()

        self._say(f"5. serve-c ends, and an administrator splits chip {chip}. The plugin is not restarted")
        kubelet.remove("serve-c")
        # Until the kubelet's list could show a fresh allocation, the plugin trusts its own record of it.
        await asyncio.sleep(BOOKING_LAG)
        where = ("-i", str(chip), "-c", "0")
        for _ in range(2):
            await self._smi("set", "-t", "create-vnpu", *where, "-f", "vir16")
        await kubelet.wait_for(lambda: len(kubelet.healthy(SLICE_RESOURCE)) == 2)
        vnpu = await self._admit("notebook", 1, SLICE_RESOURCE)
        await self._smi("set", "-t", "destroy-vnpu", *where, "-v", vnpu)
        self._show()

        self._say("6. hccl.json for train, checked against HCCL's rules. On a cluster the operator writes it")
        arguments = ("ranktable", "generate", training_chips, "--roce", "--server-id=demo")
        status, table = await run_program("main", kubelet, self._fake_dir, *arguments)
        if status:
            raise SystemExit(status)
        self._say(f"   $ npukube {' '.join(arguments)}\n{table.strip()}")

    async def _smi(self, *arguments: str) -> None:
        status, output = await run_program("smi", self._kubelet, self._fake_dir, *arguments)
        self._say(
            f"   $ npu-smi {' '.join(arguments)}\n     {output.rpartition(' : ')[2].strip()} (exit {status})"
        )

    async def _admit(self, pod: str, count: int, resource: str = RESOURCE) -> str:
        """The numbers of its devices."""
        try:
            answer = await self._kubelet.admit(pod, resource, count)
        except grpc.aio.AioRpcError as error:
            self._say(f"   {pod:8} wants {count}: refused ({error.details()})")
            return ""
        nodes = " ".join(node.container_path for node in answer.devices if node.container_path[-1].isdigit())
        self._say(f"   {pod:8} wants {count}: {VISIBLE_DEVICES}={answer.envs[VISIBLE_DEVICES]}  {nodes}")
        return answer.envs[VISIBLE_DEVICES]

    async def _time_until(
        self, condition: Callable[[], object], cause: Callable[[], None] = lambda: None
    ) -> str:
        started = time.perf_counter()
        cause()
        await self._kubelet.wait_for(condition)
        return f"{(time.perf_counter() - started) * 1000:.1f} ms"

    def _show(self, heading: str = "") -> None:
        booked = self._kubelet.booked()
        states: dict[int, list[str]] = {}
        for listed in self._kubelet.devices.value.values():
            for name, entry in listed.items():
                if device := parse_device(name):
                    state = booked.get(name, "free") if entry.health == "Healthy" else "UNHEALTHY"
                    states.setdefault(device.chip, []).append(state)
        cells = [f"[{chip} {' | '.join(parts):9}]" for chip, parts in sorted(states.items())]
        rings = [
            f"   ring {at // RING}  {' '.join(cells[at : at + RING])}" for at in range(0, len(cells), RING)
        ]
        self._say("\n".join([heading, *rings, ""]))
