"""The things that a pod can be given, and their names in Kubernetes."""

import re
from functools import lru_cache
from typing import NamedTuple

from npukube.domain.ids import PhysicalId, VnpuId

RESOURCE_PREFIX = "huawei.com/"

# The kubelet's limit. It also keeps an annotation's long text out of the cache.
_LONGEST_ID = 63
_ID = re.compile(r"(Ascend[0-9A-Z]+)(?:(-\d+c[.a-z0-9]*)-(\d{1,4}))?-(\d{1,3})", re.ASCII)


class Part(NamedTuple):
    """A whole chip, or one slice of it."""

    chip: PhysicalId
    vnpu: VnpuId | None = None

    def __str__(self) -> str:
        return f"chip {self.chip}" if self.vnpu is None else f"vNPU {self.vnpu}"

    def overlaps(self, other: "Part") -> bool:
        return self.chip == other.chip and (self.vnpu == other.vnpu or None in (self.vnpu, other.vnpu))


class Device(NamedTuple):
    type: str  # Ascend310P, or Ascend310P-2c for a slice.
    chip: PhysicalId
    vnpu: VnpuId | None = None

    @property
    def id(self) -> str:
        return f"{self.type}-{self.chip}" if self.vnpu is None else f"{self.type}-{self.vnpu}-{self.chip}"

    @property
    def resource(self) -> str:
        return RESOURCE_PREFIX + self.type

    @property
    def part(self) -> Part:
        return Part(self.chip, self.vnpu)

    @property
    def number(self) -> int:
        """N in the container's /dev/davinciN."""
        return self.chip if self.vnpu is None else self.vnpu


def parse_device(device_id: str) -> Device | None:
    return _parse(device_id) if len(device_id) <= _LONGEST_ID else None


@lru_cache(4096)  # Every node of a cluster has the same few ids.
def _parse(device_id: str) -> Device | None:
    if not (match := _ID.fullmatch(device_id)):
        return None
    whole_type, suffix, vnpu, chip = match.groups("")
    return Device(whole_type + suffix, PhysicalId(int(chip)), VnpuId(int(vnpu)) if vnpu else None)


def resource_of(device_id: str) -> str | None:
    device = parse_device(device_id)
    return device.resource if device else None


def is_slice(device_id: str) -> bool:
    return is_slice_resource(resource_of(device_id) or "")


def is_npu_resource(name: str) -> bool:
    return name.startswith(RESOURCE_PREFIX + "Ascend")


def is_slice_resource(name: str) -> bool:
    return "-" in name
