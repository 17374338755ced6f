"""The annotations by which a pod says which chips it has, and its place in a job."""

import re
from collections.abc import Mapping

import msgspec

from npukube.domain.devices import Device
from npukube.wire import gojson
from npukube.wire.entries import Int64
from npukube.wire.node import BaseInfo

# The scheduler's choice stands under the resource's own name.
REAL_DEVICES = "huawei.com/AscendReal"
BOOKED_DEVICES = "huawei.com/kltDev"
CONFIGURATION = "ascend.kubectl.kubernetes.io/ascend-910-configuration"
PREDICATE_TIME = "predicate-time"
RANK = "hccl/rankIndex"
BLOCK = "super-pod-rank"
SUPER_POD = "super-pod-id"
DISTRIBUTED = "distributed-job"
# The slices that a pod holds. The vendor's scheduler would take them for whole chips in its own annotations.
SLICES = "npukube.io/vnpus"
# Volcano copies a pod's annotations into its Binding, so this one tells the API server when to call us.
NEEDS_CHIPS = "npukube.io/needs-chips"
POD_GROUP = "scheduling.k8s.io/group-name"
GATE = "npukube.io/gang"  # A scheduling gate, and no annotation.
# Tells the vendor's plugin, should it take the node back, that this pod waits for nothing.
ALREADY_SERVED = str(2**64 - 1)

_NO_ADDRESS = "-1"
_SLICE_ADDRESS = "127.0.0.1"


class RankDevice(msgspec.Struct, omit_defaults=True):
    device_id: str
    device_ip: str
    super_device_id: str | None = None

    @property
    def address(self) -> str | None:
        return None if self.device_ip in ("", _NO_ADDRESS, _SLICE_ADDRESS) else self.device_ip


class Configuration(msgspec.Struct):
    """Without server_id, which is the pod's UID from some writers and the node's address from others."""

    devices: list[RankDevice]
    pod_name: str = ""
    host_ip: str = ""
    super_pod_id: Int64 = 0


def read_configuration(text: str) -> Configuration | None:
    found = gojson.decode(text, Configuration)
    is_usable = found and all(re.fullmatch("[0-9]{1,4}", device.device_id) for device in found.devices)
    return found if is_usable else None


def rank_devices(devices: Mapping[Device, BaseInfo]) -> list[RankDevice]:
    return [
        RankDevice(str(device.chip), base.ip or _NO_ADDRESS, str(base.super_device_id))
        if device.vnpu is None
        else RankDevice(str(device.chip), _SLICE_ADDRESS)
        for device, base in sorted(devices.items(), key=lambda item: item[0].number)
    ]


def configuration(
    pod_name: str, uid: str, host_ip: str, place: tuple[int, int], devices: list[RankDevice]
) -> str:
    super_pod_id, server_index = place
    return gojson.encode(
        {
            "pod_name": pod_name,
            "server_id": uid,
            "host_ip": host_ip,
            "super_pod_id": super_pod_id,
            "devices": msgspec.to_builtins(devices),
            "rack_id": 0,
            "server_index": str(server_index),
            "server_ip": host_ip,
        }
    )


def configuration_agrees(text: str, devices: list[RankDevice]) -> bool:
    """An address that cannot be read now does not contradict one that was recorded."""
    recorded = (read_configuration(text) or Configuration([])).devices
    pairs = {(device.device_id, device.device_ip) for device in recorded}
    same_chips = sorted(device.device_id for device in recorded) == sorted(
        device.device_id for device in devices
    )
    return same_chips and all(
        device.device_ip == _NO_ADDRESS or (device.device_id, device.device_ip) in pairs for device in devices
    )
