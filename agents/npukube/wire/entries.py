"""What the cluster-info ConfigMaps say of one node. Fields are named and bounded as in the vendor's structs.

A number that does not fit Go's type would make the vendor's scheduler drop the whole ConfigMap. It skips
fields that it does not know, which are those marked as ours.
"""

from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType, field

from npukube.domain.devices import RESOURCE_PREFIX, is_slice_resource
from npukube.wire import gojson

Int32 = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]
Int64 = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]

# Suffixes of a resource's keys in DeviceList.
FREE, UNHEALTHY, NETWORK_UNHEALTHY, RECOVERING = "", "-Unhealthy", "-NetworkUnhealthy", "-Recovering"
LISTS = (FREE, UNHEALTHY, NETWORK_UNHEALTHY, RECOVERING)
FAULTS = "-Fault"
PUBLIC_FAULT = "PublicFault"

HEALTHY, PRE_SEPARATE = "Healthy", "PreSeparate"
_STATUSES = (HEALTHY, "SubHealthy", PRE_SEPARATE, "UnHealthy")


def severity(status: str) -> int:
    """The vendor's scheduler takes any other word for healthy."""
    return _STATUSES.index(status) if status in _STATUSES else 0


class TimeAndLevel(Struct, frozen=True):
    fault_time: Int64 = 0
    fault_level: str = ""


class DeviceFault(Struct, frozen=True):
    fault_type: str = ""
    npu_name: str = ""
    large_model_fault_level: str = ""
    fault_level: str = ""
    fault_handling: str = ""
    fault_code: str = ""
    fault_time_and_level_map: dict[str, TimeAndLevel] | None = None


class DeviceEntry(Struct, frozen=True, rename="pascal"):
    device_list: dict[str, str] = {}
    update_time: Int64 = 0
    cm_name: str = ""
    super_pod_id: Int32 = field(default=0, name="SuperPodID")
    rack_id: Int32 = field(default=0, name="RackID")
    server_index: Int32 = 0
    # Ours: the node's own DeviceList, if ClusterD has added to it.
    reported_list: dict[str, str] | UnsetType = UNSET

    @property
    def resource(self) -> str:
        """That of whole chips. Empty if there is none."""
        names = (key for key in self.device_list if key.startswith(RESOURCE_PREFIX))
        whole = (name for name in names if not is_slice_resource(name))
        return max(whole, key=lambda name: name + UNHEALTHY in self.device_list, default="")

    @property
    def faults(self) -> list[DeviceFault]:
        return gojson.decode(self.device_list.get(self.resource + FAULTS, ""), list[DeviceFault]) or []


class FaultyPart(Struct, frozen=True, rename="pascal"):
    device_type: str = ""
    device_id: Int64 = 0
    fault_code: tuple[str, ...] | None = None
    fault_level: str = ""


class NodeEntry(Struct, frozen=True, rename="pascal"):
    fault_dev_list: tuple[FaultyPart, ...] | None = None
    node_status: str = ""
    cm_name: str = ""
    update_time: Int64 = 0
    # Ours: NodeD's own status, if ClusterD has raised it.
    reported_status: str | UnsetType = UNSET
    # Ours: each reporter that has died, and the resourceVersion of its last sign of life.
    silent: dict[str, str] | UnsetType = UNSET


class SwitchEntry(Struct, frozen=True, rename="pascal"):
    fault_code: tuple[str, ...] | None = None
    fault_level: str = ""
    update_time: Int64 = 0
    node_status: str = ""
    fault_time_and_level_map: dict[str, TimeAndLevel] | None = None
    cm_name: str = ""

    @property
    def status(self) -> str:
        """The device plugin gives this level without the status that goes with it."""
        implied = PRE_SEPARATE if self.fault_level.startswith(PRE_SEPARATE) else HEALTHY
        return max(implied, self.node_status, key=severity)


Entry = DeviceEntry | NodeEntry | SwitchEntry
