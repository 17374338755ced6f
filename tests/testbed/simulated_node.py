"""One simulated node: its chips, who holds them, and the objects that the plugin would write for it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from ipaddress import IPv4Address

from fakedev.profiles import DRIVER_VERSION
from fakedev.state import new_node
from npukube.deviceplugin.holdings import Holding
from npukube.deviceplugin.publish_deviceinfo import report_of
from npukube.deviceplugin.publish_pods import annotation_changes
from npukube.deviceplugin.snapshot import Chip, Snapshot
from npukube.domain.chips import ChipSpec, SuperPod
from npukube.domain.escalation import Finding
from npukube.domain.families import ASCEND_310, ASCEND_A3
from npukube.domain.policy import Level
from npukube.domain.vnpus import Vnpu, ids_of_chip
from npukube.kube.objects import Pod, timestamp
from npukube.wire import deviceinfo, isolation
from npukube.wire import node as node_wire
from npukube.wire.pod import CONFIGURATION, REAL_DEVICES
from npukube.workloads.demands import annotated_ids, total_demand

_FIRST_ADDRESS = IPv4Address("10.64.0.1")
_SERVERS_PER_SUPER_POD = 48
_ROOM = {"cpu": "192", "memory": "1536Gi", "ephemeral-storage": "1Ti", "pods": "110"}


class AdmissionError(Exception):
    pass


class SimulatedNode:
    def __init__(self, index: int, profile: str, slices: Mapping[int, Sequence[str]], super_pod: int | None):
        self.name = f"sim-{index:04}"
        self.ip = str(_FIRST_ADDRESS + index)
        self.snapshot = Snapshot(_chips(index, profile, slices, super_pod), DRIVER_VERSION, holdings=())
        self._update_time = 0

    def node_object(self, labels: Mapping[str, str]) -> dict:
        snapshot, now = self.snapshot, timestamp(time.time())
        kubelets = {"kubernetes.io/hostname": self.name, "kubernetes.io/os": "linux"}
        specs = {device: snapshot.chip_of(device).spec for device in snapshot.devices}
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": now, "lastTransitionTime": now}
        addresses = [{"type": "InternalIP", "address": self.ip}, {"type": "Hostname", "address": self.name}]
        return {
            "metadata": {
                "name": self.name,
                "labels": {**kubelets, **node_wire.labels_for(snapshot.specs, DRIVER_VERSION), **labels},
                "annotations": node_wire.annotations_for(snapshot.spec, specs),
            },
            "status": self.resources() | {"conditions": [ready], "addresses": addresses},
        }

    def resources(self) -> dict:
        capacity, allocatable = {}, {}
        for name, device in self.snapshot.devices.items():
            capacity[device.resource] = capacity.get(device.resource, 0) + 1
            allocatable[device.resource] = allocatable.get(device.resource, 0) + self.snapshot.is_offered(
                name
            )
        return {"capacity": _ROOM | capacity, "allocatable": _ROOM | allocatable}

    def device_info(self) -> dict:
        spec = self.snapshot.spec
        self._update_time = max(int(time.time()), self._update_time + 1)
        ours = {
            deviceinfo.REPORT_KEY: deviceinfo.encode(report_of(self.snapshot), self._update_time),
            isolation.LIST_KEY: "",
            isolation.REASONS_KEY: isolation.encode_reasons(spec.family.device_type, {}),
        }
        return {
            "metadata": {"name": deviceinfo.name_for(self.name), "labels": deviceinfo.LABELS},
            "data": deviceinfo.default_data(spec) | ours,
        }

    def set_faults(self, faults: Mapping[int, Mapping[int, Level]]) -> None:
        chips = {physical: chip._replace(findings=()) for physical, chip in self.snapshot.chips.items()}
        for physical, levels in faults.items():
            since = {finding.code: finding.since for finding in self.snapshot.chips[physical].findings}
            findings = (Finding(code, level, since.get(code, time.time())) for code, level in levels.items())
            worst_first = sorted(findings, key=lambda finding: -finding.level)
            chips[physical] = chips[physical]._replace(findings=tuple(worst_first))
        self.snapshot = replace(self.snapshot, chips=chips)

    def admit(self, pod: Pod) -> dict[str, str]:
        """Books the pod's devices, and returns the annotations to write. Raises AdmissionError."""
        devices = frozenset(name for resource in pod.npu_resources for name in self._choose(pod, resource))
        if not devices:
            return {}
        holding = Holding(pod.key, pod.metadata.uid, devices, devices, granted_here=True)
        self.snapshot = replace(self.snapshot, holdings=(*self.snapshot.holdings, holding))
        kept = pod.metadata.annotations.keys() & {REAL_DEVICES, CONFIGURATION}
        changes = annotation_changes(self.snapshot, holding, pod, self.ip)
        return {key: value for key, value in changes.items() if key not in kept}

    def release(self, uid: str) -> bool:
        """Whether the pod had any device."""
        before = self.snapshot.holdings
        if len(rest := tuple(holding for holding in before if holding.pod_uid != uid)) == len(before):
            return False
        self.snapshot = replace(self.snapshot, holdings=rest)
        return True

    def _choose(self, pod: Pod, resource: str) -> list[str]:
        offered = (name for name, device in self.snapshot.devices.items() if device.resource == resource)
        free, count = list(filter(self.snapshot.is_free, offered)), total_demand(pod, resource)
        chosen = annotated_ids(pod, resource) or free[:count]
        if not len(chosen) == len(set(chosen) & set(free)) == count:
            raise AdmissionError(f"{count} of {resource} are needed; chosen: {chosen}, free: {free}")
        return chosen


def _chips(index: int, profile_name: str, slices: Mapping[int, Sequence[str]], super_pod: int | None) -> dict:
    node = new_node(profile_name, index, ("0", "0"))
    profile, chips = node.profile, {}
    default_super_pod, server = divmod(index, _SERVERS_PER_SUPER_POD)
    for chip in node.chips:
        (card, die), physical = chip.ids.address, chip.ids.physical
        super_device = server << 22 | card << 18 | die << 16 | physical
        place = SuperPod(super_device, default_super_pod if super_pod is None else super_pod, server)
        spec = ChipSpec(
            *(profile.family, profile.chip_name, profile.board_id, profile.product),
            ai_cores=None if profile.family == ASCEND_310 else profile.ai_cores,  # Its driver does not say.
            memory_mb=profile.memory_mb,
            ip=chip.ip,
            super_pod=place if profile.family == ASCEND_A3 else None,
        )
        vnpus = tuple(map(Vnpu, ids_of_chip(physical), slices.get(physical, ())))
        chips[physical] = Chip(chip.ids, spec, vnpus=vnpus)
    return chips
