"""The status files of Huawei's shared-storage clients, DPC and DTFS, and the faults that they stand for."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from npukube.wire.nodeinfo import NodeLevel

LONGEST_FILE = 64 * 2**10

_INSTANCE = re.compile(rb"\[instidx=(\d{1,9})\]")


class StorageFault(NamedTuple):
    name: str
    code: str
    key: str  # In the status file, where its value is 0 or `failing`.
    failing: str
    debounce: float = 0


class StorageClient(NamedTuple):
    name: str
    host_directory: str
    faults: tuple[StorageFault, ...]  # In the order of their lines.
    level: NodeLevel  # The nearest to the one that the vendor's ClusterD gives.

    @property
    def file_name(self) -> str:
        return f"{self.name}_status_check"

    @property
    def pod_directory(self) -> str:
        """Where the vendor's manifest mounts the host's."""
        return f"/user/mind-cluster/{self.name}status"

    @property
    def resource(self) -> str:
        """The sender's name in a report to ClusterD."""
        return f"{self.name}Storage"

    @property
    def device_type(self) -> str:
        return self.name.upper()


DPC = StorageClient(
    "dpc",
    "proc/odcs",
    (
        StorageFault("DPC_MEMORY", "110001021", "DPC_INTERNAL_ERROR", "-12", debounce=600),
        StorageFault("DPC_PROCESS", "110001020", "DPC_PROCESS_ERROR", "-1"),
    ),
    NodeLevel.NotHandleFault,
)
DTFS = StorageClient(
    "dtfs",
    "proc/dtfs",
    (
        StorageFault("DTFS_PROCESS", "110001022", "DTFS_PROCESS_ERROR", "-1"),
        StorageFault("DTFS_LINK", "110001023", "DTFS_LINK_ERROR", "-1"),
    ),
    NodeLevel.PreSeparateFault,
)
CLIENTS = (DPC, DTFS)

# The faults of each instance.
Status = Mapping[int, frozenset[StorageFault]]


class BadStatusError(ValueError):
    pass


def parse_status(client: StorageClient, content: bytes) -> Status:
    """One wrong line voids the whole file."""
    if len(content) > LONGEST_FILE:
        raise BadStatusError(f"it is longer than {LONGEST_FILE} bytes")
    lines = ((number, line.strip()) for number, line in enumerate(content.splitlines(), 1) if line.strip())
    status: dict[int, frozenset[StorageFault]] = {}
    for number, line in lines:
        if not (match := _INSTANCE.fullmatch(line)):
            raise BadStatusError(f"line {number} is not [instidx=N]")
        if (instance := int(match[1])) in status:
            raise BadStatusError(f"line {number} repeats instance {instance}")
        status[instance] = frozenset(
            fault for fault in client.faults if _is_failing(fault, next(lines, None))
        )
    if not status:
        raise BadStatusError("it lists no instance")
    return status


def _is_failing(fault: StorageFault, numbered: tuple[int, bytes] | None) -> bool:
    if numbered is None:
        raise BadStatusError(f"it ends before {fault.key}")
    number, line = numbered
    key, _, value = line.partition(b":")
    if key != fault.key.encode() or value.strip() not in (b"0", fault.failing.encode()):
        raise BadStatusError(f"line {number} is not {fault.key} with 0 or {fault.failing}")
    return value.strip() != b"0"
