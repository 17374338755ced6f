"""A node as `npukube shadow --save-profile` recorded it. Anyone may have sent the file."""

import json
import math
import re
from pathlib import Path
from typing import Any

from fakedev import network
from fakedev.errors import FakeError
from fakedev.profiles import PROFILES, SUPER_POD_ANSWERS, Media, Profile, Splittable
from fakedev.state import Chip, Delay, Fault, NodeState, Process, Slice, check_node_index
from npukube.domain.chips import ChipIds
from npukube.domain.families import UnknownChipError, classify
from npukube.domain.ids import Address, CardId, DeviceId, LogicId, PhysicalId
from npukube.domain.readings import Severity
from npukube.domain.templates import Units

FORMAT, VERSION = "npukube-profile", 1
MOST_BYTES = 2**20

_HIGHEST_ID = 63
_HIGHEST_WORD = 0xFFFFFFFF
# Above the kernel's highest, so that no real process is taken for the chip's user.
_FIRST_PID = 2**22 + 1


class _Fields:
    """An object of the file. A key that is absent or null stands for a call that gave no answer."""

    def __init__(self, value: object, place: str) -> None:
        if not isinstance(value, dict):
            raise FakeError(f"{place or 'the content'} must be an object")
        self.values: dict[str, Any] = {key: item for key, item in value.items() if item is not None}
        self._prefix = place and f"{place}."

    def number(self, key: str, default: int | None = 0, low: int = 0, high: int = _HIGHEST_WORD) -> int:
        value = self.values.get(key, default)
        if type(value) is not int or not low <= value <= high:
            raise self._wrong(key, f"a whole number from {low} to {high}")
        return value

    def optional_number(self, key: str) -> int | None:
        return self.number(key) if key in self.values else None

    def hexadecimal(self, key: str) -> int:
        if not re.fullmatch("[0-9A-Fa-f]+", text := self.text(key, 8)):
            raise self._wrong(key, "a hexadecimal number")
        return int(text, 16)

    def amount(self, key: str) -> float:
        value = self.values.get(key, math.nan)
        if type(value) not in (int, float) or abs(value) > _HIGHEST_WORD:
            raise self._wrong(key, "a number")
        return float(value)

    def text(self, key: str, longest: int) -> str:
        value = self.values.get(key, "")
        if not isinstance(value, str) or not value.isprintable() or len(value.encode()) > longest:
            raise self._wrong(key, f"printable text of at most {longest} bytes")
        return value

    def choice(self, key: str, *choices: Any) -> Any:
        if (value := self.values.get(key)) not in (None, *choices):
            raise self._wrong(key, f"one of {json.dumps(choices)}")
        return value

    def inner(self, key: str) -> "_Fields":
        return _Fields(self.values.get(key, {}), self._prefix + key)

    def each(self, key: str, most: int) -> list["_Fields"]:
        if not isinstance(items := self.values.get(key, []), list) or len(items) > most:
            raise self._wrong(key, f"a list of at most {most}")
        return [_Fields(item, f"{self._prefix}{key}[{at}]") for at, item in enumerate(items)]

    def _wrong(self, key: str, kind: str) -> FakeError:
        return FakeError(f"{self._prefix}{key if key.isprintable() else ascii(key)} must be {kind}")


def load(path: Path, node_index: int) -> NodeState:
    check_node_index(node_index)
    with path.open("rb") as file:
        raw = file.read(MOST_BYTES + 1)
    try:
        if len(raw) > MOST_BYTES:
            raise FakeError(f"it is larger than the limit of {MOST_BYTES} bytes")
        return _node(_Fields(json.loads(raw), ""), node_index)
    except (FakeError, UnknownChipError, ValueError, RecursionError) as error:
        raise FakeError(f"cannot replay {path}: {error}") from error


def _node(saved: _Fields, node_index: int) -> NodeState:
    if saved.values.get("format") != FORMAT:
        raise FakeError("it is no file from `npukube shadow --save-profile`")
    if (version := saved.number("version", None)) != VERSION:
        raise FakeError(f"it has format version {version}, and this fakedev reads {VERSION}")
    entries = saved.each("chips", _HIGHEST_ID + 1)
    every_id = [_ids(entry) for entry in entries]
    if any(len(set(column)) < len(column) for column in zip(*every_id, strict=True)):
        raise FakeError("two chips have the same id")
    known = [entry for entry in entries if {"name", "board_id"} <= entry.values.keys()]
    if not known:
        raise FakeError("no chip told its name and board")
    shared = {
        "cards": tuple(dict.fromkeys(ids.address.card for ids in every_id)),
        "driver_version": saved.text("driver_version", 63),
        "dcmi_version": saved.text("dcmi_version", 63),
    }
    chips, delays = [], []
    for ids, entry in zip(every_id, entries, strict=True):
        profile = _profile(entry, entry if entry in known else known[0], shared)
        chips.append(_chip(entry, ids, profile, node_index))
        if entry.choice("hangs", True, False):
            delays.append(Delay(None, ids.physical, None))
    vm_mode = bool(saved.choice("vm_mode", True, False))
    return NodeState("recorded", node_index, tuple(chips), delays=tuple(delays), vm_mode=vm_mode)


