"""The controls of a fake node. Chips are named by physical id, and every process sees a change at once."""

import ipaddress
import math
import time
from pathlib import Path
from typing import Any

from fakedev import events, recorded, slicing
from fakedev.bmc import FakeBmc
from fakedev.calls.table import CHIP_CALLS
from fakedev.devices import change_node
from fakedev.errors import FakeError
from fakedev.numa import two_cpu_lists
from fakedev.state import Chip, Delay, Fault, NodeState, Process, new_node
from fakedev.store import Store
from npukube.domain.chips import ChipIds
from npukube.domain.ids import VnpuId
from npukube.domain.readings import Assertion, FaultEvent, Severity
from npukube.domain.templates import Units
from npukube.domain.vnpus import Vnpu
from npukube.driver import abi

# The driver lists no more than this.
_MAX_PROCESSES = 64


class FakeNode:
    def __init__(self, directory: Path) -> None:
        self._store = Store(directory)
        self.directory = self._store.directory
        self.bmc = FakeBmc(self._store)
        self.chips: list[ChipIds] = [chip.ids for chip in self._store.read().chips]

    @classmethod
    def create(cls, directory: Path, profile: str | Path, node_index: int = 0) -> "FakeNode":
        """Makes a node, in place of any that the directory held: a healthy one, or as a file recorded it."""
        if isinstance(profile, Path):
            node = recorded.load(profile, node_index)
        else:
            node = new_node(profile, node_index, two_cpu_lists())
        directory.mkdir(parents=True, exist_ok=True)
        store = Store(directory)
        with store.locked():
            store.write(node)
        return cls(directory)

    def raise_fault(
        self, chip: int, code: int, severity: Severity = Severity.CRITICAL, event: bool = True
    ) -> None:
        """With `event` false, only polling finds the fault."""
        fault = _new_fault(code, severity)
        with self._store.locked():
            target = self._store.read().chip(chip)
            self._write_chip(target._replace(faults=(*_other_faults(target, code), fault)))
            if event:
                self._announce(target, fault, Assertion.RAISED)

    def clear_fault(self, chip: int, code: int, event: bool = True) -> None:
        with self._store.locked():
            target = self._store.read().chip(chip)
            fault = next((fault for fault in target.faults if fault.code == code), None)
            if fault is None:
                standing = ", ".join(f"0x{fault.code:08X}" for fault in target.faults) or "none"
                raise FakeError(f"chip {chip} has no fault 0x{code:08X}; it has {standing}")
            self._write_chip(target._replace(faults=_other_faults(target, code)))
            if event:
                self._announce(target, fault, Assertion.RECOVERED)

    def one_off(self, chip: int, code: int, severity: Severity = Severity.CRITICAL) -> None:
        """An event that leaves nothing for polling to find."""
        self._announce(self._store.read().chip(chip), _new_fault(code, severity), Assertion.ONE_OFF)

    def set_health(self, chip: int, severity: Severity | None) -> None:
        """Makes the chip report at least this severity, with no code and no event."""
        self._change_chip(chip, forced_health=severity)

    def drop(self, chip: int) -> None:
        """Takes the chip off the bus. Its ids, which the library has in memory, still resolve."""
        self._change_chip(chip, dropped=True)

    def hide(self, chip: int) -> None:
        """Leaves the chip's whole card out of the list that dcmi_init builds."""
        self._change_chip(chip, hidden=True)

    def restore(self, chip: int) -> None:
        self._change_chip(chip, dropped=False, hidden=False)

    def set_ip(self, chip: int, ip: str | None) -> None:
        node = self._store.read()
        if not node.profile.family.has_roce_port:
            raise FakeError(f"the chips of a {node.profile_name} node have no RoCE port")
        try:
            address = None if ip is None else str(ipaddress.ip_address(ip))
        except ValueError as error:
            raise FakeError(str(error)) from None
        self._change_chip(chip, ip=address)

    def vnpus(self, chip: int) -> list[Vnpu]:
        slices = self._store.read().chip(chip).slices
        return [Vnpu(VnpuId(s.id), s.template, s.group, s.container, s.is_open) for s in slices]

    def create_vnpu(
        self, chip: int, template: str, vnpu: int | None = None, group: int | None = None
    ) -> VnpuId:
        """As the vendor's tool would: the driver's limits hold, but nobody asks who has the chip."""
        units = slicing.template_units(self._store.read().profile, template)
        return self._add_slice(chip, template, units, vnpu, group)

    def plant_vnpu(self, chip: int, template: str, cores: int = 1) -> VnpuId:
        """A vNPU under any template name, as a newer driver might make. It takes one AI CPU."""
        if not 0 < len(template.encode()) < abi.VdevQueryInfo.name.size:
            raise FakeError(f"template name {template!r} must have 1 to 15 bytes")
        if cores < 1:
            raise FakeError(f"a vNPU cannot have {cores} cores")
        return self._add_slice(chip, template, Units(cores, ai_cpus=1))

    def destroy_vnpu(self, chip: int, vnpu: int) -> None:
        """Whoever is using it. 65535 destroys all of the chip's."""
        change_node(self._store, lambda node: slicing.without_slice(node, node.chip(chip), vnpu))

    def use_vnpu(self, chip: int, vnpu: int, is_open: bool = True, container: int = 0) -> None:
        """What the driver reports of a vNPU's user. Nothing else sets these."""
        if not 0 <= container < 2**64:
            raise FakeError(f"container id {container:#x} does not fit in 64 bits")

        def use(node: NodeState) -> NodeState:
            piece = slicing.find_slice(node, node.chip(chip), vnpu)
            return slicing.with_slice(
                node, node.chip(chip), piece._replace(is_open=is_open, container=container)
            )

        change_node(self._store, use)

    def set_smp_mode(self, smp: bool) -> None:
        """A 910A's work mode, which is set in the BMC. vNPUs need the other one, AMP."""
        change_node(self._store, lambda node: slicing.with_smp_mode(node, smp))

    def reboot(self) -> None:
        """Ends all use of the chips. A vNPU returns only if recovery is on, and was when it was made."""
        change_node(self._store, slicing.rebooted)

    def set_process(self, chip: int, pid: int, memory_mb: int | None) -> None:
        """Shows a process as holding this much of the chip's memory, or with None as ended."""
        if not 0 < pid < 2**31:
            raise FakeError(f"{pid} is not a process id")
        with self._store.locked():
            node = self._store.read()
            processes = [process for process in node.chip(chip).processes if process.pid != pid]
            if memory_mb is not None:
                left = node.profile.memory_mb - sum(process.memory_mb for process in processes)
                if not 0 <= memory_mb <= left:
                    raise FakeError(f"a process cannot hold {memory_mb} MB; chip {chip} has {left} MB left")
                if len(processes) == _MAX_PROCESSES:
                    raise FakeError(f"chip {chip} already has {_MAX_PROCESSES} processes")
                processes.append(Process(pid, memory_mb))
            self._write_chip(node.chip(chip)._replace(processes=tuple(processes)))

    def hang(self, call: str | None = None, chip: int | None = None) -> None:
        """Blocks a call, or all of them, until `resume`. With a chip, only the calls that reach it."""
        self._add_delay(call, chip, None)

    def slow(self, seconds: float, call: str | None = None, chip: int | None = None) -> None:
        if not (math.isfinite(seconds) and seconds >= 0):
            raise FakeError(f"a call cannot take {seconds} seconds")
        self._add_delay(call, chip, seconds)

    def resume(self) -> None:
        """Ends every hang and slowness. The calls that they held return."""
        self._change_node(delays=())

    def set_ready(self, ready: bool) -> None:
        """Until the driver is ready, dcmi_init and every other call fail."""
        self._change_node(ready=ready)

    def refuse_subscription(self, refuse: bool) -> None:
        self._change_node(refuses_subscription=refuse)

    def _add_slice(
        self, chip: int, template: str, units: Units, vnpu: int | None = None, group: int | None = None
    ) -> VnpuId:
        made = []

        def add(node: NodeState) -> NodeState:
            made.append(slicing.new_slice(node, node.chip(chip), template, units, vnpu, group))
            return slicing.with_slice(node, node.chip(chip), made[0])

        change_node(self._store, add)
        return VnpuId(made[0].id)

    def _add_delay(self, call: str | None, chip: int | None, seconds: float | None) -> None:
        name = None if call is None else _function_name(call, on_one_chip=chip is not None)
        with self._store.locked():
            node = self._store.read()
            delay = Delay(name, None if chip is None else node.chip(chip).ids.physical, seconds)
            others = (other for other in node.delays if (other.call, other.chip) != (name, chip))
            self._store.write(node._replace(delays=(*others, delay)))

    def _change_node(self, **changes: Any) -> None:
        with self._store.locked():
            self._store.write(self._store.read()._replace(**changes))

    def _change_chip(self, chip: int, **changes: Any) -> None:
        with self._store.locked():
            self._write_chip(self._store.read().chip(chip)._replace(**changes))

    def _write_chip(self, chip: Chip) -> None:
        self._store.write(self._store.read().with_chip(chip))

    def _announce(self, chip: Chip, fault: Fault, assertion: Assertion) -> None:
        event = FaultEvent(chip.ids.logic, fault.code, fault.severity, assertion)
        events.publish(self.directory, event, fault.raised_ms)


def _new_fault(code: int, severity: Severity) -> Fault:
    # Zero marks an empty slot in the driver's list of codes.
    if not 0 < code <= 0xFFFFFFFF:
        raise FakeError(f"fault code {code:#x} is outside 0x1 to 0xffffffff")
    return Fault(code, severity, time.time_ns() // 1_000_000)


def _other_faults(chip: Chip, code: int) -> tuple[Fault, ...]:
    return tuple(fault for fault in chip.faults if fault.code != code)


def _function_name(call: str, on_one_chip: bool) -> str:
    name = f"dcmi_{call.removeprefix('dcmi_')}"
    if name not in abi.FUNCTIONS:
        raise FakeError(f"the driver has no call {call!r}; give a name such as dcmi_get_device_health")
    if on_one_chip and name not in CHIP_CALLS:
        raise FakeError(f"{name} reaches no single chip, so it cannot be held up for one")
    return name
