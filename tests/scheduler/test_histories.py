"""Seeded histories of arrivals, departures, faults, failed and late Bindings, lagging watches and restarts.

The judges read the API server's pods, and share no code with the product.
"""

import math
import random
from collections import Counter

import pytest

from tests.scheduler.world import TIMEOUT, chips_of, name_of, node_of, uid_of
from tests.tables.jobs import RANK, RESOURCE, replicated

STEPS = 250
NODES = [("910a", -2), ("910a", -2), ("a2", -2), ("box16", -2), ("a3", 1), ("a3", 1), ("a3", 2), ("a3", 2)]


def is_valid(machine, chips, is_alone):
    low = {chip for chip in chips if chip < 8}
    high = {chip - 8 for chip in chips - low}
    match machine:
        case "910a":
            return len(chips) == 8 or (len(chips) in (1, 2, 4) and len({chip // 4 for chip in chips}) == 1)
        case "box16" if len(chips) > 8:
            return low == high if is_alone else len(low) == len(high)
        case "box16":
            return not (low and high)
        case "a3":
            return (is_alone and len(chips) == 1) or all(chip ^ 1 in chips for chip in chips)
    return True


class History:
    def __init__(self, world, seed):
        self.world, self.api, self.chance = world, world.api, random.Random(seed)
        self.jobs, self.filtered, self.count = {}, [], 0
        self.api.on_eviction = self.judge_eviction

    async def step(self):
        weights = {
            self.arrive: 4, self.schedule: 12, self.bind_later: 3, self.volcano: 3, self.land: 3,
            self.lose_pod: 2, self.end_job: 2, self.heal: 3, self.fault: 3, self.wait: 3, self.lag: 1,
            self.admit: 2, self.restart: 0.5,
        }  # fmt: skip
        await self.chance.choices(list(weights), list(weights.values()))[0]()
        await self.world.settle()
        self.judge_sets()
        self.judge_jobs()

    async def arrive(self):
        self.count += 1
        name, chips = f"j{self.count}-", self.chance.choice([1, 1, 2, 2, 3, 4, 4, 8, 10])
        scheduler = {
            "schedulerName": self.chance.choice(["default-scheduler", "default-scheduler", "volcano"])
        }
        if (dice := self.chance.random()) < 0.5:
            copied = {"huawei.com/AscendReal": "Ascend910-7"} if dice < 0.1 else {}
            await self.world.lone(name, chips, copied, **scheduler)
            return
        if dice < 0.6:
            job = replicated(name, 2, 16, annotations={"sp-block": "32"}, **scheduler)
        else:
            job = replicated(name, self.chance.randint(2, 4), chips, **scheduler)
        self.jobs[name] = job
        await self.world.submit(job)

    async def schedule(self):
        for pod in self.some(self.pending("default-scheduler"), 2):
            nodes = self.some(list(self.world.nodes), self.chance.choice([4, 8, 8]))
            self.api.delays_bindings = self.chance.random() < 0.3
            if self.chance.random() < 0.8:
                await self.world.schedule(pod, nodes)
            elif found := (await self.world.filter(pod, nodes)).get("NodeNames"):
                self.filtered.append((pod, found[0]))

    async def bind_later(self):
        if self.filtered:
            await self.world.bind(*self.filtered.pop(0))

    async def volcano(self):
        self.api.in_flight += await self.world.volcano_cycle(self.some(self.pending("volcano"), 4))

    async def land(self, share=0.5):
        for binding in self.some(self.api.in_flight, math.ceil(share * len(self.api.in_flight))):
            self.api.in_flight.remove(binding)
            if self.chance.random() < 0.7:
                self.api.bind(binding)

    async def admit(self):
        for pod in self.some(self.world.bound(), 3):
            pod["status"]["phase"] = "Running"
            self.api.put("pods", pod)
            self.world.report(node_of(pod))

    async def lose_pod(self):
        for pod in self.some(self.world.pods(), 1):
            await self.world.delete(pod)

    async def end_job(self):
        for name in self.some(list(self.jobs), 1):
            self.api.delete("deployments", self.jobs.pop(name)["metadata"]["name"])
            for pod in self.world.pods(name):
                await self.world.delete(pod)

    async def heal(self):
        for name, job in self.jobs.items():
            for _ in range(job["spec"]["replicas"] - len(self.world.pods(name))):
                await self.world.replica(job, f"{name}{self.chance.randrange(10**9)}")

    async def fault(self):
        """Often of a chip whose Binding is on its way."""
        targets = [(each["target"]["name"], sorted(chips_of(each))) for each in self.api.in_flight]
        node, chips = self.chance.choice([*targets, (self.chance.choice(list(self.world.nodes)), range(8))])
        self.world.report(node, self.some(chips, self.chance.randint(0, 1)))

    async def wait(self):
        await self.land(1)  # No Binding is on its way for longer than the scheduler allows it.
        await self.world.wait(self.chance.choice([1, 16, 31, TIMEOUT]))

    async def lag(self):
        self.api.is_lagging = self.chance.random() < 0.4

    async def restart(self):
        await self.land(1)
        await self.world.start()

    def pending(self, scheduler):
        pods = (pod for pod in self.world.pods() if pod["spec"]["schedulerName"] == scheduler)
        return [pod for pod in pods if not (node_of(pod) or pod["spec"].get("schedulingGates"))]

    def some(self, items, count):
        return self.chance.sample(items, min(count, len(items)))

    def judge_sets(self):
        bound = self.world.bound()
        uses = Counter((node_of(pod), chip) for pod in bound for chip in chips_of(pod))
        assert max(uses.values(), default=1) == 1, f"given twice: {uses.most_common(1)}"
        for pod in bound:
            chips, machine = chips_of(pod), self.world.nodes[node_of(pod)]["machine"]
            assert len(chips) == int(pod["spec"]["containers"][0]["resources"]["limits"][RESOURCE])
            is_alone = "ownerReferences" not in pod["metadata"]
            # A pod that is bound before its job is seen, or after its end, is taken for a lone one.
            is_alone = is_alone or pod["metadata"]["annotations"]["distributed-job"] == "false"
            assert is_valid(machine, chips, is_alone), f"invalid: {chips} on {machine}"

    def judge_jobs(self):
        holds = self.world.ledger.holds
        for name, job in self.jobs.items():
            pods, bound = self.world.pods(name), self.world.bound(name)
            ranks = [rank for pod in bound if (rank := pod["metadata"]["annotations"].get(RANK))]
            assert len(ranks) == len(set(ranks)), f"a rank of {name} is given twice"
            if "sp-block" in job["metadata"]["annotations"] and len(ranks) == len(bound):
                assert len({self.world.nodes[node_of(pod)]["super_pod"] for pod in bound}) < 2, (
                    "a split block"
                )
            held = [holds[uid_of(pod)] for pod in pods if uid_of(pod) in holds]
            if not self.api.is_lagging and any(hold.until == math.inf for hold in held):
                assert len(held) + len(bound) == job["spec"]["replicas"], f"{name} holds a part"

    def judge_eviction(self, pod):
        name = name_of(pod).partition("-")[0] + "-"
        if job := self.jobs.get(name):
            assert len(self.world.bound(name)) < job["spec"]["replicas"], f"{name} was running"

    async def wind_down(self):
        """With no more trouble, every job gets its turn, and nothing is left behind."""
        self.api.is_lagging = self.api.delays_bindings = False
        await self.land(1)
        for _ in range(30):
            for node in self.world.nodes:
                self.world.report(node, ())
            await self.heal()
            await self.world.wait(300)
            for pod in self.pending("default-scheduler"):
                await self.world.schedule(pod)
            for binding in await self.world.volcano_cycle(self.pending("volcano")):
                self.api.bind(binding)
            self.judge_sets()
            for name in {name_of(pod).partition("-")[0] + "-" for pod in self.world.bound()}:
                self.jobs.pop(name, None)
                for pod in self.world.pods(name):
                    await self.world.delete(pod)
            if not self.world.pods():
                break


@pytest.mark.parametrize("seed", range(40))
async def test_no_history_gives_a_chip_twice_an_invalid_set_or_half_a_gang(world, seed):
    for number, (machine, super_pod) in enumerate(NODES):
        world.add_node(f"n{number}", machine, super_pod)
    history = History(world, seed)
    for _ in range(STEPS):
        await history.step()
    await history.wind_down()
    assert [name_of(pod) for pod in world.pods()] == []
    assert (world.ledger.holds, sum(len(site.free) for site in world.ledger.sites.values())) == ({}, 104)
