"""The device-info ConfigMap's list of isolated chips, which administrators edit too, and its reasons."""

import re
import unicodedata
from collections.abc import Mapping, Set
from typing import NamedTuple

import msgspec

from npukube.domain.devices import Device
from npukube.domain.escalation import BY_HAND, History
from npukube.domain.health import code_text
from npukube.domain.ids import PhysicalId
from npukube.domain.policy import Level
from npukube.wire import gojson
from npukube.wire.devicelist import join_ids
from npukube.wire.faultconfig import parse_code

LIST_KEY = "ManuallySeparateNPU"
REASONS_KEY = "UpgradeFaultReason"

# Not the start of a slice's name, or of a range.
_NAME = re.compile(r"ascend[0-9a-z]{3,5}-([0-9]{1,3})(?![0-9]|c|-[0-9])", re.IGNORECASE)


class Listed(NamedTuple):
    chips: frozenset[PhysicalId]
    unreadable: tuple[str, ...]


class _Reason(msgspec.Struct):
    upgrade_time: int
    fault_code: str
    fault_level: str
    upgrade_type: str


def parse_list(text: str) -> Listed:
    """Names count wherever they stand, so that an odd separator cannot release a chip."""
    text = unicodedata.normalize("NFKC", text)
    chips = frozenset(PhysicalId(int(number)) for number in _NAME.findall(text))
    return Listed(chips, tuple(re.findall(r"\w[\w.-]*", _NAME.sub(" ", text))))


def encode_list(present: str, device_type: str, chips: Set[PhysicalId]) -> str:
    """What an administrator typed stays as it is, unless the set of chips has to change."""
    listed = parse_list(present)
    if listed.chips == chips:
        return present
    return join_ids([*(Device(device_type, chip).id for chip in chips), *listed.unreadable])


def without(text: str, chip: PhysicalId) -> str:
    text = unicodedata.normalize("NFKC", text)
    kept = (match[0] for match in _NAME.finditer(text) if int(match[1]) != chip)
    return join_ids([*kept, *parse_list(text).unreadable])


def isolating_codes(text: str, chip: PhysicalId) -> dict[int, float]:
    """Why and when the chip was isolated, for one that the vendor's plugin put on the list."""
    reasons = gojson.decode(text, dict[str, list[_Reason]]) or {}
    return {
        code: reason.upgrade_time / 1000
        for name, entries in reasons.items()
        if parse_list(name).chips == {chip}
        for reason in entries
        if reason.fault_level == Level.ManuallySeparateNPU.name
        and 0 < reason.upgrade_time < 2**45
        and (code := parse_code(reason.fault_code))
    }


def encode_reasons(device_type: str, histories: Mapping[PhysicalId, History]) -> str:
    reasons = {
        Device(device_type, chip).id: [
            _Reason(int(escalation.since * 1000), code_text(code).lower(), escalation.level.name, kind)
            for code, record in history.items()
            if code != BY_HAND
            for kind, escalation in (("FaultFrequency", record.too_often), ("FaultDuration", record.too_long))
            if escalation
        ]
        for chip, history in histories.items()
    }
    return gojson.encode(msgspec.to_builtins({name: each for name, each in sorted(reasons.items()) if each}))
