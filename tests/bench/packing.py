"""How well three sets of rules pack one replayed mix of jobs. `python -m tests.bench.packing` has all three.

Jobs of one pod start in the order of their arrival. A chip is *stranded* while it is free and the job at
the head of the queue waits, although the cluster has enough free chips for it. A set *crosses* if one ring
could hold it, and it lies in two. Ties between nodes go to the first, under all three rules.
"""

import heapq
import random
from collections import deque
from functools import cache
from statistics import mean
from typing import NamedTuple

from npukube.domain.devices import Device
from npukube.domain.families import ASCEND_910A, ASCEND_A2, Family
from npukube.domain.fitting import Fit, Hardware, Want, fit
from tests.bench.rows import Row, benchmark

NODES, JOBS = 24, 4000
SEEDS, LOADS = range(100, 110), (0.7, 0.8, 0.9)
# The weights of jobs of 1, 2, 4 and 8 chips: mostly small, even, and mostly large.
SIZES, MIXES = (1, 2, 4, 8), ((5, 3, 2, 1), (1, 1, 1, 1), (1, 2, 3, 3))


class Machine(NamedTuple):
    family: Family
    chips: int
    ring: int


MACHINES = {
    "910A": Machine(ASCEND_910A, 8, 4),
    "A2-8": Machine(ASCEND_A2, 8, 8),
    "A2-16": Machine(ASCEND_A2, 16, 8),
}


class Shares(NamedTuple):
    """In percent: of all chips over time, and of all sets."""

    stranded: float
    crossing: float


# Each rule answers for one node: None, or a cost and the chips.
def ours(machine, free, count, _):
    hardware = Hardware(machine.family, _devices(range(machine.chips)))
    found = fit(hardware, _devices(free), Want((("huawei.com/Ascend910", count),)))
    return (found.cost, {device.chip for device in found.devices}) if isinstance(found, Fit) else None


def plain(_, free, count, chance):
    """A model: LeastAllocated, with CPU and memory in step with chips. The kubelet takes any chips."""
    return (-len(free), set(chance.sample(sorted(free), count))) if count <= len(free) else None


def vendor(machine, free, count, _):
    """A model of the scores of the vendor's Volcano plugin, negated, on nodes whose chips are all healthy."""
    if count > machine.ring:
        return (0, set(free)) if len(free) == count else None
    rings = [sorted(chip for chip in free if chip // machine.ring == at) for at in range(2)]
    if not (rings := [ring for ring in rings if len(ring) >= count]):
        return None
    if machine.family == ASCEND_910A:
        liked = {1: [1, 3, 2, 4], 2: [2, 4, 3], 4: [4]}[count]
        ring = min(rings, key=lambda ring: liked.index(len(ring)))
        return 8 * liked.index(len(ring)) + len(free), set(ring[:count])
    ring = min(rings, key=len)
    return 16 * (len(ring) - count) + len(free), set(ring[:count])


def replay(rule, machine, seed, load, mix, jobs=JOBS) -> Shares:
    arrivals, chance = _arrivals(machine, seed, load, mix, jobs), random.Random(seed)
    free = [frozenset(range(machine.chips))] * NODES
    queue, ends = deque(), []
    now = stranded = crossing = 0
    while arrivals or queue:
        has_end = ends and not (arrivals and arrivals[0][0] < ends[0][0])
        then, now = now, ends[0][0] if has_end else arrivals[0][0]
        if queue and (idle := sum(map(len, free))) >= queue[0][0]:
            stranded += idle * (now - then)
        if has_end:
            _, node, chips = heapq.heappop(ends)
            free[node] |= chips
        else:
            queue.append(arrivals.popleft()[1:])
        while queue and (best := _best(rule, machine, free, queue[0][0], chance)):
            (count, duration), (_, node, chips) = queue.popleft(), best
            free[node] -= chips
            heapq.heappush(ends, (now + duration, node, chips))
            crossing += count <= machine.ring and len({chip // machine.ring for chip in chips}) > 1
    return Shares(100 * stranded / (now * NODES * machine.chips), 100 * crossing / jobs)


def shares(rule, machine, seeds=SEEDS, loads=LOADS, jobs=JOBS) -> Shares:
    runs = [replay(rule, machine, seed, load, mix, jobs) for seed in seeds for load in loads for mix in MIXES]
    return Shares(*map(mean, zip(*runs, strict=True)))


def _best(rule, machine, free, count, chance):
    firsts = {chips: node for node, chips in reversed(list(enumerate(free))) if len(chips) >= count}
    offers = ((node, rule(machine, chips, count, chance)) for chips, node in firsts.items())
    return min(((offer[0], node, offer[1]) for node, offer in offers if offer), default=None)


def _arrivals(machine, seed, load, mix, jobs):
    """Each has its time, size and duration. `load` is the share of the chips that they ask for."""
    chance, now, found = random.Random(seed), 0, deque()
    usual_size = sum(size * weight for size, weight in zip(SIZES, mix, strict=True)) / sum(mix)
    for size in chance.choices(SIZES, mix, k=jobs):
        now += chance.expovariate(load * NODES * machine.chips / usual_size)
        found.append((now, size, chance.expovariate(1)))
    return found


@cache
def _devices(chips):
    return frozenset(Device("Ascend910", chip) for chip in chips)


def _row(name, share, title):
    return Row(
        f"packing-{share}-{name.lower()}",
        f"{title} on {name}, less the share under the vendor's rules",
        "points",
        vendor="a model, run here",
        target=0,
    )


@benchmark(
    *(
        _row(name, *each)
        for name in MACHINES
        for each in (("stranded", "Stranded chips"), ("crossing", "Sets that cross a ring"))
    )
)
async def packing(_):
    return [
        [mine - theirs]
        for machine in MACHINES.values()
        for mine, theirs in zip(shares(ours, machine), shares(vendor, machine), strict=True)
    ]


if __name__ == "__main__":
    print("Stranded chips / sets that cross a ring, in percent.\n")
    print("| Nodes | Load | npukube | Vendor's rules | Plain kube-scheduler |\n|---|---|---|---|---|")
    for name, machine in MACHINES.items():
        for load in LOADS:
            cells = (shares(rule, machine, loads=[load]) for rule in (ours, vendor, plain))
            print(f"| {name} | {load} |", *(f"{a:.2f} / {b:.1f} |" for a, b in cells), flush=True)
