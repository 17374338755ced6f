"""The record of vNPUs that were made for containers. It outlasts a reboot, because vNPUs can."""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from npukube.domain.ids import PhysicalId, VnpuId
from npukube.host.files import replace_file
from npukube.host.leases import record_path
from npukube.runtime.errors import HookError


class Lease(NamedTuple):
    chip: PhysicalId
    vnpu: VnpuId
    template: str
    state: str  # runc's directory for the container.
    creator: int  # The process that creates the container, until runc has saved its state.
    creator_start: str | None

    @property
    def is_starting(self) -> bool:
        return not has_container(self.state) and start_of(self.creator) == (self.creator_start or "")

    @property
    def is_live(self) -> bool:
        # In this order: the creator saves the state before it ends.
        return self.is_starting or has_container(self.state)


def has_container(state: str) -> bool:
    return os.path.exists(f"{state}/state.json")


def start_of(pid: int) -> str | None:
    """Tells a process from later ones with its id. None once it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except OSError:
        return None
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return None if fields[0] == "Z" else f"{boot}/{fields[19]}"


class Ledger:
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(self._directory / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def leases(self) -> list[Lease]:
        found = []
        for path in sorted(self._directory.glob("*.json")):
            try:
                found.append(Lease(**json.loads(path.read_bytes())))
            except (ValueError, TypeError) as error:
                raise HookError(
                    f"{path} is damaged: destroy vNPU {path.stem} and remove that file"
                ) from error
        return found

    def add(self, lease: Lease) -> None:
        replace_file(self._path(lease), json.dumps(lease._asdict()).encode(), 0o600, durable=True)

    def remove(self, lease: Lease) -> None:
        self._path(lease).unlink()

    def _path(self, lease: Lease) -> Path:
        return record_path(self._directory, lease.vnpu)
