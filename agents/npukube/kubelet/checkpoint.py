"""The kubelet's record of past Allocate answers.

It is the only source for what a container was really given by an earlier plugin, and for the devices of init
containers. The file is not a public interface, so nothing may depend on it alone.
"""

from pathlib import Path
from typing import NamedTuple

import msgspec
from google.protobuf.message import DecodeError

from npukube.domain.devices import is_npu_resource
from npukube.kubelet.channel import KubeletError
from npukube.kubelet.stubs.deviceplugin_pb2 import ContainerAllocateResponse

FILE_NAME = "kubelet_internal_checkpoint"


class PastAnswer(NamedTuple):
    pod_uid: str
    container: str
    resource: str
    booked: frozenset[str]
    answer: ContainerAllocateResponse
    saved: float


class _Entry(msgspec.Struct):
    PodUID: str
    ContainerName: str
    ResourceName: str
    DeviceIDs: dict[str, list[str]]  # By NUMA node.
    AllocResp: bytes


class _Data(msgspec.Struct):
    PodDeviceEntries: list[_Entry] | None = None


class _Checkpoint(msgspec.Struct):
    Data: _Data


def read_past_answers(plugin_dir: Path) -> list[PastAnswer]:
    path = plugin_dir / FILE_NAME
    try:
        saved = path.stat().st_mtime
        entries = msgspec.json.decode(path.read_bytes(), type=_Checkpoint).Data.PodDeviceEntries
        return [
            PastAnswer(
                entry.PodUID,
                entry.ContainerName,
                entry.ResourceName,
                frozenset(device for devices in entry.DeviceIDs.values() for device in devices),
                ContainerAllocateResponse.FromString(entry.AllocResp),
                saved,
            )
            for entry in entries or ()
            if is_npu_resource(entry.ResourceName)
        ]
    except FileNotFoundError:
        return []
    except (OSError, msgspec.DecodeError, DecodeError, RecursionError, UnicodeError) as error:
        raise KubeletError(f"cannot read {path}: {error}") from error
