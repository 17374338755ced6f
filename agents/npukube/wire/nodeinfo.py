"""The node-info ConfigMap, which ClusterD and the schedulers read. Its absence means no fault."""

from collections.abc import Mapping
from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

import msgspec

from npukube.wire import gojson

NAMESPACE = "mindx-dl"
PREFIX = "mindx-dl-nodeinfo-"
HEARTBEAT_PREFIX = "npukube-noded-"
HEARTBEAT_LABELS = {"npukube.io/heartbeat": "noded"}
REPORT_KEY = "NodeInfo"
TIME_KEY = "updateTime"


class NodeLevel(IntEnum):
    """Spelled as on the wire."""

    NotHandleFault = 0
    PreSeparateFault = 1
    SeparateFault = 2

    @property
    def node_status(self) -> str:
        return ("Healthy", "PreSeparate", "UnHealthy")[self]


class FaultId(NamedTuple):
    device_type: str
    device_id: int
    code: str


def name_for(node: str) -> str:
    return PREFIX + node


def encode(levels: Mapping[FaultId, NodeLevel]) -> str:
    """One entry for each device, at the level of its worst code."""
    entries = []
    for (device_type, device_id), group in groupby(sorted(levels), key=lambda fault: fault[:2]):
        faults = list(group)
        entries.append(
            {
                "DeviceType": device_type,
                "DeviceId": device_id,
                "FaultCode": [fault.code for fault in faults],
                "FaultLevel": max(levels[fault] for fault in faults).name,
            }
        )
    inner = {"FaultDevList": entries, "NodeStatus": max(levels.values()).node_status}
    return gojson.encode({"NodeInfo": inner, "CheckCode": gojson.check_code(inner)})


class _Entry(msgspec.Struct, rename="pascal"):
    device_type: str
    device_id: int
    fault_code: list[str]
    fault_level: str


class _Inner(msgspec.Struct, rename="pascal"):
    fault_dev_list: list[_Entry]


class _Outer(msgspec.Struct, rename="pascal"):
    node_info: _Inner


def decode(text: str) -> dict[FaultId, NodeLevel]:
    """Empty if the text is no report."""
    report = gojson.decode(text, _Outer)
    return {
        FaultId(entry.device_type, entry.device_id, code): NodeLevel[entry.fault_level]
        for entry in (report.node_info.fault_dev_list if report else ())
        if entry.fault_level in NodeLevel.__members__
        for code in entry.fault_code
    }
