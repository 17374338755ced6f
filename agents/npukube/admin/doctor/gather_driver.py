"""Asks the driver about every chip. One that hangs or fails costs only itself."""

import asyncio
from collections.abc import Callable, Collection
from functools import partial

from npukube.admin.doctor.machine import Driver
from npukube.domain.chips import ChipSpec
from npukube.domain.devices import Device
from npukube.domain.families import UnknownChipError
from npukube.domain.ids import Address, CardId
from npukube.driver import inventory
from npukube.driver.dcmi import Dcmi, DcmiError
from npukube.driver.deadline import DriverTimeoutError, Lane
from npukube.driver.loader import DriverUnavailableError

_FAILURES = DcmiError, DriverTimeoutError, UnknownChipError


async def gather_driver(open_driver: Callable[[], Dcmi], in_dev: Collection[int], timeout: float) -> Driver:
    """`in_dev` has N for each /dev/davinciN."""
    lane = Lane("driver", timeout)
    specs: dict[int, ChipSpec] = {}
    devices: list[Device] = []
    unreadable: dict[str, str] = {}

    async def read_chip(address: Address) -> None:
        own, where = Lane(str(address), timeout), "card {} chip {}".format(*address)
        try:
            chip = (await own.run(partial(inventory.read_ids, dcmi, address))).physical
            where = f"chip {chip}"
            spec = await own.run(partial(inventory.read_spec, dcmi, address))
            await own.run(partial(inventory.read_health, dcmi, address))
            vnpus = await own.run(partial(inventory.list_vnpus, dcmi, address))
        except _FAILURES as error:
            unreadable[where] = str(error)
            return
        specs[chip] = spec
        devices.extend(Device(spec.family.device_type, chip, vnpu) for vnpu in vnpus or (None,))

    async def read_card(card: CardId) -> None:
        try:
            chips = await Lane(f"card {card}", timeout).run(partial(inventory.list_card_chips, dcmi, card))
        except _FAILURES as error:
            unreadable[f"card {card}"] = str(error)
        else:
            await asyncio.gather(*map(read_chip, chips))

    try:
        dcmi = await lane.run(open_driver, patience=3)
        await lane.run(dcmi.init)
        cards = await lane.run(partial(inventory.list_cards, dcmi))
    except DriverUnavailableError as error:
        return Driver(str(error), is_loaded=False)
    except _FAILURES as error:
        return Driver(str(error))
    if not cards:
        return Driver("its list of cards is empty")
    await asyncio.gather(*map(read_card, cards))
    unlisted = [chip for chip in sorted(in_dev) if chip not in specs and f"chip {chip}" not in unreadable]
    # A chip whose id could not be read may be any of those.
    is_certain = all(where.startswith("chip") for where in unreadable)
    devices.sort(key=lambda device: device.number)
    return Driver("", specs, devices, dict(sorted(unreadable.items())), unlisted if is_certain else ())
