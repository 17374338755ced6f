"""Reads the chips for a scrape, in such a way that no number of scrapes can crowd out the health polls."""

import asyncio
import time
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from npukube.deviceplugin.hardware import Hardware
from npukube.deviceplugin.snapshot import Chip
from npukube.domain.families import ASCEND_310P
from npukube.domain.health import NOT_ANSWERING
from npukube.domain.ids import Address, PhysicalId
from npukube.driver.dcmi import Dcmi, optional
from npukube.driver.deadline import DriverTimeoutError
from npukube.driver.telemetry import Identity, Status, Telemetry, read_identity, read_status, read_telemetry

# Well within Prometheus's default timeout of 10 s.
SCRAPE_DEADLINE = 3.0
# A chip rests this long after a reading, which meanwhile serves every scrape.
REST = 1.0


class Reading(NamedTuple):
    identity: Identity = Identity()
    status: Status = Status()
    telemetry: Telemetry = Telemetry()


class Sensors:
    def __init__(self, hardware: Hardware) -> None:
        self._hardware = hardware
        self._latest: dict[PhysicalId, asyncio.Task[Reading | None]] = {}
        self._rests_until: dict[PhysicalId, float] = {}
        # Remembered, since they are labels: a chip's series must go on when it falls silent.
        self._identities: dict[PhysicalId, Identity] = {}

    async def read(self, chips: Mapping[PhysicalId, Chip]) -> dict[PhysicalId, Reading]:
        """A chip that does not answer in time has only its identity."""
        tasks = {
            physical: self._current(chip)
            for physical, chip in chips.items()
            if NOT_ANSWERING not in chip.faults
        }
        if tasks:
            # This cancels nothing: a call abandoned midway would make the chip's lane look hung.
            await asyncio.wait(tasks.values(), timeout=SCRAPE_DEADLINE)
        answers = {physical: task.result() for physical, task in tasks.items() if task.done()}
        return {
            physical: (answers.get(physical) or Reading())._replace(identity=self._identity_of(physical))
            for physical in chips
        }

    def _identity_of(self, chip: PhysicalId) -> Identity:
        return self._identities.get(chip, Identity())

    def _current(self, chip: Chip) -> asyncio.Task[Reading | None]:
        physical = chip.ids.physical
        task = self._latest.get(physical)
        if task is None or (task.done() and time.monotonic() >= self._rests_until[physical]):
            task = self._latest[physical] = asyncio.create_task(self._ask(chip))
        return task

    async def _ask(self, chip: Chip) -> Reading | None:
        physical = chip.ids.physical
        try:
            reading = await self._hardware.watch_of(physical).ask(partial(_read, chip))
        except DriverTimeoutError:
            return None
        finally:
            self._rests_until[physical] = time.monotonic() + REST
        new, known = reading.identity, self._identity_of(physical)
        self._identities[physical] = Identity(new.model or known.model, new.die or known.die)
        return reading


def _read(chip: Chip, dcmi: Dcmi, address: Address) -> Reading:
    status, telemetry = read_status(dcmi, address), read_telemetry(dcmi, address)
    # Only the card's controller measures, and it goes on answering for a chip that is gone.
    if chip.spec and chip.spec.family == ASCEND_310P and status.is_healthy is not None:
        telemetry = telemetry._replace(power_w=optional(dcmi.card_watts, address.card))
    return Reading(read_identity(dcmi, address), status, telemetry)
