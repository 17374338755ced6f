"""Which evictions kube-scheduler is allowed, and who gets the room that they leave."""

import pytest

from npukube.scheduler.preemptions import CLAIM_SECONDS
from tests.scheduler.test_chips import placed, was_woken
from tests.scheduler.world import is_gated, uid_of
from tests.tables.jobs import replicated


async def running(world, name):
    """Fills a new node of that name."""
    world.add_node(name, "a2")
    pod = await placed(world, name, 8)
    pod["status"]["phase"] = "Running"
    world.api.put("pods", pod)
    world.report(name)
    await world.settle()
    return pod


async def nominate(world, pod, node):
    pod["status"]["nominatedNodeName"] = node
    world.api.put("pods", pod)
    await world.settle()


async def contest(world, gang_priority=0):
    """A victim, a pod that may evict it, and the pods of a gang that would fit in its place."""
    victim = await running(world, "n")
    gang = await world.submit(replicated("gang", 2, 4, priority=gang_priority))
    urgent = await world.lone("urgent", 8, priority=5)
    assert await world.preempt(urgent, {"n": [victim]}) == {"n"}
    return victim, urgent, gang


@pytest.mark.parametrize(("faulty", "allowed"), [((), {"n"}), ({0}, set())])
async def test_no_pod_is_evicted_for_a_chip_that_is_unhealthy(world, faulty, allowed):
    world.add_node("n", "910a")
    victim, _ = await placed(world, "victim", 4), await placed(world, "other", 4)
    world.report("n", faulty)
    assert await world.preempt(await world.lone("urgent", 4), {"n": [victim]}) == allowed


async def test_preemption_for_a_pod_without_npus_is_left_alone(world):
    assert await world.preempt(await world.lone("plain", 0), {"cpu-node": []}) == {"cpu-node"}


@pytest.mark.parametrize(("priority", "node"), [(0, "n"), (5, "n"), (6, None)])
async def test_only_a_more_urgent_gang_takes_the_room_that_a_pod_has_made(world, priority, node):
    victim, urgent, _ = await contest(world, priority)
    await world.delete(victim)
    assert await world.schedule(urgent) == node


async def test_the_room_is_kept_through_a_slow_end_a_restart_and_a_lost_nomination(world):
    victim, urgent, _ = await contest(world)
    victim["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    world.api.put("pods", victim)
    await nominate(world, urgent, "n")
    await world.start()
    await world.wait(10 * CLAIM_SECONDS)
    await nominate(world, urgent, "")
    await world.delete(victim)
    assert await world.schedule(urgent) == "n"


@pytest.mark.parametrize("end", ["deleted", "nominated elsewhere", "never tried"])
async def test_a_gang_gets_the_room_that_the_pod_does_not_take(world, end):
    victim, urgent, gang = await contest(world)
    await world.delete(victim)
    assert all(map(is_gated, gang))
    match end:
        case "deleted":
            await world.delete(urgent)
        case "nominated elsewhere":
            await nominate(world, urgent, "other")
        case _:
            await world.wait(CLAIM_SECONDS + 1)
    assert world.ledger.holds.keys() == set(map(uid_of, gang))


async def test_no_more_pods_are_evicted_while_the_first_victims_node_has_yet_to_report(world):
    bystander = await running(world, "other")
    _, urgent, _ = await contest(world)
    world.api.delete("pods", "n")
    await world.settle()
    assert await world.schedule(urgent) is None
    assert await world.preempt(urgent, {"other": [bystander]}) == set()
    await world.wait(CLAIM_SECONDS + 1)
    assert was_woken(urgent)
    assert await world.preempt(urgent, {"other": [bystander]}) == {"other"}
