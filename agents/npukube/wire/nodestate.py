"""A node as a scheduler sees it, from the cluster-info ConfigMaps or from the node's own."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from npukube.domain.devices import is_npu_resource
from npukube.wire.clusterinfo import DEVICES, FAMILIES, NODES, SWITCHES, Family, family_of
from npukube.wire.devicelist import split_ids
from npukube.wire.entries import (
    FAULTS,
    HEALTHY,
    LISTS,
    PUBLIC_FAULT,
    DeviceEntry,
    DeviceFault,
    NodeEntry,
    SwitchEntry,
    TimeAndLevel,
    severity,
)
from npukube.wire.reports import BadReportError

UNKNOWN_PLACE = -2


class DeviceLists(NamedTuple):
    free: frozenset[str]
    unhealthy: frozenset[str]
    network_unhealthy: frozenset[str]
    recovering: frozenset[str]


class Fault(NamedTuple):
    type: str  # Such as CardUnhealthy or PublicFault; of a node, such as PSU.
    device: str  # Such as Ascend910-3; of a node, the part's number.
    code: str  # Empty for a chip that was isolated by hand.
    level: str
    since: float  # Seconds on the reporter's clock. 0 if unknown.


class NodeState(NamedTuple):
    devices: Mapping[str, DeviceLists]  # By resource.
    chip_faults: tuple[Fault, ...]
    node_faults: tuple[Fault, ...]  # With those of its switch chips.
    status: str  # Healthy, SubHealthy, PreSeparate or UnHealthy.
    super_pod_id: int
    server_index: int
    update_time: int
    device_list: Mapping[str, str]  # As reported, for any other keys.
    silent: frozenset[str]  # Reporters that have died. Only our ClusterD tells.


class NodeStates:
    """Give it the cluster-info ConfigMaps or the nodes' own, not both. A bad one leaves the last good."""

    def __init__(self) -> None:
        # A node that is moving is in two shards for a moment.
        self._entries: dict[tuple[Family[Any], str], dict[str, Any]] = {}
        self._nodes_in: dict[tuple[Family[Any], str], set[str]] = {}

    def take(self, name: str, data: Mapping[str, str] | None) -> set[str]:
        """None means that the ConfigMap has gone. Returns the nodes that have changed."""
        changed: set[str] = set()
        for family, entries in _entries_in(name, data):
            for node in self._nodes_in.pop((family, name), set()) | entries.keys():
                sources = self._entries.pop((family, node), {})
                if sources.pop(name, None) != entries.get(node):
                    changed.add(node)
                if node in entries:
                    sources[name] = entries[node]
                    self._nodes_in.setdefault((family, name), set()).add(node)
                if sources:
                    self._entries[family, node] = sources
        return changed

    def nodes(self) -> set[str]:
        return {node for _, node in self._entries}

    def get(self, node: str) -> NodeState | None:
        """Worked out at each call."""
        devices, parts, switches = (
            max(
                self._entries.get((family, node), {}).values(),
                key=lambda each: each.update_time,
                default=None,
            )
            for family in (DEVICES, NODES, SWITCHES)
        )
        return state_of(devices, parts, switches) if devices or parts or switches else None


def state_of(devices: DeviceEntry | None, parts: NodeEntry | None, switches: SwitchEntry | None) -> NodeState:
    devices = devices or DeviceEntry(super_pod_id=UNKNOWN_PLACE, server_index=UNKNOWN_PLACE)
    parts, switches = parts or NodeEntry(), switches or SwitchEntry()
    lists = devices.device_list
    resources = (
        key
        for key in lists
        if (key == devices.resource or is_npu_resource(key)) and not key.endswith((*LISTS[1:], FAULTS))
    )
    return NodeState(
        {
            resource: DeviceLists(*(frozenset(split_ids(lists.get(resource + end, ""))) for end in LISTS))
            for resource in resources
        },
        tuple(fault for entry in devices.faults for fault in _by_code(entry)),
        tuple(_node_faults(parts, switches)),
        max(HEALTHY, parts.node_status, switches.status, key=severity),
        devices.super_pod_id,
        devices.server_index,
        devices.update_time,
        lists,
        frozenset(parts.silent or ()),
    )


def _entries_in(name: str, data: Mapping[str, str] | None) -> Iterator[tuple[Family[Any], dict[str, Any]]]:
    if of_cluster := family_of(name):
        text = "" if data is None else data.get(name)
        if text is not None and (entries := of_cluster.decode(text)) is not None:
            yield of_cluster, entries
    for family in FAMILIES:
        if (node := name.removeprefix(family.source_prefix)) != name:
            try:
                entry = None if data is None else family.read(node, data)
            except BadReportError:
                continue
            yield family, {node: entry} if entry else {}


def _by_code(entry: DeviceFault) -> Iterator[Fault]:
    per_second = 1 if entry.fault_type == PUBLIC_FAULT else 1000
    details, unknown = entry.fault_time_and_level_map or {}, TimeAndLevel(0, entry.fault_level)
    found = {code: details.get(code, unknown) for code in split_ids(entry.fault_code)}
    if all(each.fault_level != entry.fault_level for each in found.values()):
        found[""] = unknown
    for code, each in found.items():
        yield Fault(entry.fault_type, entry.npu_name, code, each.fault_level, each.fault_time / per_second)


def _node_faults(parts: NodeEntry, switches: SwitchEntry) -> Iterator[Fault]:
    for part in parts.fault_dev_list or ():
        for code in part.fault_code or ():
            yield Fault(
                part.device_type, str(part.device_id), code, part.fault_level, parts.update_time / 1000
            )
    for key, each in (switches.fault_time_and_level_map or {}).items():
        code, _, chip_and_port = key.partition("_")
        yield Fault("Switch", chip_and_port, code, each.fault_level, each.fault_time / 1000)
