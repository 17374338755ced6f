"""Watches the kubelet's plugin directory: for the kubelet, for our sockets, and for other Ascend plugins."""

import contextlib
import os
import re
import time
from pathlib import Path
from typing import NamedTuple, NoReturn

import structlog
from asyncinotify import Inotify, Mask

from npukube.daemon.cell import Alarm, Cell
from npukube.daemon.tasks import together
from npukube.host.sockets import is_serving
from npukube.kubelet.registration import KUBELET_SOCKET
from npukube.wire import reservation

VENDOR_SOCKET = re.compile(r"(Ascend\d.*|npu|npu-core|davinci-mini)\.sock")
OUR_SOCKET = re.compile(r"npukube-.+-(?P<instance>[0-9a-f]{12})\.sock")

# A socket exists a moment before it listens.
LISTEN_LAG = 0.05
# A killed plugin leaves its socket behind, so no event tells of its death.
RIVAL_POLL = 0.25
REPAIR_POLL = 5.0
ABANDONED_AFTER = 60

log = structlog.get_logger()


class View(NamedTuple):
    kubelet: tuple[int, int] | None = None  # Differs for each start of the kubelet.
    sockets: frozenset[str] = frozenset()
    vendor: frozenset[str] = frozenset()  # The sockets on which the vendor's plugin is serving.
    siblings: frozenset[str] = frozenset()  # Other npukube instances that are serving.

    @property
    def rivals(self) -> frozenset[str]:
        return self.vendor | self.siblings


class Directory(Cell[View]):
    def __init__(self, path: Path, started: float) -> None:
        super().__init__(View())
        self.path = path
        # A name of its own, since a gRPC server unlinks its path on exit even if a successor has taken it.
        # It sorts by age.
        self._instance = f"{int(started * 1000):012x}"
        self.scan()

    def socket_for(self, device_type: str) -> Path:
        return self.path / f"npukube-{device_type}-{self._instance}.sock"

    @property
    def reservation_socket(self) -> Path:
        return self.path / reservation.DIRECTORY / f"{self._instance}.sock"

    def vendor_is_absent(self) -> bool:
        return not self.value.vendor

    def is_in_charge(self) -> bool:
        """Of instances that overlap in an upgrade, all serve the kubelet but only one writes to the API."""
        return self.vendor_is_absent() and all(sibling < self._instance for sibling in self.value.siblings)

    def scan(self) -> None:
        found: dict[str, os.stat_result] = {}
        for path in self.path.glob("*.sock"):
            with contextlib.suppress(FileNotFoundError):
                found[path.name] = path.stat()
        kubelet = found.get(KUBELET_SOCKET)
        vendor = {name for name in found if VENDOR_SOCKET.fullmatch(name) and is_serving(self.path / name)}
        siblings = set()
        for match in filter(None, map(OUR_SOCKET.fullmatch, found)):
            if match["instance"] == self._instance:
                continue
            if is_serving(self.path / match[0]):
                siblings.add(match["instance"])
            elif time.time() - found[match[0]].st_mtime > ABANDONED_AFTER:
                with contextlib.suppress(OSError):
                    (self.path / match[0]).unlink()
        identity = kubelet and (kubelet.st_ino, kubelet.st_mtime_ns)
        self.set(View(identity, frozenset(found), frozenset(vendor), frozenset(siblings)))

    async def run(self) -> None:
        changed = Alarm()
        try:
            inotify = Inotify()
        except OSError as error:
            log.warning("no inotify; polling for kubelet restarts", problem=str(error))
            await self._rescan(changed, None)
        with inotify:
            await together(_relay(inotify, changed), self._rescan(changed, inotify))

    async def _rescan(self, changed: Alarm, inotify: Inotify | None) -> NoReturn:
        just_changed = False
        while True:
            # Each time, because the directory itself may come and go. Adding a watch twice is harmless.
            is_watched = inotify is not None and _watch(inotify, self.path)
            self.scan()
            must_poll = not is_watched or self.value.rivals
            pause = LISTEN_LAG if just_changed else RIVAL_POLL if must_poll else REPAIR_POLL
            just_changed = await changed.sleep(pause)


def _watch(inotify: Inotify, path: Path) -> bool:
    try:
        inotify.add_watch(path, Mask.CREATE | Mask.DELETE | Mask.MOVE | Mask.DELETE_SELF)
    except OSError:
        return False
    return True


async def _relay(inotify: Inotify, changed: Alarm) -> None:
    async for event in inotify:
        # The kubelet also rewrites its checkpoint here, on every allocation.
        if event.name is None or event.name.suffix == ".sock":
            changed.ring()
