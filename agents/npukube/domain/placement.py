"""Which chips of a node go together. Shared by the device plugin and by any scheduler."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from enum import Enum
from typing import NamedTuple

from npukube.domain.chips import ChipIds, ChipSpec
from npukube.domain.devices import Device
from npukube.domain.families import ASCEND_910A, ASCEND_A2, ASCEND_A3, Family
from npukube.domain.ids import PhysicalId

Chips = Set[PhysicalId]


class Rule(Enum):
    """What makes a set of chips valid. Each value completes the sentence "a request must ..."."""

    ANY = "fit"
    ONE_RING = "stay in one ring unless it is larger than a ring"
    ONE_RING_OR_HALVES = "stay in one ring, or take half from each if it is larger than a ring"
    WHOLE_MODULES = "be one die or whole modules"


class Topology(NamedTuple):
    group_of: Mapping[PhysicalId, int]
    group_size: int
    rule: Rule


class PlacementError(ValueError):
    pass


_BOX16_BOARDS = range(0x50, 0x54)


def topology_of(spec: ChipSpec, chips: Iterable[ChipIds]) -> Topology:
    cards = {chip.physical: chip.address.card for chip in chips}
    return topology_for(spec.family, cards, is_box16=spec.board_id in _BOX16_BOARDS)


def topology_for(family: Family, cards: Mapping[PhysicalId, int], is_box16: bool) -> Topology:
    if family == ASCEND_910A:
        return Topology({chip: chip // 4 for chip in cards}, 4, Rule.ONE_RING)
    if family == ASCEND_A2:
        return Topology(
            {chip: chip // 8 for chip in cards}, 8, Rule.ONE_RING_OR_HALVES if is_box16 else Rule.ANY
        )
    if family == ASCEND_A3:
        return Topology(cards, 2, Rule.WHOLE_MODULES)
    return Topology(cards, max(Counter(cards.values()).values()), Rule.ANY)


def place(topology: Topology, free: Chips, count: int, required: Chips = frozenset()) -> Chips:
    """The best valid set of `count` chips that includes `required`."""
    chosen = closest(topology, free, count, required)
    if not _is_valid(topology, chosen):
        groups = " ".join(str(chips) for chips in _by_group(topology, free | required))
        raise PlacementError(
            f"no valid set of {count} chips: a request must {topology.rule.value}; free by group: {groups}"
        )
    return chosen


def closest(topology: Topology, free: Chips, count: int, required: Chips = frozenset()) -> Chips:
    """The best set of `count` chips that includes `required`, valid if any is."""
    if not len(required) <= count <= len(free | required):
        raise PlacementError(
            f"cannot choose {count} chips from {sorted(free | required)} including {sorted(required)}"
        )
    groups = _by_group(topology, free - required)
    if topology.rule is Rule.ONE_RING_OR_HALVES and count > topology.group_size:
        halves = _halves(topology, free | required, count // 2, required)
        if len(halves) == count and halves >= required:
            return halves
    chosen = set(required)
    started = {topology.group_of[chip] for chip in required}
    while missing := count - len(chosen):
        group = min(groups, key=lambda chips: _cost(topology, chips, missing, started))
        groups.remove(group)
        chosen.update(group[:missing])
    return chosen


def waste(topology: Topology, free: Chips, chosen: Chips) -> tuple[int, ...]:
    """What that choice does to the groups that it takes from, for comparing nodes: lower is better."""
    taken = Counter(topology.group_of[chip] for chip in chosen)
    groups = {topology.group_of[group[0]]: group for group in _by_group(topology, free)}
    return max(_cost(topology, groups[group], count, taken.keys()) for group, count in taken.items())


def best_slice(free: Iterable[Device], busy: Iterable[Device]) -> Device:
    """From the busiest chip, so that others stay free to be split anew."""
    load = Counter(device.chip for device in busy)
    return min(free, key=lambda device: (-load[device.chip], device.number))


def _cost(topology: Topology, group: list[PhysicalId], missing: int, started: Set[int]) -> tuple[int, ...]:
    """Orders the groups from which to take next: lower is better."""
    elsewhere = topology.group_of[group[0]] not in started
    left = len(group) - missing
    if left <= 0:
        return elsewhere, left < 0, 0, 0, -left
    breaks_whole_group = len(group) == topology.group_size
    # In a group of four, a pair that stays free is worth more than a tight fit.
    strands_a_chip = topology.group_size == 4 and left % 2
    return elsewhere, 0, breaks_whole_group, strands_a_chip, left


def _halves(topology: Topology, free: Chips, half: int, required: Chips) -> Chips:
    """Chips i and i + 8 share a PCIe switch, so such pairs go first."""

    def order(chip: PhysicalId) -> tuple[bool, bool, bool, int]:
        partner = chip ^ topology.group_size
        return chip not in required, partner not in required, partner not in free, chip

    return {chip for ring in _by_group(topology, free) for chip in sorted(ring, key=order)[:half]}


def _is_valid(topology: Topology, chips: Chips) -> bool:
    sizes = [len(group) for group in _by_group(topology, chips)]
    larger_than_a_group = len(chips) > topology.group_size
    match topology.rule:
        case Rule.ANY:
            return True
        case Rule.ONE_RING:
            return larger_than_a_group or len(sizes) == 1
        case Rule.ONE_RING_OR_HALVES:
            return len(set(sizes)) == 1 if larger_than_a_group else len(sizes) == 1
        case Rule.WHOLE_MODULES:
            return len(chips) == 1 or set(sizes) == {topology.group_size}


def _by_group(topology: Topology, chips: Chips) -> list[list[PhysicalId]]:
    groups: dict[int, list[PhysicalId]] = {}
    for chip in sorted(chips):
        groups.setdefault(topology.group_of[chip], []).append(chip)
    return list(groups.values())
