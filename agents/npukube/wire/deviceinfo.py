"""The device-info ConfigMap, which ClusterD and the schedulers read."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import msgspec

from npukube.domain.chips import ChipSpec
from npukube.domain.devices import RESOURCE_PREFIX
from npukube.domain.escalation import BY_HAND, Finding
from npukube.domain.families import ASCEND_310P, ASCEND_A3
from npukube.domain.health import code_text
from npukube.wire import gojson
from npukube.wire.devicelist import join_ids
from npukube.wire.node import super_pod_place

NAMESPACE = "kube-system"
PREFIX = "mindx-dl-deviceinfo-"
LABELS = {"mx-consumer-cim": "true"}
REPORT_KEY = "DeviceInfoCfg"
SWITCH_KEY = "SwitchInfoCfg"
MOST_CODES = 32
_DEFAULT_DATA = {
    "Description": "Written by npukube. Schedulers may count free chips themselves and ignore the free list.",
}
# What the vendor's plugin writes when it cannot read the switch chips. We never do read them.
_UNMONITORED_SWITCH = {
    "FaultCode": None,
    "FaultLevel": "",
    "UpdateTime": 0,
    "NodeStatus": "",
    "FaultTimeAndLevelMap": None,
}


class Report(NamedTuple):
    """Everything in DeviceInfoCfg but the time."""

    device_list: Mapping[str, str]
    super_pod_id: int
    server_index: int


def name_for(node: str) -> str:
    return PREFIX + node


def default_data(spec: ChipSpec) -> dict[str, str]:
    """The keys beside the report. Values that are already there are kept."""
    switch = {SWITCH_KEY: gojson.encode(_UNMONITORED_SWITCH)} if spec.family == ASCEND_A3 else {}
    return _DEFAULT_DATA | switch


def report_for(
    spec: ChipSpec,
    free: Collection[str],
    unhealthy: Collection[str],
    faults: Mapping[str, Sequence[Finding]],
    recovering: Collection[str] = (),
    network_unhealthy: Collection[str] = (),
) -> Report:
    resource = RESOURCE_PREFIX + spec.family.device_type
    entries = [
        _fault_entry(device, fault_type, of_type)
        for device, findings in faults.items()
        for fault_type, is_network in (("CardNetworkUnhealthy", True), ("CardUnhealthy", False))
        if (of_type := [finding for finding in findings if finding.is_network == is_network])
    ]
    lists = {resource: join_ids(free), f"{resource}-Unhealthy": join_ids(unhealthy)}
    if spec.family.has_roce_port:
        lists |= {
            f"{resource}-NetworkUnhealthy": join_ids(network_unhealthy),
            f"{resource}-Recovering": join_ids(recovering),
        }
    else:
        # The vendor's plugin has no such list on these chips, but its scheduler reads one.
        if recovering:
            lists[f"{resource}-Recovering"] = join_ids(recovering)
        # Every 310 type reports its faults under the 310P's name.
        resource = RESOURCE_PREFIX + ASCEND_310P.device_type
    lists[f"{resource}-Fault"] = gojson.encode(entries)
    return Report(dict(sorted(lists.items())), *super_pod_place(spec))


def encode(report: Report, update_time: int) -> str:
    inner = {"DeviceList": report.device_list, "UpdateTime": update_time}
    return gojson.encode(
        {
            "DeviceInfo": inner,
            "SuperPodID": report.super_pod_id,
            "ServerIndex": report.server_index,
            "CheckCode": gojson.check_code(inner),
        }
    )


class _Inner(msgspec.Struct, rename="pascal"):
    update_time: int


class _Outer(msgspec.Struct, rename="pascal"):
    device_info: _Inner


def update_time_of(text: str) -> int:
    """0 if the text is no report."""
    report = gojson.decode(text, _Outer)
    return report.device_info.update_time if report else 0


def _fault_entry(device: str, fault_type: str, findings: Sequence[Finding]) -> Mapping[str, object]:
    worst = max(finding.level for finding in findings).name
    # The worst come first, and a storm of distinct codes must not outgrow the ConfigMap.
    coded = {code_text(each.code): each for each in findings[:MOST_CODES] if each.code != BY_HAND}
    return {
        "fault_type": fault_type,
        "npu_name": device,
        "large_model_fault_level": worst,
        "fault_level": worst,
        "fault_handling": worst,
        "fault_code": ",".join(sorted(coded)),
        "fault_time_and_level_map": {
            code: {"fault_time": int(finding.since * 1000), "fault_level": finding.level.name}
            for code, finding in sorted(coded.items())
        },
    }
