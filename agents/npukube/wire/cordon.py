"""The Node annotations by which an administrator takes chips, or the whole driver, out of service."""

import re
from collections.abc import Collection, Mapping
from typing import Annotated, Literal

import msgspec

from npukube.domain.ids import PhysicalId
from npukube.wire import gojson

CHIP_PREFIX = "npukube.io/cordon-"
MAINTENANCE = "npukube.io/maintenance"
LONGEST_REASON = 500
# On the device-info ConfigMap, which the plugin may watch under any role. A new value makes it read its Node.
ASKED = "npukube.io/cordon-asked"
STATUS = "npukube.io/cordon-status"


class Cordon(msgspec.Struct, frozen=True):
    reason: str
    since: Annotated[float, msgspec.Meta(ge=0, le=2**35)] = 0  # Unix seconds, or 0 if unknown.
    format: int = 1


class Status(msgspec.Struct, frozen=True, rename="camel"):
    """The plugin's answer. It is written together with the report that it describes."""

    answered: str
    cordoned: tuple[PhysicalId, ...]
    in_maintenance: bool
    driver: Literal["loaded", "absent", "released"]
    driver_version: str
    holders: dict[PhysicalId, list[str]]  # The pods on chips that are out of service.


def encode(entry: Cordon | Status) -> str:
    return msgspec.json.encode(entry).decode()


def key_for(chip: PhysicalId) -> str:
    return f"{CHIP_PREFIX}{chip}"


def keys_of(annotations: Mapping[str, str], chip: PhysicalId) -> list[str]:
    """One that was written by hand may have leading zeros."""
    return [key for key, text in annotations.items() if chip in cordons_of({key: text})]


def keys_without_chip(annotations: Mapping[str, str], chips: Collection[PhysicalId]) -> list[str]:
    """Meant as cordons, yet they cordon none of these chips."""
    keys = (key for key in sorted(annotations) if key.startswith(CHIP_PREFIX))
    return [key for key in keys if cordons_of({key: ""}).keys().isdisjoint(chips)]


def answer_in(annotations: Mapping[str, str]) -> Status | None:
    """None unless it answers the latest question, and so all earlier ones."""
    status = gojson.decode(annotations.get(STATUS, ""), Status)
    return status if status and status.answered == annotations.get(ASKED, "") else None


def cordons_of(annotations: Mapping[str, str]) -> dict[PhysicalId, Cordon]:
    keys = (re.fullmatch(re.escape(CHIP_PREFIX) + "([0-9]{1,3})", key) for key in annotations)
    return {PhysicalId(int(match[1])): _decode(annotations[match[0]]) for match in keys if match}


def maintenance_of(annotations: Mapping[str, str]) -> Cordon | None:
    return _decode(annotations[MAINTENANCE]) if MAINTENANCE in annotations else None


def _decode(text: str) -> Cordon:
    """Any other value, as from `kubectl annotate`, is the reason itself."""
    found = gojson.decode(text, Cordon) or Cordon(text)
    return msgspec.structs.replace(found, reason=found.reason.strip()[:LONGEST_REASON])
