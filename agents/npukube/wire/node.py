"""The labels and annotations by which a Node describes its chips."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec

from npukube.domain.chips import ChipSpec
from npukube.domain.devices import Device, parse_device
from npukube.domain.families import (
    ASCEND_310B,
    ASCEND_910A,
    ASCEND_A2,
    ASCEND_A3,
    Family,
    UnknownChipError,
    classify,
)
from npukube.wire import gojson

# Administrators set these by hand too, and theirs are kept.
SERVER_TYPE_LABEL, ACCELERATOR_TYPE_LABEL, ARCH_LABEL = "servertype", "accelerator-type", "host-arch"
HAND_SET_LABELS = (SERVER_TYPE_LABEL, ACCELERATOR_TYPE_LABEL, ARCH_LABEL)
BASE_INFOS = "baseDeviceInfos"
DUO_LABEL, DUO = "infer-card-type", "card-300i-duo"
CHIP_NAME_LABEL = "node.kubernetes.io/npu.chip.name"
# An administrator names a vNPU layout in the first, and we answer in the other two.
LAYOUT_LABEL = "npukube.io/vnpu-layout"
LAYOUT_STATE_LABEL = "npukube.io/vnpu-layout-state"
LAYOUT_STATUS = "npukube.io/vnpu-layout-status"

_NOT_REPORTED = -2
_A2_CARD_BOARDS = (0x28, 0x29)
_ARCHITECTURES = {"amd64": "huawei-x86", "arm64": "huawei-arm"}
# By the number of chips, the likeliest first. The driver does not say which chassis they are in.
_ACCELERATOR_TYPES: Mapping[Family, Mapping[int, tuple[str, ...]]] = {
    ASCEND_910A: {8: ("module", "card"), 4: ("half", "card"), 2: ("card",)},
    ASCEND_A2: {8: ("module-910b-8",), 16: ("module-910b-16",), 2: ("card-910b-2",)},
    ASCEND_A3: {16: ("module-a3-16-super-pod", "module-a3-16"), 8: ("module-a3-8-super-pod",)},
}
_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


def super_pod_place(spec: ChipSpec) -> tuple[int, int]:
    """The super pod's id and this server's index in it."""
    place = spec.super_pod
    return (place.super_pod_id, place.server_index) if place else (_NOT_REPORTED, _NOT_REPORTED)


class BaseInfo(msgspec.Struct, frozen=True):
    ip: str = msgspec.field(name="IP")
    super_device_id: int = msgspec.field(default=0, name="SuperDeviceID")


def base_info(spec: ChipSpec | None) -> BaseInfo:
    return BaseInfo(
        (spec and spec.ip) or "", spec.super_pod.super_device_id if spec and spec.super_pod else 0
    )


def read_base_infos(annotations: Mapping[str, str]) -> dict[Device, BaseInfo]:
    """Every device of the node, healthy or not."""
    found = gojson.decode(annotations.get(BASE_INFOS, ""), dict[str, BaseInfo]) or {}
    return {device: base for name, base in found.items() if (device := parse_device(name))}


def only_duo_cards(specs: Collection[ChipSpec]) -> bool:
    return all(spec.product == "Atlas 300I Duo" for spec in specs)


def labels_for(specs: Collection[ChipSpec], driver_version: str) -> dict[str, str]:
    spec = next(iter(specs))
    family = spec.family
    labels = {CHIP_NAME_LABEL: spec.name, "huawei.com/driver.version": driver_version}
    if spec.ai_cores:
        labels[SERVER_TYPE_LABEL] = f"{family.model}-{spec.ai_cores}"
    if family != ASCEND_310B:
        labels["accelerator"] = f"huawei-{family.device_type}"
    if family.has_hbm and spec.memory_mb:
        labels["mind-cluster/npu-chip-memory"] = f"{spec.memory_mb // 1024}G"
    if only_duo_cards(specs):
        labels[DUO_LABEL] = DUO
    if family == ASCEND_A3:
        labels["huawei.com/topotree.superpodid"] = str(super_pod_place(spec)[0])
    # One bad value, a negative id included, would make the API server refuse them all.
    return {key: value for key, value in labels.items() if _LABEL_VALUE.fullmatch(value)}


class Derived(NamedTuple):
    """What the hardware says about a label that jobs select on."""

    value: str | None  # None if it does not settle the matter.
    possible: tuple[str, ...]


def selector_labels(spec: ChipSpec, chips: int, labels: Mapping[str, str]) -> dict[str, Derived]:
    """`labels` are the Node's, among which the kubelet names the processor."""
    derived = {}
    if arch := _ARCHITECTURES.get(labels.get("kubernetes.io/arch", "")):
        derived[ARCH_LABEL] = Derived(arch, (arch,))
    if spec.family in _ACCELERATOR_TYPES:
        derived[ACCELERATOR_TYPE_LABEL] = _accelerator_type(spec, chips)
    return derived


def _accelerator_type(spec: ChipSpec, chips: int) -> Derived:
    if spec.family == ASCEND_A2 and spec.board_id in _A2_CARD_BOARDS:
        return Derived("card-910b-infer", ("card-910b-infer", "card-910b-2"))
    by_count = _ACCELERATOR_TYPES[spec.family]
    # A virtual machine, or a server that has lost chips, shows fewer than its kind has.
    possible = tuple(
        dict.fromkeys(each for count, types in by_count.items() if count >= chips for each in types)
    )
    if chips not in by_count or chips <= 2:
        return Derived(None, possible)
    is_in_super_pod = super_pod_place(spec)[0] >= 0
    fitting = (each for each in by_count[chips] if is_in_super_pod or not each.endswith("-super-pod"))
    return Derived(next(fitting, None), by_count[chips])


def family_of_node(labels: Mapping[str, str], annotations: Mapping[str, str]) -> Family | None:
    """From what a device plugin read off the hardware, and not from labels that are set by hand."""
    if annotations.get("serverType") == "A3":
        return ASCEND_A3
    try:
        return classify(labels.get(CHIP_NAME_LABEL, ""), board_id=0)
    except UnknownChipError:
        return None


def annotations_for(node_spec: ChipSpec, devices: Mapping[str, ChipSpec | None]) -> dict[str, str]:
    """Every device needs an entry, even an unreadable one: the vendor's scheduler looks it up unchecked."""
    base = {device: msgspec.to_builtins(base_info(spec)) for device, spec in sorted(devices.items())}
    super_pod_id, server_index = super_pod_place(node_spec)
    return {
        BASE_INFOS: gojson.encode(base),
        "superPodID": str(super_pod_id),
        "serverIndex": str(server_index),
        "serverType": "A3" if node_spec.family == ASCEND_A3 else "",
    }