def _ids(entry: _Fields) -> ChipIds:
    device, logic, physical = (
        entry.number(key, None, high=_HIGHEST_ID) for key in ("device", "logic", "physical")
    )
    address = Address(CardId(entry.number("card", None, high=2**31 - 1)), DeviceId(device))
    return ChipIds(address, LogicId(logic), PhysicalId(physical))


def _profile(entry: _Fields, alike: _Fields, shared: dict[str, Any]) -> Profile:
    """What is not recorded, such as the links between chips, comes from the nearest built-in profile."""
    name = (entry if "name" in entry.values else alike).text("name", 31)
    board_id = (entry if "board_id" in entry.values else alike).number("board_id")
    family = classify(name, board_id)
    base = max(
        (profile for profile in PROFILES.values() if profile.family is family),
        key=lambda profile: (profile.chip_name == name, profile.board_id == board_id),
    )
    total = entry.inner("total")
    return base._replace(
        chip_name=name,
        board_id=board_id,
        npu_name=entry.text("npu_name", 31),
        chip_info_cores=entry.number("cores"),
        ai_cores=int(_or_zero(total.amount("cores"))) if total.values else entry.number("cores"),
        memory_mb=entry.number("memory_mb"),
        pci_device=entry.optional_number("pci_device"),
        product=entry.text("product", 63) if "product" in entry.values else None,
        mainboard_id=entry.optional_number("mainboard_id"),
        super_pod=entry.choice("super_pod", *SUPER_POD_ANSWERS),
        splittable=_splittable(entry, base.splittable) if total.values else None,
        physical_ids=None,
        logic_ids=None,
        **shared,
    )


def _splittable(entry: _Fields, base: Splittable | None) -> Splittable:
    total = _units(entry.inner("total"))
    base = base or Splittable(0, Media(0, 0, 0, 0, 0))
    gained = base.ai_cpus_gained_when_split if entry.values.get("vnpus") else 0
    return base._replace(
        ai_cpus=int(total.ai_cpus) - gained,
        media=Media(*(getattr(total, name) for name in Media._fields)),
        memory_mb=round(total.memory_gb * 1024),
        groups=entry.number("groups", high=32),
        unreported=None,
    )


def _units(saved: _Fields) -> Units:
    """The driver gives these two as integers. Any other may be a NaN, for "not reported"."""
    units = Units(*map(saved.amount, Units._fields))
    return units._replace(memory_gb=_or_zero(units.memory_gb), ai_cpus=_or_zero(units.ai_cpus))


def _or_zero(amount: float) -> float:
    return 0 if math.isnan(amount) else amount


def _chip(entry: _Fields, ids: ChipIds, profile: Profile, node_index: int) -> Chip:
    health = Severity(entry.number("health", high=Severity.CRITICAL))
    # Polling tells no severity for a single code.
    faults = tuple(Fault(fault.hexadecimal("code"), health, 0) for fault in entry.each("faults", 128))
    addresses = {
        4: network.default_ip(node_index, ids.physical),
        6: f"2001:db8::{node_index:x}:{ids.physical + 1:x}",
    }
    refused = entry.inner("refused")
    return Chip(
        ids,
        entry.text("affinity_cpus", 4095),
        addresses.get(entry.choice("ip_version", *addresses)),
        faults,
        forced_health=None if faults else health,
        slices=tuple(map(_slice, entry.each("vnpus", 32))),
        processes=tuple(Process(_FIRST_PID + at, 0) for at in range(entry.number("processes", high=64))),
        profile=profile,
        refusals=tuple((call, refused.number(call, low=-(2**31), high=2**31 - 1)) for call in refused.values),
    )


def _slice(saved: _Fields) -> Slice:
    return Slice(
        saved.number("id", None),
        saved.text("template", 15),
        _units(saved.inner("units")),
        saved.number("group"),
        recorded=True,
        is_open=bool(saved.choice("is_open", True, False)),
    )
