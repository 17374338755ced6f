"""The cluster-info ConfigMaps. Each has one key, its own name, and in it a JSON object of entries."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from npukube.wire import deviceinfo, gojson, nodeinfo, reports
from npukube.wire.entries import DeviceEntry, Entry, NodeEntry, SwitchEntry

E = TypeVar("E", bound=Entry)

NAMESPACE = "mindx-dl"
LABELS = {"mx-consumer-volcano": "true"}
NODES_NAME = "cluster-info-node-cm"

_NAME = re.compile(rf"cluster-info-(device|switch)-(0|[1-9][0-9]{{0,5}})|{NODES_NAME}")


@dataclass(frozen=True, eq=False)
class Family(Generic[E]):
    name: str
    kind: type[E]
    entry_prefix: str
    source_prefix: str  # Of the node's own ConfigMap,
    read: Callable[[str, Mapping[str, str]], E | None]  # whose data this turns into an entry.

    def shard_name(self, number: int) -> str:
        return f"cluster-info-{self.name}-{number}"

    def decode(self, text: str) -> dict[str, E] | None:
        """By node, without any entry that is malformed. None if the whole text is."""
        if (members := gojson.decode(text or "{}", dict[str, msgspec.Raw])) is None:
            return None
        entries = ((key, gojson.decode(bytes(raw), self.kind)) for key, raw in members.items())
        return {key.removeprefix(self.entry_prefix): entry for key, entry in entries if entry}


DEVICES = Family("device", DeviceEntry, deviceinfo.PREFIX, deviceinfo.PREFIX, reports.read_devices)
SWITCHES = Family("switch", SwitchEntry, reports.SWITCH_PREFIX, deviceinfo.PREFIX, reports.read_switches)
NODES = Family("node", NodeEntry, nodeinfo.PREFIX, nodeinfo.PREFIX, reports.read_node)
FAMILIES: tuple[Family[Any], ...] = (DEVICES, SWITCHES, NODES)


def family_of(name: str) -> Family[Any] | None:
    """None unless it is the name of a cluster-info ConfigMap."""
    if not (match := _NAME.fullmatch(name)):
        return None
    return next((family for family in FAMILIES if family.name == match[1]), NODES)


def member(key: str, entry: object) -> bytes:
    """One entry, encoded, with the comma that follows it."""
    return msgspec.json.encode({key: entry})[1:-1] + b","


def join(members: Iterable[bytes]) -> str:
    body = b"".join(members)[:-1].decode()
    return body and f"{{{body}}}"
