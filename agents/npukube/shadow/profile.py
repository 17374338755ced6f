"""The driver's answers, as a file that fakedev replays.

Fields are copied one by one, so that nothing gets in that could tell whose machine it is: no IP or PCI
address, die id, super pod id, process id or container id.
"""

import asyncio
import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from npukube.admin.errors import AdminError
from npukube.deviceplugin.hardware import INIT_PATIENCE
from npukube.domain.chips import ChipIds
from npukube.domain.families import UnknownChipError, classify
from npukube.domain.health import code_text
from npukube.domain.ids import Address, CardId
from npukube.domain.templates import Units
from npukube.driver import abi
from npukube.driver.dcmi import Dcmi, DcmiError, optional, text
from npukube.driver.deadline import DriverTimeoutError, Lane
from npukube.driver.inventory import list_card_chips, list_cards, read_ids, read_ip, read_spec, units_of
from npukube.shadow.guards import read_only_driver

FORMAT, VERSION = "npukube-profile", 1

T = TypeVar("T")
Entry = dict[str, Any]


async def record(dcmi: Dcmi, timeout: float) -> Entry:
    dcmi = read_only_driver(dcmi)
    saved, cards = await Lane("driver", timeout).run(partial(_node, dcmi), INIT_PATIENCE)
    found = await asyncio.gather(*(_card(dcmi, card, timeout) for card in cards))
    if not (chips := [chip for of_card in found for chip in of_card]):
        raise AdminError("the driver shows no chips")
    unreadable = [card for card, of_card in zip(cards, found, strict=True) if not of_card]
    return {"format": FORMAT, "version": VERSION, **saved, "unreadable_cards": unreadable, "chips": chips}


def _node(dcmi: Dcmi) -> tuple[Entry, list[CardId]]:
    dcmi.init()
    saved = {
        "driver_version": optional(dcmi.driver_version) or "",
        "dcmi_version": optional(dcmi.dcmi_version) or "",
        "vm_mode": bool(optional(dcmi.vnpu_mode)),
    }
    return saved, list_cards(dcmi)


async def _card(dcmi: Dcmi, card: CardId, timeout: float) -> list[Entry]:
    try:
        every_id = await Lane(f"card-{card}", timeout).run(
            lambda: [read_ids(dcmi, address) for address in list_card_chips(dcmi, card)], INIT_PATIENCE
        )
    except (DcmiError, DriverTimeoutError):
        return []
    return await asyncio.gather(*(_chip(dcmi, ids, timeout) for ids in every_id))


async def _chip(dcmi: Dcmi, ids: ChipIds, timeout: float) -> Entry:
    known = {**ids.address._asdict(), "logic": ids.logic, "physical": ids.physical}
    try:
        lane = Lane(f"chip-{ids.physical}", timeout)
        answers = await lane.run(_Interview(dcmi, ids.address).answers, INIT_PATIENCE)
    except DriverTimeoutError:
        answers = {"hangs": True}
    return known | {key: value for key, value in answers.items() if value is not None}


class _Interview:
    """Each call that fails is noted with its code, and the others are still made."""

    def __init__(self, dcmi: Dcmi, address: Address) -> None:
        self._dcmi = dcmi
        self._address = address
        self._refused: dict[str, int] = {}

    def answers(self) -> Entry:
        return {
            **self._identity(),
            **self._state(),
            **self._slices(),
            "refused": self._refused,
            "understood_as": self._conclusions(),
        }

    def _identity(self) -> Entry:
        dcmi, ask = self._dcmi, self._ask
        newer, older = ask(dcmi.chip_info_v2), ask(dcmi.chip_info)
        chip, board, pcie = newer or older, ask(dcmi.board_info), ask(dcmi.pcie_info)
        try:
            has_hbm = not (chip and board) or classify(text(chip.chip_name), board.board_id).has_hbm
        except UnknownChipError:
            has_hbm = True
        memory = ask(dcmi.hbm_info) if has_hbm else ask(dcmi.ddr_info)
        super_pod = ask(dcmi.super_pod_info, abi.SUPER_POD)
        return {
            "name": chip and text(chip.chip_name),
            "npu_name": newer and text(newer.npu_name),
            "cores": chip and chip.aicore_cnt,
            "board_id": board and board.board_id,
            "mainboard_id": ask(dcmi.mainboard_id),
            "product": ask(dcmi.product_type),
            "memory_mb": memory and memory.memory_size,
            "pci_device": pcie and pcie.deviceid,
            "affinity_cpus": ask(dcmi.affinity_cpus),
            "super_pod": super_pod and ("outside" if super_pod.super_pod_id == abi.ABSENT else "member"),
        }

    def _state(self) -> Entry:
        health, ip = self._ask(self._dcmi.health), read_ip(self._dcmi, self._address)
        return {
            "health": None if health is None else health.value,
            "faults": [{"code": code_text(code)} for code in sorted(self._ask(self._dcmi.fault_codes) or ())],
            "ip_version": ip and (6 if ":" in ip else 4),
            "processes": len(self._ask(self._dcmi.processes) or ()),
        }

    def _slices(self) -> Entry:
        if not (total := self._ask(self._dcmi.total_resource, abi.TOTAL_RESOURCE)):
            return {}
        vnpus = []
        for vnpu in sorted(total.vdev_id[: total.vdev_num]):
            entry = {"id": vnpu}
            if info := self._ask(partial(self._dcmi.vnpu_info, vnpu=vnpu), abi.VNPU_RESOURCE):
                entry |= {
                    "template": text(info.name),
                    "group": info.vfg_id,
                    "is_open": bool(info.is_container_used),
                    "units": _amounts(units_of(info)),
                }
            vnpus.append(entry)
        return {"total": _amounts(units_of(total)), "groups": total.vfg_num, "vnpus": vnpus}

    def _conclusions(self) -> Entry | None:
        """What this version makes of the answers. A replay must come to the same."""
        try:
            spec = read_spec(self._dcmi, self._address)
        except (DcmiError, UnknownChipError):
            return None
        return {"family": spec.family.model, "ai_cores": spec.ai_cores, "memory_mb": spec.memory_mb}

    def _ask(self, read: Callable[[Address], T], command: tuple[int, ...] = ()) -> T | None:
        """`command` tells apart the calls that share a symbol."""
        try:
            return read(self._address)
        except DcmiError as error:
            self._refused[" ".join([error.call, *map(str, command)])] = error.code
            return None


def _amounts(units: Units) -> Entry:
    """The driver gives a NaN for "not reported", which JSON cannot hold."""
    return {name: amount for name, amount in units._asdict().items() if math.isfinite(amount)}
