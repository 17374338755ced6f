"""All that is known of one host at one moment."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from npukube.admin.doctor.findings import Fact
from npukube.domain.chips import ChipSpec
from npukube.domain.devices import Device


class Driver(NamedTuple):
    failure: str  # Why it gives no list of chips.
    specs: Mapping[int, ChipSpec] = {}  # By physical id.
    devices: Sequence[Device] = ()
    unreadable: Mapping[str, str] = {}  # The error of each such chip or card.
    unlisted: Collection[int] = ()  # Chips that have a device node, and that the driver does not know.
    is_loaded: bool = True


class Plugins(NamedTuple):
    """The sockets on which each is serving."""

    ours: Collection[str]
    vendors: Collection[str]


class Engine(NamedTuple):
    name: str
    default_runtime: str
    has_hook: bool  # It is the default runtime, and its program is there.
    has_cdi: bool | None  # None if the engine does not tell.
    has_vendors_runtime: bool | None


class Machine(NamedTuple):
    has_npus: bool
    driver: Driver
    missing_nodes: Sequence[str]
    bad_lists: Mapping[str, str]
    absent_mounts: Mapping[str, Sequence[str]]  # By list.
    silent_sockets: Fact[list[str]]  # Of the kubelet's two.
    plugins: Fact[Plugins]
    offered: Fact[int]  # The healthy NPU devices that the kubelet knows.
    arguments: Fact[list[str]]  # Of the plugin that is serving.
    described: Collection[str] | None  # The devices in the CDI spec. None if there is no readable one.
    engine: Fact[Engine]
