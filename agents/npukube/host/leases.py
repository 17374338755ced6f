"""Where the runtime hook records the vNPUs that it has made for containers outside Kubernetes."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from npukube.domain.ids import VnpuId
from npukube.domain.vnpus import Vnpu

DIRECTORY = "/var/lib/npukube/leases"


def record_path(directory: Path, vnpu: VnpuId) -> Path:
    return directory / f"{vnpu}.json"


def leased_among(vnpus: Iterable[Vnpu], directory: Path) -> frozenset[VnpuId]:
    """Read the vNPUs first: a record is written before its vNPU is made."""
    return frozenset(vnpu.id for vnpu in vnpus if _is_leased(vnpu, record_path(directory, vnpu.id)))


def _is_leased(vnpu: Vnpu, record: Path) -> bool:
    """A record can outlast its vNPU, whose id is then used again. A damaged one rules nothing out."""
    try:
        return bool(json.loads(record.read_bytes())["template"] == vnpu.template)
    except (OSError, ValueError, LookupError, TypeError):
        return os.path.exists(record)
