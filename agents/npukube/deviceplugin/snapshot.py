"""One immutable picture of the node. Everything that the plugin publishes is a function of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

from npukube.daemon.cell import Cell
from npukube.deviceplugin.holdings import Holding
from npukube.deviceplugin.tokens import find_swaps
from npukube.domain.chips import ChipIds, ChipSpec
from npukube.domain.devices import Device, Part, parse_device
from npukube.domain.escalation import Finding, History
from npukube.domain.health import Faults
from npukube.domain.ids import PhysicalId, VnpuId
from npukube.domain.placement import Topology, topology_of
from npukube.domain.policy import Level
from npukube.domain.templates import Units
from npukube.domain.vnpus import Vnpu, type_suffix
from npukube.wire.cordon import Cordon

MOST_DESCRIBED = 5


class Recovery(NamedTuple):
    findings: str
    at: float


class Chip(NamedTuple):
    ids: ChipIds
    spec: ChipSpec | None = None  # None until the chip has answered once.
    numa_node: int | None = None
    faults: Faults = MappingProxyType({})
    vnpus: tuple[Vnpu, ...] = ()
    leased: frozenset[VnpuId] = frozenset()  # Those that the hook made for containers outside any pod.
    capacity: Units | None = None  # What slices can share. None if the chip cannot be split.
    processes: tuple[int, ...] = ()
    # The rest is the fault policy's verdict, worst first.
    findings: tuple[Finding, ...] = ()
    recovery: Recovery | None = None

    @property
    def level(self) -> Level:
        """Network faults do not count: the chip itself still works."""
        return next((each.level for each in self.findings if not each.is_network), Level.NotHandleFault)

    @property
    def has_network_fault(self) -> bool:
        return any(each.is_network and each.level > Level.NotHandleFault for each in self.findings)

    @property
    def problem(self) -> str | None:
        """Why the chip must get no new work."""
        if self.level.stops_new_work:
            return f"unhealthy ({self.describe_findings()})"
        return None if self.spec else "unhealthy (it has not answered yet)"

    def describe_processes(self) -> str:
        return f"in use outside any pod, by host process {', '.join(map(str, self.processes))}"

    def describe_findings(self) -> str:
        return ", ".join(map(str, self.findings[:MOST_DESCRIBED]))


@dataclass(frozen=True)
class Snapshot:
    chips: Mapping[PhysicalId, Chip] = field(default_factory=dict)
    driver_version: str = ""
    # None until the kubelet's books have been asked for.
    holdings: tuple[Holding, ...] | None = None
    # Ids in the annotations of pods for which the kubelet shows no booking.
    promised: frozenset[str] = frozenset()
    # Being split or destroyed. A part appears once for each reservation.
    reserved: tuple[Part, ...] = ()
    histories: Mapping[PhysicalId, History] = field(default_factory=dict)
    # Chips that no pod holds, and on which a fresh look has still found processes.
    busy: frozenset[PhysicalId] = frozenset()
    # The devices in the CDI spec. None if containers do not get theirs that way.
    described: frozenset[str] | None = None
    cordons: Mapping[PhysicalId, Cordon] = field(default_factory=dict)
    maintenance: Cordon | None = None
    # The last question of `npukube cordon` since which the Node has been read and saved.
    answered: str = ""
    # The chips are those that were known before maintenance.
    is_driver_released: bool = False

    @cached_property
    def specs(self) -> list[ChipSpec]:
        return [chip.spec for _, chip in sorted(self.chips.items()) if chip.spec]

    @property
    def spec(self) -> ChipSpec:
        """Stands for the node, which has devices only once some chip has told its family."""
        return self.specs[0]

    @cached_property
    def devices(self) -> Mapping[str, Device]:
        """A split chip is offered only through its slices."""
        if not self.specs:
            return {}
        whole_type = self.spec.family.device_type
        devices = []
        for physical, chip in sorted(self.chips.items()):
            if not chip.vnpus:
                devices.append(Device(whole_type, physical))
            for vnpu in chip.vnpus:
                if vnpu.id not in chip.leased and (suffix := type_suffix(vnpu.template)):
                    devices.append(Device(f"{whole_type}-{suffix}", physical, vnpu.id))
        return {device.id: device for device in devices}

    @cached_property
    def topology(self) -> Topology:
        return topology_of(self.spec, (chip.ids for chip in self.chips.values()))

    @cached_property
    def holders(self) -> Mapping[str, Holding]:
        """Who really has each device. Whoever has a lost one has all that took its place."""
        successors = {
            name: holding
            for lost, holding in self.lost.items()
            for name, device in self.devices.items()
            if device.part.overlaps(lost.part)
        }
        return successors | {device: holding for holding in self.holdings or () for device in holding.real}

    @cached_property
    def lost(self) -> Mapping[Device, Holding]:
        """Devices that were split or destroyed under a pod."""
        return {
            device: holding
            for holding in self.holdings or ()
            for name in holding.real - self.devices.keys()
            if (device := parse_device(name)) and device.chip in self.chips and self.chips[device.chip].spec
        }

    @cached_property
    def booked(self) -> frozenset[str]:
        """The devices whose ids the kubelet counts as taken."""
        return frozenset(self.device_for(each) for holding in self.holdings or () for each in holding.booked)

    @cached_property
    def swaps(self) -> Mapping[str, str]:
        return find_swaps(self.holdings or (), self.devices)

    def device_for(self, kubelet_id: str) -> str:
        return self.swaps.get(kubelet_id, kubelet_id)

    def kubelet_id(self, device: str) -> str:
        return next((each for each, swapped in self.swaps.items() if swapped == device), device)

    def chip_of(self, device: str) -> Chip:
        return self.chips[self.devices[device].chip]

    def holdings_on(self, chip: PhysicalId) -> list[Holding]:
        return [
            holding
            for holding in self.holdings or ()
            if any((device := parse_device(name)) and device.chip == chip for name in holding.real)
        ]

    def is_unhealthy(self, physical: PhysicalId, is_held: bool) -> bool:
        """A pre-separated chip finishes its work first: calling it unhealthy would have the job restarted."""
        chip = self.chips[physical]
        return bool(chip.problem) and not (
            is_held
            and chip.spec
            and not any(each.level.stops_running_work for each in chip.findings if not each.is_network)
        )

    def out_of_service(self, physical: PhysicalId) -> str | None:
        """An administrator's reason why the chip gets no new work. It is no fault."""
        if self.maintenance or self.is_driver_released:
            return _with_reason("on a node in maintenance", self.maintenance)
        return _with_reason("cordoned", self.cordons[physical]) if physical in self.cordons else None

    def has_strays(self, physical: PhysicalId) -> bool:
        """Processes outside any pod. Those on a split chip cannot be told apart, so they do not count."""
        chip = self.chips[physical]
        return bool(chip.processes) and not chip.vnpus and not self.holdings_on(physical)

    def is_offered(self, device: str) -> bool:
        """The kubelet would hand out a held device that it has not booked, unless it is called unhealthy."""
        is_held = device in self.holders
        return not (
            self.is_unhealthy(self.devices[device].chip, is_held)
            or self._is_kept_back(device)
            or (is_held and device not in self.booked)
        )

    def is_free(self, device: str) -> bool:
        taken = device in self.holders or device in self.booked or device in self.promised
        return not (taken or self.chip_of(device).problem or self._is_kept_back(device))

    def _is_kept_back(self, device: str) -> bool:
        if self.described is not None and device not in self.described and device not in self.holders:
            return True
        if device not in self.holders and self.out_of_service(self.devices[device].chip):
            return True
        return self.devices[device].part in self.reserved or self.devices[device].chip in self.busy


def _with_reason(state: str, cordon: Cordon | None) -> str:
    return f"{state} ({cordon.reason})" if cordon and cordon.reason else state


class Picture(Cell[Snapshot]):
    def __init__(self) -> None:
        super().__init__(Snapshot())

    def update(self, **changes: Any) -> None:
        self.set(replace(self.value, **changes))
