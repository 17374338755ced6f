"""Single pods: their chips from the filter to the Binding, and their wake-ups."""

import asyncio
from types import SimpleNamespace
from unittest.mock import patch

from npukube.kube.objects import Key
from npukube.scheduler import kube
from npukube.scheduler.explainer import Explainer
from tests.scheduler.world import chips_of, uid_of
from tests.tables.jobs import CONFIGURATION, RESOURCE

REAL = "huawei.com/AscendReal"


def was_woken(pod):
    return "npukube.io/retry" in pod["metadata"]["annotations"]


async def placed(world, name, chips, **more):
    pod = await world.lone(name, chips, **more)
    assert await world.schedule(pod)
    return pod


async def test_a_pod_made_from_anothers_yaml_is_counted_for_its_own_chips(world):
    world.add_node("n", "a2")
    copied = await placed(world, "copy", 1, annotations={REAL: "Ascend910-7", CONFIGURATION: "{}"})
    assert (chips_of(copied), chips_of(await placed(world, "next", 1))) == ({0}, {1})
    assert '"device_id":"0"' in copied["metadata"]["annotations"][CONFIGURATION]


async def test_an_edit_of_its_annotation_frees_no_chip_of_a_starting_pod(world):
    world.add_node("n", "a2")
    pod = await placed(world, "edited", 1)
    pod["metadata"]["annotations"][RESOURCE] = "Ascend910-7"
    world.api.put("pods", pod)
    assert chips_of(await placed(world, "next", 1)) == {1}


async def test_an_annotation_takes_no_more_chips_than_its_pod_asks_for(world):
    world.add_node("n", "a2")
    await world.lone("greedy", 1, {RESOURCE: ",".join(f"Ascend910-{n}" for n in range(8))}, nodeName="n")
    await placed(world, "next", 7)


async def test_a_node_waits_for_the_kubelet_to_give_another_schedulers_pod_its_chips(world):
    world.add_node("n", "a2")
    stranger, pod = await world.lone("stranger", 1, nodeName="n"), await world.lone("ours", 1)
    assert await world.schedule(pod) is None
    stranger["metadata"]["annotations"][REAL] = "Ascend910-0"
    world.api.put("pods", stranger)
    await world.settle()
    assert was_woken(pod)
    await world.schedule(pod)
    assert chips_of(pod) == {1}


async def test_a_pod_whose_chips_fail_after_the_filter_is_not_bound_without_any(world):
    world.add_node("n", "a2")
    pod = await world.lone("pod", 8)
    await world.filter(pod)
    world.report("n", {3})
    await world.settle()
    assert "fewer than 8" in (await world.bind(pod, "n"))["Error"]
    assert world.bound() == []


async def test_the_chips_of_a_binding_on_its_way_are_not_exchanged(world):
    world.add_node("n", "a2")
    pod, world.api.delays_bindings = await world.lone("late", 2), True
    await world.schedule(pod)
    world.report("n", {0})
    await world.settle()
    assert (await world.filter(pod))["NodeNames"] == []
    assert "may still arrive" in (await world.bind(pod, "n"))["Error"]
    assert {device.chip for device in world.ledger.holds[uid_of(pod)].devices} == {0, 1}


async def test_a_binding_is_given_up_before_its_hold_runs_out(world, monkeypatch):
    world.add_node("n", "a2")
    pod = await world.lone("slow", 1)
    monkeypatch.setattr(kube, "BINDING_SECONDS", 0)
    monkeypatch.setattr(world.api, "request", lambda *_: asyncio.sleep(2))
    assert "in time" in (await world.bind(pod, "n"))["Error"]


async def test_a_pod_that_waits_for_its_earlier_binding_is_woken_when_that_is_given_up(world):
    for name in "ab":
        world.add_node(name, "a2")
    pod, world.api.delays_bindings = await world.lone("pod", 1), True
    await world.schedule(pod, ["a"])
    await world.schedule(pod, ["b"])
    await world.wait(16)
    assert was_woken(pod)


async def test_a_pod_that_cannot_be_read_keeps_no_other_hold_from_expiring(world):
    world.add_node("n", "a2")
    unreadable, world.api.delays_bindings = await world.lone("unreadable", 1), True
    await world.schedule(unreadable)
    await world.filter(await world.lone("other", 1))
    world.api.fails = lambda _, path: path.endswith("/unreadable")
    await world.wait(31)
    assert list(world.ledger.holds) == [uid_of(unreadable)]


async def test_room_that_a_woken_pod_does_not_take_is_offered_to_the_next(world):
    world.add_node("n", "a2")
    world.report("n", {0})
    pods = [await world.lone(name, 8) for name in "ab"]
    for pod in pods:
        await world.schedule(pod)
    world.report("n", ())
    await world.settle()
    assert list(map(was_woken, pods)) == [True, False]
    await world.wait(1)
    assert was_woken(pods[1])


async def test_a_nodes_heartbeat_is_no_news(world):
    world.add_node("n", "a2")
    await world.settle()
    world.ledger.on_room.append((news := []).append)
    (node,) = world.api.items("nodes")
    world.api.put("nodes", node | {"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": "x"}]}})
    await world.settle()
    assert news == []
    node["metadata"]["labels"]["zone"] = "a"
    world.api.put("nodes", node)
    await world.settle()
    assert news == ["n"]


async def test_a_request_that_names_no_pod_makes_us_fetch_no_list(world):
    world.api.fails = lambda *_: True
    assert await world.seating.find(Key("default", ""), "") is None


async def test_a_node_is_asked_once_for_many_pods_that_it_cannot_take(world):
    world.add_node("n", "910a")
    for name in "abc":
        await world.schedule(await world.lone(name, 3))
    site = world.ledger.site("n")
    with patch.object(site, "offer_from", wraps=site.offer_from) as asked:
        world.reminders.room_on({"n"})
    assert asked.call_count == 1


async def test_other_work_goes_on_between_the_explanations_of_waiting_pods(world):
    world.add_node("n", "910a")
    notices, seen = [], set()
    explainer = Explainer(world.seating, SimpleNamespace(stand=lambda _, new: notices.extend(new)))
    for name in "abc":
        await world.lone(name, 3)
    explaining = asyncio.create_task(explainer.lead())
    async with asyncio.timeout(30):
        while len(notices) < 3:
            seen.add(len(notices))
            await asyncio.sleep(0)
    explaining.cancel()
    await asyncio.wait([explaining])
    assert seen == {0, 1, 2}
