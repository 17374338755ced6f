"""Storage faults that NodeD has sent. A node's are kept in a ConfigMap, so that any replica can take them."""

from collections.abc import Iterable, Mapping
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct

from npukube.domain.policy import Level
from npukube.wire import gojson
from npukube.wire.entries import Int64
from npukube.wire.storage import DPC, DTFS

PREFIX = "npukube-storage-"
LABELS = {"npukube.io/faults": "storage"}
MOST_PER_NODE = 16
CHIP_IDS = range(32)
# Those that the vendor's ClusterD ships with.
LEVELS = {
    **{fault.code: Level.SubHealthFault for fault in DPC.faults},
    **{fault.code: Level.PreSeparateNPU for fault in DTFS.faults},
}

_KEY = "faults"


class StoredFault(Struct, frozen=True):
    code: str
    time: Int64  # In seconds, unlike a chip's own faults.
    chips: Annotated[tuple[Annotated[int, Meta(ge=0, lt=len(CHIP_IDS))], ...], Meta(max_length=len(CHIP_IDS))]


class Change(NamedTuple):
    id: str
    fault: StoredFault | None  # None if it has ended.


class RefusedError(ValueError):
    pass


def decode(data: Mapping[str, str]) -> dict[str, StoredFault]:
    faults = gojson.decode(data.get(_KEY, ""), dict[str, StoredFault]) or {}
    return {name: fault for name, fault in faults.items() if fault.code in LEVELS}


def encode(faults: Mapping[str, StoredFault]) -> dict[str, str]:
    return {_KEY: msgspec.json.encode(faults, order="deterministic").decode()}


def after(standing: Mapping[str, StoredFault], changes: Iterable[Change]) -> dict[str, StoredFault]:
    """A fault that is repeated keeps its first time."""
    faults = dict(standing)
    for name, fault in changes:
        if fault:
            faults.setdefault(name, fault)
        else:
            faults.pop(name, None)
    if len(faults) > max(MOST_PER_NODE, len(standing)):
        raise RefusedError(f"a node can have at most {MOST_PER_NODE} faults")
    return faults
