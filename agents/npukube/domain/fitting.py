"""Whether a pod fits a node's free chips, with which of them, and how well."""

from collections import Counter
from collections.abc import Set
from functools import lru_cache
from typing import NamedTuple

from npukube.domain.devices import Device, is_slice_resource
from npukube.domain.families import ASCEND_310, ASCEND_910A, ASCEND_A3, Family
from npukube.domain.ids import PhysicalId
from npukube.domain.placement import PlacementError, Rule, Topology, best_slice, place, topology_for, waste

Devices = frozenset[Device]


class Hardware(NamedTuple):
    family: Family
    devices: Devices  # Healthy or not.
    is_duo: bool = False
    has_plug_in_cards: bool = False  # A 910A on a card is in no ring.


class Want(NamedTuple):
    counts: tuple[tuple[str, int], ...]  # By resource.
    is_one_of_several: bool = False
    needs_network: bool = False
    needs_whole_node: bool = False
    takes_any_size: bool = False
    needs_duo: bool = False
    needs_one_card: bool = False
    needs_whole_cards: bool = False
    avoids_sub_healthy: bool = False

    @property
    def total(self) -> int:
        return sum(count for _, count in self.counts)

    def __str__(self) -> str:
        return " and ".join(f"{count} {resource}" for resource, count in self.counts)


class Fit(NamedTuple):
    cost: tuple[int, ...]  # Of two nodes, the one with the lower is better.
    devices: Devices


class Refusal(NamedTuple):
    reason: str  # The same for nodes that refuse for the same cause, so that they can be counted.
    is_lasting: bool = False  # No pod's end would change it.


@lru_cache(2**14)  # A cluster's nodes are in few distinct states.
def fit(hardware: Hardware, free: Devices, want: Want) -> Fit | Refusal:
    cost: tuple[int, ...] = ()
    chosen: Devices = frozenset()
    for resource, count in want.counts:
        fitter = _fit_slices if is_slice_resource(resource) else _fit_chips
        total = sum(device.resource == resource for device in hardware.devices)
        usable = {device for device in free if device.resource == resource}
        if total < count:
            return Refusal(f"{f'only {total}' if total else 'no'} {resource}", is_lasting=True)
        if refusal := None if is_slice_resource(resource) else _size_refusal(hardware, count, want):
            return Refusal(refusal, is_lasting=True)
        if len(usable) < count:
            return Refusal(f"fewer than {count} {resource} that are free and healthy")
        if isinstance(found := fitter(hardware, free - chosen, usable, count, want), Refusal):
            return found
        cost, chosen = cost + found.cost, chosen | found.devices
    return Fit(cost, chosen)


@lru_cache(256)
def topology(hardware: Hardware) -> Topology:
    """A Node does not say which card a chip is on, but physical ids run card by card."""
    chips = {device.chip for device in hardware.devices}
    if hardware.has_plug_in_cards:
        return Topology({chip: chip for chip in chips}, 1, Rule.ANY)
    per_card = (
        4 if hardware.family == ASCEND_310 else 2 if hardware.is_duo or hardware.family == ASCEND_A3 else 1
    )
    return topology_for(hardware.family, {chip: chip // per_card for chip in chips}, is_box16=max(chips) > 7)


def _size_refusal(hardware: Hardware, count: int, want: Want) -> str | None:
    _, group_size, rule = layout = topology(hardware)
    if want.needs_duo and not hardware.is_duo:
        return "no Atlas 300I Duo cards, which the label duo asks for"
    if want.needs_whole_node and count != len(layout.group_of):
        return f"{len(layout.group_of)} chips, and each pod of a super-pod job must take them all"
    if want.needs_one_card and not hardware.family.has_roce_port and count > group_size > 1:
        return f"cards of {group_size} chips, and the label npu-310-strategy asks for one card"
    if rule is Rule.ONE_RING and hardware.family == ASCEND_910A and not want.takes_any_size:
        return None if count in (1, 2, 4, 8) else "rings of 4 chips, on which a pod can have 1, 2, 4 or 8"
    if rule is Rule.ONE_RING_OR_HALVES and count > group_size and count % 2:
        return f"two rings of {group_size} chips, from which a larger pod must take equal halves"
    if rule is Rule.WHOLE_MODULES and count % 2 and (count > 1 or want.is_one_of_several):
        return "modules of 2 dies, which only a lone pod of one die can split"
    return None


def _fit_chips(hardware: Hardware, _: Devices, usable: Set[Device], count: int, want: Want) -> Fit | Refusal:
    layout, free = topology(hardware), {device.chip for device in usable}
    if want.needs_one_card and not hardware.family.has_roce_port:
        layout = layout._replace(rule=Rule.ONE_RING)
    try:
        chips = place(layout, free, count)
    except PlacementError:
        unit = "ring" if hardware.family.has_roce_port else "card"
        rule = layout.rule.value.replace("ring", unit)
        return Refusal(f"{count} or more free chips but no valid set: a request must {rule}")
    if problem := _grouping_problem(layout, chips, want):
        return Refusal(f"{count} or more free chips but not {problem}")
    devices = frozenset(device for device in usable if device.chip in chips)
    return Fit((*waste(layout, free, chips), len(free)), devices)


def _grouping_problem(layout: Topology, chips: Set[PhysicalId], want: Want) -> str | None:
    is_alone_on_both_rings = layout.rule is Rule.ONE_RING_OR_HALVES and len(chips) > layout.group_size
    if is_alone_on_both_rings and not want.is_one_of_several:
        return (
            None if all(chip ^ layout.group_size in chips for chip in chips) else "in pairs across the rings"
        )
    taken = Counter(layout.group_of[chip] for chip in chips).values()
    is_scattered = sum(count < layout.group_size for count in taken) > 1
    return "on whole cards" if want.needs_whole_cards and is_scattered else None


def _fit_slices(hardware: Hardware, free: Devices, usable: Set[Device], count: int, _: Want) -> Fit:
    busy, chosen = set(hardware.devices - free), set[Device]()
    for _turn in range(count):
        chosen.add(best_slice(usable - chosen, busy | chosen))
    started = {device.chip for device in busy}
    fresh_chips = {device.chip for device in chosen} - started
    return Fit((len(fresh_chips), len(usable)), frozenset(chosen))
