"""Where a whole gang would go. A plan changes nothing in the ledger."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from npukube.domain.blocks import choose_super_pods
from npukube.domain.fitting import Devices, Fit, Refusal, Want
from npukube.domain.numbers import whole_number
from npukube.fleet.briefs import Brief
from npukube.fleet.ledger import Ledger
from npukube.fleet.nodes import NodeView
from npukube.kube.objects import Pod
from npukube.wire.pod import BLOCK

Order = tuple[int, tuple[int, ...], str]


class Spot(NamedTuple):
    node: str
    devices: Devices
    block: int | None = None


Plan = dict[str, Spot]  # By pod UID.


class _Batch(NamedTuple):
    """Pods that are alike, as those of one task are, and can share one search."""

    want: Want
    pods: list[Pod]


def order(view: NodeView, pod: Pod, found: Fit) -> Order:
    """Lower is better. What the pod prefers comes before tight packing."""
    return -view.liking(pod), found.cost, view.name


def _offers(
    ledger: Ledger, pod: Pod, want: Want, shunned: Collection[str], left: Mapping[str, Devices]
) -> Iterator[tuple[NodeView, Fit]]:
    """`left` has the free devices of those nodes that the plan has already taken from."""
    for name, site in ledger.sites.items():
        found = site.offer_from(left[name], want) if name in left else site.offer(want)
        if (
            isinstance(found, Fit)
            and site.view
            and name not in shunned
            and not site.view.constraint_refusal(pod)
        ):
            yield site.view, found


def plan_gang(
    ledger: Ledger,
    brief: Brief,
    ranks: Mapping[str, int],
    pending: Sequence[Pod],
    placed: Sequence[Pod],
    shunned: Collection[str] = (),
) -> Plan | Refusal:
    """For all of `pending`, which all have ranks, or for none."""
    if brief.problem:
        return Refusal(brief.problem, is_lasting=True)
    if brief.block_size:
        return _plan_blocks(ledger, brief, ranks, pending, placed, shunned)
    wants = {pod.metadata.uid: brief.want(pod) for pod in pending}
    largest_first = sorted(pending, key=lambda pod: -wants[pod.metadata.uid].total)
    alike = groupby(largest_first, lambda pod: (wants[pod.metadata.uid], pod.constraints))
    batches = [_Batch(want, list(pods)) for (want, _), pods in alike]
    plan = _plan_batches(ledger, batches, placed, shunned)
    if len(plan) < len(pending) and len(batches) > 1:
        # A pod that may go anywhere can have taken one of the few nodes that another accepts.
        batches.sort(key=lambda each: sum(1 for _ in _offers(ledger, each.pods[0], each.want, shunned, {})))
        plan = max(plan, _plan_batches(ledger, batches, placed, shunned), key=len)
    if len(plan) < len(pending):
        return Refusal(f"there is room for {len(plan)} of the {len(pending)} pods that start together")
    return plan


def _plan_batches(
    ledger: Ledger, batches: Sequence[_Batch], placed: Sequence[Pod], shunned: Collection[str]
) -> Plan:
    """Up to the first pod that finds no room."""
    plan: Plan = {}
    left: dict[str, Devices] = {}
    neighbours: dict[str, list[Pod]] = {}
    for pod in placed:
        neighbours.setdefault(ledger.node_of(pod.metadata.uid) or "", []).append(pod)
    for want, pods in batches:
        first = pods[0]
        heap = [order(view, first, found) for view, found in _offers(ledger, first, want, shunned, left)]
        heapq.heapify(heap)
        for pod in pods:
            if (spot := _take_best(ledger, heap, left, neighbours, pod, want)) is None:
                return plan
            plan[pod.metadata.uid] = spot
    return plan


def _take_best(
    ledger: Ledger,
    heap: list[Order],
    left: dict[str, Devices],
    neighbours: dict[str, list[Pod]],
    pod: Pod,
    want: Want,
) -> Spot | None:
    """The node on top may have been taken from since, so its cost is looked at again."""
    while heap:
        site, name = ledger.sites[heap[0][-1]], heap[0][-1]
        free = left.get(name, site.free)
        found = site.offer_from(free, want)
        is_shunned = any(_shuns(pod, each) or _shuns(each, pod) for each in neighbours.get(name, ()))
        if isinstance(found, Refusal) or is_shunned or site.view is None:
            heapq.heappop(heap)
        elif (now := order(site.view, pod, found)) != heap[0]:
            heapq.heapreplace(heap, now)
        else:
            left[name] = free - found.devices
            neighbours.setdefault(name, []).append(pod)
            return Spot(name, found.devices)
    return None


def _shuns(pod: Pod, other: Pod) -> bool:
    return pod.spec.affinity is not None and pod.spec.affinity.shuns(other.metadata.labels)


def _plan_blocks(
    ledger: Ledger,
    brief: Brief,
    ranks: Mapping[str, int],
    pending: Sequence[Pod],
    placed: Sequence[Pod],
    shunned: Collection[str],
) -> Plan | Refusal:
    size, want = brief.block_size, brief.want(pending[0])
    kinds = _distinct(pending)
    free: dict[int, list[Spot]] = {}
    found_on = _offers(ledger, pending[0], want, shunned, {})
    for view, found in sorted(found_on, key=lambda each: (each[1].cost, each[0].server_index, each[0].name)):
        if view.super_pod_id >= 0 and not any(map(view.constraint_refusal, kinds)):
            free.setdefault(view.super_pod_id, []).append(Spot(view.name, found.devices))
    # By block and super pod, the number by which the table and HCCL know that piece.
    numbers = {
        (ranks[uid] // size, home.super_pod_id): _block_number(ledger, pod, ranks[uid] // size)
        for pod in placed
        if (uid := pod.metadata.uid) in ranks and (home := ledger.site(ledger.node_of(uid) or "").view)
    }
    homes = dict(numbers.keys())
    needs = Counter(ranks[pod.metadata.uid] // size for pod in pending)
    room = Counter({number: len(spots) for number, spots in free.items()})
    for block in needs.keys() & homes.keys():
        room[homes[block]] -= needs[block]
    new = sorted(needs.keys() - homes.keys())
    homes |= dict(zip(new, choose_super_pods(room, size, len(new)), strict=False))
    plan: Plan = {}
    # Those that have a home go first, so that the others cannot take their nodes.
    for pod in sorted(
        pending, key=lambda pod: (ranks[pod.metadata.uid] // size not in homes, ranks[pod.metadata.uid])
    ):
        block = ranks[pod.metadata.uid] // size
        if brief.is_soft and not free.get(homes.get(block, -1)) and any(free.values()):
            homes[block] = max(free, key=lambda number: len(free[number]))
        if not (spots := free.get(homes.get(block, -1))):
            where = f"super pod {homes[block]}" if block in homes else "one super pod"
            return Refusal(f"block {block} needs {needs[block]} free nodes in {where}")
        if (piece := (block, homes[block])) not in numbers:
            used = numbers.values()
            numbers[piece] = max(*used, brief.shape.size // size - 1) + 1 if block in used else block
        plan[pod.metadata.uid] = spots.pop(0)._replace(block=numbers[piece])
    return plan


def _distinct(pods: Sequence[Pod]) -> list[Pod]:
    return [next(alike) for _, alike in groupby(pods, lambda pod: pod.constraints)]


def _block_number(ledger: Ledger, pod: Pod, otherwise: int) -> int:
    if (hold := ledger.holds.get(pod.metadata.uid)) and hold.block is not None:
        return hold.block
    number = whole_number(pod.metadata.annotations.get(BLOCK, ""))
    return otherwise if number is None else number
