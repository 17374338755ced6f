"""The Node annotations by which an administrator takes chips, or the whole driver, out of service."""

import re
from collections.abc import Mapping

import msgspec

from npukube.domain.ids import PhysicalId
from npukube.wire import gojson

CHIP_PREFIX = "npukube.io/cordon-"
MAINTENANCE = "npukube.io/maintenance"
LONGEST_REASON = 500


class Cordon(msgspec.Struct, frozen=True):
    reason: str
    since: float = 0  # Unix seconds, or 0 if unknown.
    format: int = 1


def encode(cordon: Cordon) -> str:
    return msgspec.json.encode(cordon).decode()


def cordons_of(annotations: Mapping[str, str]) -> dict[PhysicalId, Cordon]:
    keys = (re.fullmatch(re.escape(CHIP_PREFIX) + "([0-9]{1,3})", key) for key in annotations)
    return {PhysicalId(int(match[1])): _decode(annotations[match[0]]) for match in keys if match}


def maintenance_of(annotations: Mapping[str, str]) -> Cordon | None:
    return _decode(annotations[MAINTENANCE]) if MAINTENANCE in annotations else None


def _decode(text: str) -> Cordon:
    """Any other value, as from `kubectl annotate`, is the reason itself."""
    found = gojson.decode(text, Cordon) or Cordon(text)
    return msgspec.structs.replace(found, reason=found.reason.strip()[:LONGEST_REASON])
