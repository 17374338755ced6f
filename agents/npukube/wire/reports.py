"""From the data of a node's own ConfigMaps to its entries, with the checks of the vendor's ClusterD."""

from collections.abc import Mapping
from datetime import datetime
from typing import TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from npukube.domain.devices import RESOURCE_PREFIX
from npukube.domain.families import ASCEND_310P
from npukube.wire import deviceinfo, gojson, nodeinfo
from npukube.wire.entries import (
    FAULTS,
    LISTS,
    DeviceEntry,
    FaultyPart,
    Int32,
    Int64,
    NodeEntry,
    SwitchEntry,
)

T = TypeVar("T")

SWITCH_PREFIX = "mindx-dl-switchinfo-"
# An entry may hold a report twice, and must fit a shard.
LONGEST_REPORT = 256 * 2**10


class BadReportError(ValueError):
    pass


class _Devices(Struct, rename="pascal"):
    device_list: dict[str, str] | None = None
    update_time: Int64 = 0


class _DeviceReport(Struct, rename="pascal"):
    device_info: _Devices
    check_code: str
    super_pod_id: Int32 = field(default=0, name="SuperPodID")
    rack_id: Int32 = field(default=0, name="RackID")
    server_index: Int32 = 0


class _Parts(Struct, rename="pascal"):
    fault_dev_list: tuple[FaultyPart, ...] | None = None
    node_status: str = ""


class _NodeReport(Struct, rename="pascal"):
    node_info: _Parts
    check_code: str


def read_devices(node: str, data: Mapping[str, str]) -> DeviceEntry:
    """The resource's five keys are always there. Any others pass through."""
    report = _decode(data, deviceinfo.REPORT_KEY, _DeviceReport)
    inner = report.device_info
    inner.device_list = inner.device_list and dict(sorted(inner.device_list.items()))
    _verify(inner, report.check_code)
    lists = inner.device_list or {}
    if resource := DeviceEntry(lists).resource:
        # Every 310 type reports its faults under the 310P's name, where no scheduler looks for them.
        if resource + FAULTS not in lists:
            lists[resource + FAULTS] = lists.pop(RESOURCE_PREFIX + ASCEND_310P.device_type + FAULTS, "[]")
        lists = dict(sorted(({resource + suffix: "" for suffix in LISTS} | lists).items()))
    name = deviceinfo.name_for(node)
    return DeviceEntry(
        lists, inner.update_time, name, report.super_pod_id, report.rack_id, report.server_index
    )


def read_switches(node: str, data: Mapping[str, str]) -> SwitchEntry | None:
    if deviceinfo.SWITCH_KEY not in data:
        return None
    entry = _decode(data, deviceinfo.SWITCH_KEY, SwitchEntry)
    if any(gojson.decode(code, dict[str, object]) is None for code in entry.fault_code or ()):
        raise BadReportError(f"{deviceinfo.SWITCH_KEY} has a FaultCode that is no JSON object")
    return replace(entry, fault_code=entry.fault_code or (), cm_name=SWITCH_PREFIX + node)


def read_node(node: str, data: Mapping[str, str]) -> NodeEntry:
    report = _decode(data, nodeinfo.REPORT_KEY, _NodeReport)
    inner = report.node_info
    _verify(inner, report.check_code)
    update_time = _milliseconds(data.get(nodeinfo.TIME_KEY, ""))
    return NodeEntry(inner.fault_dev_list, inner.node_status, nodeinfo.name_for(node), update_time)


def _decode(data: Mapping[str, str], key: str, kind: type[T]) -> T:
    if key not in data:
        raise BadReportError(f"it has no {key}")
    if len(text := data[key].encode()) > LONGEST_REPORT:
        raise BadReportError(f"{key} is longer than {LONGEST_REPORT} bytes")
    try:
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadReportError(f"{key}: {error}") from error


def _verify(inner: Struct, check_code: str) -> None:
    if gojson.check_code(msgspec.to_builtins(inner)) != check_code:
        raise BadReportError("its CheckCode is wrong")


def _milliseconds(text: str) -> int:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return 0
    return round(moment.timestamp() * 1000) if moment.tzinfo else 0
