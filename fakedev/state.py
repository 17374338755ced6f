"""A fake node at one instant, and its JSON form. No I/O."""

import json
from typing import Any, NamedTuple

from fakedev import network
from fakedev.errors import FakeError
from fakedev.profiles import Media, Profile, Splittable, find_profile
from npukube.domain.chips import ChipIds
from npukube.domain.ids import Address, PhysicalId
from npukube.domain.readings import Severity
from npukube.domain.templates import Units

FORMAT_VERSION = 1
_ONLY_IF_RECORDED = ("ids", "profile", "refusals")


class Fault(NamedTuple):
    code: int
    severity: Severity
    raised_ms: int


class Slice(NamedTuple):
    """A vNPU, with what it took of its chip."""

    id: int
    template: str
    units: Units
    group: int
    recorded: bool  # It was made with recovery on.
    container: int = 0
    is_open: bool = False


class Process(NamedTuple):
    pid: int
    memory_mb: int


class Chip(NamedTuple):
    ids: ChipIds
    affinity_cpus: str
    ip: str | None
    faults: tuple[Fault, ...] = ()
    forced_health: Severity | None = None
    dropped: bool = False
    hidden: bool = False
    slices: tuple[Slice, ...] = ()
    processes: tuple[Process, ...] = ()
    # A recorded chip has its own facts, and its own calls that fail, each with the code.
    profile: Profile | None = None
    refusals: tuple[tuple[str, int], ...] = ()

    @property
    def health(self) -> Severity:
        least = self.forced_health or Severity.OK
        return max(least, *(fault.severity for fault in self.faults)) if self.faults else least

    @property
    def on_the_bus(self) -> bool:
        return not (self.dropped or self.hidden)

    @property
    def link_up(self) -> bool:
        return all(fault.code != network.LINK_DOWN_FAULT for fault in self.faults)

    @property
    def network_health(self) -> int:
        if self.ip is None:
            return network.INITIALISING
        return network.HEALTHY if self.link_up else network.UNREACHABLE


class Delay(NamedTuple):
    """Holds up driver calls. None stands for every call, every chip and for ever."""

    call: str | None
    chip: int | None
    seconds: float | None

    def holds(self, call: str, chip: PhysicalId | None, waited: float) -> bool:
        applies = self.call in (None, call) and self.chip in (None, chip)
        return applies and (self.seconds is None or waited < self.seconds)


class BmcAlarm(NamedTuple):
    code: int
    device_type: int
    device_number: int
    severity: int
    raised: int  # In seconds.


class Bmc(NamedTuple):
    alarms: tuple[BmcAlarm, ...] = ()
    mode: str = "ok"
    page_size: int = 4
    serial: str | None = None  # None: made from the node's index.


class NodeState(NamedTuple):
    profile_name: str
    node_index: int
    chips: tuple[Chip, ...]
    ready: bool = True
    refuses_subscription: bool = False
    delays: tuple[Delay, ...] = ()
    vm_mode: bool = False
    smp_mode: bool = False
    recovers_vnpus: bool = True
    bmc: Bmc = Bmc()

    @property
    def profile(self) -> Profile:
        return self.profile_of(self.chips[0])

    def profile_of(self, chip: Chip) -> Profile:
        return chip.profile or find_profile(self.profile_name)

    def chips_on(self, card: int) -> list[Chip]:
        return [chip for chip in self.chips if chip.ids.address.card == card]

    def chip(self, physical: int) -> Chip:
        for chip in self.chips:
            if chip.ids.physical == physical:
                return chip
        known = ", ".join(str(chip.ids.physical) for chip in self.chips)
        raise FakeError(f"no chip with physical id {physical}; this {self.profile_name} node has {known}")

    def with_chip(self, changed: Chip) -> "NodeState":
        return self._replace(chips=tuple(changed if c.ids == changed.ids else c for c in self.chips))


def check_node_index(node_index: int) -> None:
    if not 0 <= node_index <= network.MAX_NODE_INDEX:
        raise FakeError(f"node index {node_index} is outside 0 to {network.MAX_NODE_INDEX}")


def new_node(profile_name: str, node_index: int, cpu_lists: tuple[str, str]) -> NodeState:
    profile = find_profile(profile_name)
    check_node_index(node_index)
    every_id = profile.chip_ids()
    has_port = profile.family.has_roce_port
    chips = tuple(
        Chip(
            ids,
            affinity_cpus=cpu_lists[2 * position // len(every_id)],
            ip=network.default_ip(node_index, ids.physical) if has_port else None,
        )
        for position, ids in enumerate(every_id)
    )
    return NodeState(profile_name, node_index, chips)


def encode(node: NodeState) -> bytes:
    # The ids follow from a built-in profile.
    chips = [
        {
            name: value
            for name, value in chip._asdict().items()
            if chip.profile or name not in _ONLY_IF_RECORDED
        }
        for chip in node.chips
    ]
    return json.dumps({"version": FORMAT_VERSION, **node._asdict(), "chips": chips}).encode()


def decode(raw: bytes) -> NodeState:
    try:
        fields = json.loads(raw)
        if (version := fields.pop("version")) != FORMAT_VERSION:
            raise FakeError(f"it has format version {version}, and this fakedev reads {FORMAT_VERSION}")
        if "ids" in fields["chips"][0]:
            rows = [chip.pop("ids") for chip in fields["chips"]]
            every_id = [ChipIds(Address(*address), *others) for address, *others in rows]
        else:
            every_id = find_profile(fields["profile_name"]).chip_ids()
        chips = tuple(_decode_chip(*row) for row in zip(every_id, fields.pop("chips"), strict=True))
        delays = tuple(Delay(*delay) for delay in fields.pop("delays"))
        alarms, *settings = fields.pop("bmc", Bmc())
        bmc = Bmc(tuple(BmcAlarm(*alarm) for alarm in alarms), *settings)
        return NodeState(chips=chips, delays=delays, bmc=bmc, **fields)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise FakeError(f"it is damaged ({error!r})") from error


def _decode_chip(ids: ChipIds, fields: dict[str, Any]) -> Chip:
    faults = tuple(Fault(code, Severity(severity), ms) for code, severity, ms in fields.pop("faults"))
    forced = fields.pop("forced_health")
    fields["forced_health"] = None if forced is None else Severity(forced)
    slices = tuple(
        Slice(vnpu, name, Units(*units), *rest) for vnpu, name, units, *rest in fields.pop("slices")
    )
    processes = tuple(Process(*process) for process in fields.pop("processes"))
    if "profile" in fields:
        fields["profile"] = _decode_profile(fields["profile"])
        fields["refusals"] = tuple(map(tuple, fields["refusals"]))
    return Chip(ids, faults=faults, slices=slices, processes=processes, **fields)


def _decode_profile(values: list[Any]) -> Profile:
    fields = dict(zip(Profile._fields, values, strict=True))
    if fields["splittable"]:
        ai_cpus, media, *others = fields["splittable"]
        fields["splittable"] = Splittable(ai_cpus, Media(*media), *others)
    fields["cards"] = tuple(fields["cards"])
    return Profile(**fields)
