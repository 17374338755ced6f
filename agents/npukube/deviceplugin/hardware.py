"""Finds the driver and its chips, and keeps the snapshot's chips current."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterable

import structlog

from npukube.daemon.cell import doze
from npukube.daemon.links import Links
from npukube.deviceplugin.chipwatch import ChipWatch
from npukube.deviceplugin.cordons import KnownChip
from npukube.deviceplugin.host import node_numbers
from npukube.deviceplugin.judge import Judge
from npukube.deviceplugin.lookout import Lookout
from npukube.deviceplugin.settings import Settings
from npukube.deviceplugin.snapshot import Chip, Picture
from npukube.domain.chips import ChipIds
from npukube.domain.ids import CardId, LogicId, PhysicalId
from npukube.domain.pacing import backoff
from npukube.domain.readings import FaultEvent
from npukube.driver.dcmi import Dcmi, DcmiError
from npukube.driver.deadline import DriverTimeoutError, Lane
from npukube.driver.inventory import list_card_chips, list_cards, read_ids
from npukube.driver.loader import DriverUnavailableError

# The kubelet fails pods that it admits on a partial list, so the first list waits this long for slow chips.
FIRST_POLL_WAIT = 1.0
# dcmi_init talks to every card.
INIT_PATIENCE = 10
FULL_SERVER = 8

log = structlog.get_logger()


class Hardware:
    def __init__(
        self,
        settings: Settings,
        open_driver: Callable[[], Dcmi],
        picture: Picture,
        judge: Judge,
        links: Links,
    ) -> None:
        self._settings = settings
        self._open_driver = open_driver
        self._picture = picture
        self._judge = judge
        self._links = links
        self._report = links.reporter("driver", "library", initially="starting")
        self._lane = Lane("driver", settings.driver_timeout)
        self._card_lanes: dict[CardId, Lane] = {}
        self._found_all = False
        self._watches: dict[PhysicalId, ChipWatch] = {}
        self._by_logic_id: dict[LogicId, ChipWatch] = {}
        self._is_publishing = False
        self._is_subscribed = False

    async def run(self) -> None:
        dcmi = await self._connect()
        late_chips_until = time.monotonic() + self._settings.late_chip_wait
        async with asyncio.TaskGroup() as group:
            # Before the first poll: the driver replays no history, so a fault in between would be missed.
            await self._subscribe(dcmi, first=True)
            await self._discover(dcmi, group)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(FIRST_POLL_WAIT):
                    for watch in self._watches.values():
                        await watch.first_poll.wait()
            self._is_publishing = True
            self._publish()
            group.create_task(Lookout(dcmi, self._watches, lambda: self._is_subscribed, self._settings).run())
            while True:
                await doze(self._settings.repair_period if self._watches else 1)
                if self._may_lack_chips(time.monotonic() < late_chips_until):
                    await self._discover(dcmi, group, afresh=True)
                await self._subscribe(dcmi)

    async def stay_away(self, known: Iterable[KnownChip]) -> None:
        """In place of `run` during maintenance. The chips keep the faults that they had."""
        self._report(None)
        self._picture.update(is_driver_released=True)
        recall = self._judge.recall
        self._judge.hear(
            {
                (physical := chip.ids.physical): Chip(
                    chip.ids, chip.spec, chip.numa_node, recall(physical), chip.vnpus, chip.leased
                )
                for chip in known
            }
        )
        await asyncio.Future()

    def watch_of(self, chip: PhysicalId) -> ChipWatch:
        return self._watches[chip]

    async def reread(self, chip: PhysicalId) -> None:
        if chip in self._watches:
            await self._watches[chip].poll()

    async def _connect(self) -> Dcmi:
        dcmi: Dcmi | None = None
        delays = backoff(0.1, 2)
        while True:
            try:
                if dcmi is None:
                    dcmi = await self._lane.run(self._open_driver, INIT_PATIENCE)
                await self._lane.run(dcmi.init, INIT_PATIENCE)
                break
            except (DriverUnavailableError, DcmiError, DriverTimeoutError) as error:
                self._report(str(error))
                await asyncio.sleep(next(delays))
        with contextlib.suppress(DcmiError, DriverTimeoutError):
            self._picture.update(driver_version=await self._lane.run(dcmi.dcmi_version))
        return dcmi

    async def _subscribe(self, dcmi: Dcmi, first: bool = False) -> None:
        if self._is_subscribed:
            return
        loop = asyncio.get_running_loop()

        def on_driver_thread(event: FaultEvent) -> None:
            with contextlib.suppress(RuntimeError):  # The loop is closed: we are exiting.
                loop.call_soon_threadsafe(self._on_event, event)

        try:
            await self._lane.run(lambda: dcmi.subscribe(on_driver_thread))
            self._is_subscribed = True
        except (DcmiError, DriverTimeoutError) as error:
            if first:
                log.info("no fault events; polling faster instead", problem=str(error))

    def _may_lack_chips(self, still_booting: bool) -> bool:
        """Initialising again is the only way to see a late chip, and is not done without a reason."""
        is_server = any(spec.family.has_hbm for spec in self._picture.value.specs)
        return (
            not self._found_all
            or (still_booting and is_server and len(self._watches) % FULL_SERVER != 0)
            or not node_numbers(self._settings.host_root, "davinci") <= self._watches.keys()
        )

    async def _discover(self, dcmi: Dcmi, group: asyncio.TaskGroup, afresh: bool = False) -> None:
        """A chip that was seen once is never forgotten: it turns unhealthy, and still counts in capacity."""
        self._found_all = False
        try:
            if afresh:
                await self._lane.run(dcmi.init, INIT_PATIENCE)
            cards = await self._lane.run(lambda: list_cards(dcmi))
        except (DcmiError, DriverTimeoutError) as error:
            self._report(str(error))
            return
        found = await asyncio.gather(*(self._read_card(dcmi, card) for card in cards))
        problems = [chips for chips in found if isinstance(chips, str)]
        self._by_logic_id = {}
        for ids in (ids for chips in found if not isinstance(chips, str) for ids in chips):
            if ids.physical not in self._watches:
                report = self._links.reporter("driver", f"chip {ids.physical}", is_partial=True)
                self._watches[ids.physical] = ChipWatch(
                    Chip(ids, faults=self._judge.recall(ids.physical)),
                    dcmi,
                    self._settings,
                    self._publish,
                    report,
                )
                group.create_task(self._watches[ids.physical].run())
            self._by_logic_id[ids.logic] = self._watches[ids.physical]
            self._watches[ids.physical].renumber(ids)
        self._found_all = bool(self._watches) and not problems
        self._report(None if self._watches else "the driver shows no chips")
        self._links.reporter("driver", "cards", is_partial=True)("; ".join(problems) or None)

    async def _read_card(self, dcmi: Dcmi, card: CardId) -> list[ChipIds] | str:
        """Its chips, or what went wrong."""
        if card not in self._card_lanes:
            self._card_lanes[card] = Lane(f"card-{card}", self._settings.driver_timeout)
        try:
            return await self._card_lanes[card].run(
                lambda: [read_ids(dcmi, address) for address in list_card_chips(dcmi, card)]
            )
        except (DcmiError, DriverTimeoutError) as error:
            return f"card {card}: {error}"

    def _on_event(self, event: FaultEvent) -> None:
        if watch := self._by_logic_id.get(event.logic):
            watch.handle(event)

    def _publish(self) -> None:
        if self._is_publishing:
            self._judge.hear({chip: watch.chip for chip, watch in self._watches.items()})
