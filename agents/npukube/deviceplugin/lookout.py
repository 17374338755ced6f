"""One cheap pass over all chips, to find those that need a poll of their own.

Waking every chip's thread on every tick would be most of an idle plugin's CPU time.
"""

import asyncio
import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import NoReturn

from npukube.daemon.cell import doze
from npukube.deviceplugin.chipwatch import ChipWatch
from npukube.deviceplugin.settings import Settings
from npukube.deviceplugin.snapshot import Chip
from npukube.domain.ids import PhysicalId
from npukube.domain.pacing import BEAT
from npukube.domain.templates import can_be_split
from npukube.driver.dcmi import Dcmi, DcmiError
from npukube.driver.inventory import read_health, read_ip, read_pids, read_vnpus
from npukube.host.leases import leased_among

# The driver announces neither new vNPUs nor, on some chips, faults.
TICK = 0.8
# With fault events, health is still polled: a chip that drops off the bus or hangs sends none.
HEALTH_TICKS_WITH_EVENTS = 3
# If a pass is this late, some chip is slow or hung, and each is polled on its own.
LATE_AFTER = 0.4


class Lookout:
    """It has its own thread and wakes the event loop only when there is something to do."""

    def __init__(
        self,
        dcmi: Dcmi,
        watches: Mapping[PhysicalId, ChipWatch],
        has_events: Callable[[], bool],
        settings: Settings,
    ) -> None:
        self._dcmi = dcmi
        self._watches = watches
        self._has_events = has_events
        self._settings = settings
        self._pass_began = time.monotonic()
        self._pass_took = 0.0

    async def run(self) -> NoReturn:
        stop = threading.Event()
        threading.Thread(
            target=self._patrol, args=(asyncio.get_running_loop(), stop), name="lookout", daemon=True
        ).start()
        try:
            while True:
                await doze(BEAT)
                while self._pass_took > TICK or time.monotonic() > self._pass_began + TICK + LATE_AFTER:
                    _request_polls(list(self._watches.values()))
                    await asyncio.sleep(TICK)
        finally:
            stop.set()

    def _patrol(self, loop: asyncio.AbstractEventLoop, stop: threading.Event) -> None:
        address_ticks = max(1, int(self._settings.repair_period / TICK))
        for tick in itertools.count(1):
            if stop.wait(max(TICK - self._pass_took, LATE_AFTER)):
                return
            self._pass_began = time.monotonic()
            is_slow_tick = tick % HEALTH_TICKS_WITH_EVENTS == 0
            has_changed = partial(
                _has_changed,
                self._dcmi,
                self._settings,
                health=is_slow_tick or not self._has_events(),
                address=tick % address_ticks == 0,
                processes=is_slow_tick and self._settings.hold_busy_chips,
            )
            # A chip with a fault is polled anyway, and may be the one that hangs.
            watches = list(self._watches.values())
            if due := [
                each for each in watches if each.chip.faults or not each.chip.spec or has_changed(each.chip)
            ]:
                with contextlib.suppress(RuntimeError):  # The loop is closed: we are exiting.
                    loop.call_soon_threadsafe(_request_polls, due)
            self._pass_took = time.monotonic() - self._pass_began


def _request_polls(watches: list[ChipWatch]) -> None:
    for watch in watches:
        watch.request_poll()


def _has_changed(
    dcmi: Dcmi, settings: Settings, chip: Chip, health: bool, address: bool, processes: bool
) -> bool:
    where, spec = chip.ids.address, chip.spec
    try:
        return bool(
            (spec and can_be_split(spec) and read_vnpus(dcmi, where) != chip.vnpus)
            or (chip.leased and leased_among(chip.vnpus, settings.leases_dir) != chip.leased)
            or (health and any(read_health(dcmi, where)))
            or (processes and read_pids(dcmi, where) != chip.processes)
            or (address and spec and spec.family.has_roce_port and read_ip(dcmi, where) != spec.ip)
        )
    except DcmiError:
        return True
