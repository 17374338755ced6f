"""The report, as `-o json` prints it. Fields may be added; docs/commands.md promises the rest."""

from enum import StrEnum, auto

from msgspec import Struct

from npukube.admin.causes import Cause


class State(StrEnum):
    FREE = auto()
    USED = auto()
    SPLIT = auto()
    NETWORK = auto()
    FAULT = auto()
    ISOLATED = auto()
    CORDONED = auto()
    MAINTENANCE = auto()
    HELD = auto()
    BLOCKED = auto()
    UNKNOWN = auto()


class ChipFault(Struct):
    code: str
    level: str
    since: int | None
    network: bool


class Reasoned(Struct):
    reason: str
    since: int | None


class Slice(Struct):
    id: int
    resource: str
    pods: list[str]


class Chip(Struct):
    id: int
    group: int
    state: State
    pods: list[str]
    slices: list[Slice]
    faults: list[ChipFault]
    unhealthy: bool
    network_fault: bool
    cordon: Reasoned | None


class NodeMap(Struct):
    name: str
    model: str
    problems: list[Cause]
    maintenance: Reasoned | None
    chips: list[Chip]

    @property
    def free(self) -> int:
        return sum(chip.state is State.FREE for chip in self.chips)


class Total(Struct):
    model: str
    states: dict[State, int]
    nodes: int = 0
    chips: int = 0
    free_nodes: int = 0
    fragmented: int = 0  # Free chips whose ring, module or card is not all free.
    slices: int = 0
    free_slices: int = 0


class Report(Struct):
    totals: list[Total]
    problems: list[Cause]
    nodes: list[NodeMap]
    format: int = 1
