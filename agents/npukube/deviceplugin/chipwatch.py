"""Follows one chip: its events at once, and the rest by polling."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import NoReturn, TypeVar

import structlog

from npukube.daemon.cell import Alarm
from npukube.daemon.links import Report
from npukube.deviceplugin.host import node_numbers, numa_node
from npukube.deviceplugin.settings import Settings
from npukube.deviceplugin.snapshot import Chip
from npukube.domain import health
from npukube.domain.chips import ChipIds
from npukube.domain.families import UnknownChipError
from npukube.domain.ids import Address
from npukube.domain.layouts import LayoutError, Steps
from npukube.domain.readings import Assertion, FaultEvent
from npukube.domain.templates import can_be_split
from npukube.domain.vnpus import ids_of_chip
from npukube.driver.capacity import read_capacity
from npukube.driver.dcmi import Dcmi, DcmiError, optional
from npukube.driver.deadline import DriverTimeoutError, Lane
from npukube.driver.inventory import read_health, read_ip, read_pids, read_spec, read_vnpus
from npukube.host.leases import leased_among

# Reading everything else takes ten calls or more.
DETAILS_PATIENCE = 3
# How long the driver takes to create or destroy a vNPU is not documented.
CHANGE_PATIENCE = 20
# A recovery is confirmed by a poll, but not more often than this in a storm.
SHORTEST_POLL_GAP = 0.05

T = TypeVar("T")

log = structlog.get_logger()


class ChipWatch:
    def __init__(
        self,
        chip: Chip,
        dcmi: Dcmi,
        settings: Settings,
        on_change: Callable[[], None],
        report: Report,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.chip = chip
        self._recovered: dict[int, float] = {}
        self.first_poll = self._next_poll = asyncio.Event()
        self._dcmi = dcmi
        self._settings = settings
        self._on_change = on_change
        self._report = report
        self._clock = clock
        self._lane = Lane(f"chip-{chip.ids.physical}", settings.driver_timeout)
        self._due = Alarm()

    def renumber(self, ids: ChipIds) -> None:
        self._set(self.chip._replace(ids=ids))

    def request_poll(self) -> asyncio.Event:
        """Set once a poll that began after this call has ended."""
        self._due.ring()
        return self._next_poll

    def handle(self, event: FaultEvent) -> None:
        self._set(self.chip._replace(faults=health.after_event(self.chip.faults, event, self._clock())))
        if event.assertion is Assertion.RECOVERED:
            self._recovered[event.code] = self._clock()
            self.request_poll()

    async def run(self) -> NoReturn:
        while True:
            done, self._next_poll = self._next_poll, asyncio.Event()
            await self.poll()
            done.set()
            next_poll = time.monotonic() + SHORTEST_POLL_GAP
            await self._due.sleep()
            if (early := next_poll - time.monotonic()) > 0:
                await asyncio.sleep(early)

    async def poll(self) -> None:
        address, started = self.chip.ids.address, self._clock()
        recently = started - health.EVENT_LEAD_SECONDS
        self._recovered = {code: at for code, at in self._recovered.items() if at > recently}
        try:
            reading = await self._lane.run(lambda: read_health(self._dcmi, address))
            read = await self._lane.run(partial(self._read_details, self.chip), DETAILS_PATIENCE)
        except (DcmiError, DriverTimeoutError, UnknownChipError) as error:
            is_hung = isinstance(error, DriverTimeoutError)
            code = health.NOT_ANSWERING if is_hung else health.NOT_READY
            if code not in self.chip.faults:
                log.warning("cannot read a chip", chip=self.chip.ids.physical, problem=str(error))
            self._set(self.chip._replace(faults=health.after_failed_poll(self.chip.faults, code, started)))
            self._report(f"chip {self.chip.ids.physical}: {error}" if is_hung else None)
            return
        self._report(None)
        self._set(
            read._replace(
                ids=self.chip.ids,
                faults=health.after_poll(self.chip.faults, reading, started, self._recovered.keys()),
            )
        )

    async def reshape(self, steps: Steps) -> None:
        address = self.chip.ids.address
        if await self._lane.run(partial(optional, self._dcmi.vnpu_mode)):
            raise LayoutError("the driver makes vNPUs for VMs. Fix: npu-smi set -t vnpu-mode -d 0")
        for vnpu in steps.destroy:
            await self._lane.run(partial(self._dcmi.destroy_vnpu, address, vnpu), CHANGE_PATIENCE)
        for template in steps.create:
            await self._lane.run(partial(self._dcmi.create_vnpu, address, template), CHANGE_PATIENCE)

    async def ask(self, read: Callable[[Dcmi, Address], T]) -> T:
        """Any other reading, in the chip's own lane. Raises DriverTimeoutError."""
        return await self._lane.run(partial(read, self._dcmi, self.chip.ids.address), DETAILS_PATIENCE)

    def _read_details(self, chip: Chip) -> Chip:
        """Runs on the chip's thread."""
        dcmi, address, host_root = self._dcmi, chip.ids.address, self._settings.host_root
        # What was read while the chip was coming up may have gaps.
        if chip.spec is None or chip.faults.keys() & {health.NOT_READY, health.NOT_ANSWERING}:
            spec = read_spec(dcmi, address)
            chip = chip._replace(spec=spec, numa_node=numa_node(host_root, spec.bus_id, spec.affinity_cpus))
        else:
            spec = (
                chip.spec._replace(ip=read_ip(dcmi, address)) if chip.spec.family.has_roce_port else chip.spec
            )
            chip = chip._replace(spec=spec)
        if self._settings.hold_busy_chips:
            chip = chip._replace(processes=read_pids(dcmi, address))
        if not can_be_split(spec):
            return chip
        try:
            vnpus = read_vnpus(dcmi, address)
            return chip._replace(
                vnpus=vnpus,
                leased=leased_among(vnpus, self._settings.leases_dir),
                capacity=chip.capacity or optional(read_capacity, dcmi, address, spec),
            )
        except DcmiError:
            # Some drivers refuse the question. That is harmless only if nothing suggests a split.
            if chip.vnpus or node_numbers(host_root, "vdavinci").intersection(ids_of_chip(chip.ids.physical)):
                raise
            return chip

    def _set(self, chip: Chip) -> None:
        if chip != self.chip:
            self.chip = chip
            self._on_change()
