"""What ClusterD adds to a node's own reports, and how that is taken off again."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from npukube.clusterd.storage import LEVELS, StoredFault
from npukube.domain.devices import RESOURCE_PREFIX
from npukube.domain.policy import Level
from npukube.wire import gojson, nodeinfo
from npukube.wire.devicelist import join_ids, split_ids
from npukube.wire.entries import (
    FAULTS,
    HEALTHY,
    PRE_SEPARATE,
    PUBLIC_FAULT,
    UNHEALTHY,
    DeviceEntry,
    DeviceFault,
    Entry,
    FaultyPart,
    NodeEntry,
    SwitchEntry,
    TimeAndLevel,
    severity,
)
from npukube.wire.nodeinfo import NodeLevel

SILENT_CODE = "NOREPORT"
_LATEST_TIME = 2**63 - 1


class Silent(NamedTuple):
    version: str
    level: NodeLevel


def with_storage_faults(entry: DeviceEntry, stored: Iterable[StoredFault]) -> DeviceEntry:
    """A chip in use is not called unhealthy, since the vendor's scheduler would then end its job."""
    resource, by_chip = entry.resource, dict[str, dict[str, int]]()
    for fault in stored:
        for chip in fault.chips:
            by_chip.setdefault(f"{resource.removeprefix(RESOURCE_PREFIX)}-{chip}", {})[fault.code] = (
                fault.time
            )
    if not (resource and by_chip):
        return entry
    added = [_public_fault(device, times) for device, times in by_chip.items()]
    faults = sorted([*entry.faults, *added], key=lambda fault: (fault.npu_name, fault.fault_type))
    free = set(split_ids(entry.device_list[resource]))
    barred = free & {fault.npu_name for fault in added if Level[fault.fault_level].stops_new_work}
    changed = {
        resource: join_ids(free - barred),
        resource + UNHEALTHY: join_ids(
            barred.union(split_ids(entry.device_list.get(resource + UNHEALTHY, "")))
        ),
        resource + FAULTS: gojson.encode(msgspec.to_builtins(faults)),
    }
    return replace(entry, device_list=entry.device_list | changed, reported_list=entry.device_list)


def following(before: DeviceEntry | None, entry: DeviceEntry) -> DeviceEntry:
    """The vendor's scheduler ignores a change unless its time is greater than the last."""
    if before is None or entry.update_time > before.update_time:
        return entry
    is_same = differs_only_in_time(before, entry)
    return replace(entry, update_time=min(before.update_time + (not is_same), _LATEST_TIME))


def differs_only_in_time(before: Entry | None, after: Entry | None) -> bool:
    return bool(before and after and replace(before, update_time=after.update_time) == after)


def with_node_marks(
    node: str, entry: NodeEntry | None, switches: SwitchEntry | None, silent: Mapping[str, Silent]
) -> NodeEntry | None:
    """The vendor's scheduler obeys PreSeparate here, and not in a switch's entry."""
    statuses = [each.level.node_status for each in silent.values()]
    if switches and switches.status == PRE_SEPARATE:
        statuses.append(PRE_SEPARATE)
    if not statuses:
        return entry
    entry = entry or NodeEntry((), HEALTHY, nodeinfo.name_for(node))
    marks = (FaultyPart(reporter, 0, (SILENT_CODE,), each.level.name) for reporter, each in silent.items())
    return replace(
        entry,
        fault_dev_list=(*(entry.fault_dev_list or ()), *marks),
        node_status=max(entry.node_status, *statuses, key=severity),
        reported_status=entry.node_status,
        silent={reporter: each.version for reporter, each in silent.items()} or UNSET,
    )


def as_reported(entry: Entry) -> Entry:
    if isinstance(entry, DeviceEntry) and entry.reported_list is not UNSET:
        return replace(entry, device_list=entry.reported_list, reported_list=UNSET)
    if isinstance(entry, NodeEntry) and entry.reported_status is not UNSET:
        parts = tuple(part for part in entry.fault_dev_list or () if part.fault_code != (SILENT_CODE,))
        return NodeEntry(parts, entry.reported_status, entry.cm_name, entry.update_time)
    return entry


def _public_fault(device: str, times: Mapping[str, int]) -> DeviceFault:
    worst = max(LEVELS[code] for code in times).name
    codes = sorted(times, key=lambda code: (LEVELS[code].name, code))
    details = {code: TimeAndLevel(times[code], LEVELS[code].name) for code in sorted(times)}
    return DeviceFault(PUBLIC_FAULT, device, worst, worst, worst, ",".join(codes), details)
