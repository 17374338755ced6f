"""Gangs on kube-scheduler, when something goes wrong on the way."""

from npukube.workloads.jobs import Kind
from tests.scheduler.world import TIMEOUT, is_gated, name_of, uid_of
from tests.tables.jobs import RANK, RESOURCE, replicated

MINIMUM = "huawei.com/schedule_minAvailable"


async def gang(world, nodes, replicas, annotations=None, **fields):
    for number in range(nodes):
        world.add_node(f"n{number}", "a2")
    job = replicated("job", replicas, 8, annotations=annotations, **fields)
    return job, await world.submit(job)


def retries(pod):
    return pod["metadata"]["annotations"].get("npukube.io/retry")


async def test_a_job_is_not_taken_back_because_our_watch_is_behind(world):
    _, (first, second) = await gang(world, 2, 2)
    await world.schedule(first)
    await world.wait(TIMEOUT - 1)
    world.api.is_lagging = True
    await world.schedule(second)
    await world.wait(1)
    assert world.bound() == [first, second]


async def test_a_job_is_not_taken_back_when_other_pods_have_made_up_its_minimum(world):
    _, (first, _, third) = await gang(world, 3, 3, {MINIMUM: "2"})
    await world.schedule(first)
    await world.start()
    await world.schedule(third)
    await world.wait(TIMEOUT)
    assert world.bound() == [first, third]


async def test_only_the_replacements_of_a_running_job_are_taken_back(world):
    job, pods = await gang(world, 3, 3)
    for pod in pods:
        await world.schedule(pod)
    for pod in pods[1:]:
        await world.delete(pod)
    bound, _ = await world.replica(job), await world.replica(job)
    assert await world.schedule(bound)
    await world.wait(TIMEOUT)
    assert (world.bound(), world.ledger.holds) == ([pods[0]], {})


async def test_a_leader_that_dies_between_two_gates_leaves_a_gang_that_is_still_taken_back(world):
    for name in "ab":
        world.add_node(name, "a2")
    (first,) = await world.submit(job := replicated("job", 2, 8), pods=1)
    world.api.fails = lambda method, path: method == "PATCH" and path.endswith("/job-last")
    last = await world.replica(job, "job-last")
    assert await world.schedule(first)
    assert is_gated(last)
    await world.start()
    await world.wait(TIMEOUT)
    assert world.bound() == []


async def test_a_pod_whose_binding_is_on_its_way_is_taken_back_with_the_rest(world):
    _, (first, second, third) = await gang(world, 3, 3)
    await world.schedule(first)
    await world.wait(TIMEOUT - 1)
    world.api.delays_bindings = True
    await world.schedule(second)
    await world.wait(1)
    assert world.pods() == [third]


async def test_holds_are_released_although_the_pods_cannot_be_written(world):
    await gang(world, 2, 2)
    world.api.fails = lambda method, _: method == "PATCH"
    await world.wait(TIMEOUT)
    assert world.ledger.holds == {}


async def test_a_gang_holds_nothing_once_it_has_lost_a_pod(world):
    job, pods = await gang(world, 3, 3)
    await world.delete(pods[0])
    assert world.ledger.holds == {}
    await world.replica(job)
    assert len(world.ledger.holds) == 3


async def test_a_gang_is_held_whole_again_after_a_lost_binding(world):
    _, pods = await gang(world, 3, 3)
    world.api.delays_bindings = True
    await world.schedule(pods[0])
    await world.wait(16)
    assert world.ledger.holds.keys() == set(map(uid_of, pods))


async def test_nothing_is_held_for_pods_at_the_gate_of_a_queue_manager(world):
    _, pods = await gang(world, 2, 2, schedulingGates=[{"name": "example.com/quota"}])
    assert world.ledger.holds == {}
    for pod in pods:
        del pod["spec"]["schedulingGates"][0]
        world.api.put("pods", pod)
    await world.settle()
    assert not any(map(is_gated, pods))


async def test_a_pod_that_has_lost_its_job_loses_its_gate(world):
    _, (orphan, other) = await gang(world, 1, 2)
    del orphan["metadata"]["ownerReferences"]
    world.api.put("pods", orphan)
    await world.settle()
    assert (is_gated(orphan), is_gated(other)) == (False, True)


async def test_pods_are_woken_when_their_jobs_annotation_is_corrected(world):
    job, (pod, _) = await gang(world, 2, 2, {MINIMUM: "two"})
    assert "must be a number" in (await world.filter(pod))["FailedAndUnresolvableNodes"]["n0"]
    job["metadata"]["annotations"][MINIMUM] = "1"
    world.api.put("deployments", job)
    await world.settle()
    assert retries(pod)


async def test_the_next_attempt_avoids_the_nodes_that_kube_scheduler_did_not_take(world):
    for number in range(4):
        world.add_node(f"n{number}", "a3", super_pod=number // 2)
    await world.submit(replicated("job", 2, 16, annotations={"sp-block": "32"}))
    tried = {hold.node for hold in world.ledger.holds.values()}
    await world.wait(TIMEOUT)
    await world.wait(5)
    assert {hold.node for hold in world.ledger.holds.values()} == world.nodes.keys() - tried


async def test_a_soft_block_is_split_and_each_piece_keeps_to_its_super_pod(world):
    for name, super_pod in (("a", 1), ("b", 1), ("c", 2), ("d", 3)):
        world.add_node(name, "a3", super_pod)
    labels = {"super-pod-affinity": "soft"}
    pods = await world.submit(replicated("job", 3, 16, labels=labels, annotations={"sp-block": "48"}))
    assert await world.schedule(pods[0], ["d"]) is None
    assert [await world.schedule(pod) for pod in pods] == ["a", "b", "c"]
    assert [pod["metadata"]["annotations"]["super-pod-rank"] for pod in pods] == ["0", "0", "1"]


async def test_a_super_pod_job_that_makes_its_pods_one_by_one_is_told_so(world):
    world.add_node("n", "a3", super_pod=1)
    job = replicated("job", 2, 16, Kind.STATEFUL_SET, annotations={"sp-block": "32"})
    (pod,) = await world.submit(job, pods=1)
    assert not is_gated(pod)
    assert "must be Parallel" in (await world.filter(pod))["FailedAndUnresolvableNodes"]["n"]


async def test_a_rank_whose_binding_is_on_its_way_is_not_given_again(world):
    world.add_node("n", "a2")
    job = replicated("job", 2, 1, annotations={MINIMUM: "1"})
    await world.submit(job, pods=0)
    world.api.delays_bindings = True
    for name in ("job-z", "job-a"):
        await world.schedule(await world.replica(job, name))
    assert [each["metadata"]["annotations"][RANK] for each in world.api.in_flight] == ["0", "1"]


async def test_ranks_do_not_depend_on_the_order_in_which_pods_are_seen_or_bound(world):
    world.add_node("n", "a2")
    job = replicated("job", 3, 2)
    await world.submit(job, pods=0)
    pods = [await world.replica(job, name) for name in ("job-c", "job-a", "job-b")]
    for pod in pods:
        await world.schedule(pod)
    ranks = {name_of(pod): pod["metadata"]["annotations"][RANK] for pod in pods}
    assert ranks == {"job-a": "0", "job-b": "1", "job-c": "2"}


async def test_a_lone_pod_with_the_name_of_a_deployment_does_not_disturb_its_ranks(world):
    world.add_node("n", "a2")
    lone = await world.lone("job", 1)
    lone["metadata"]["labels"]["ring-controller.atlas"] = "a"
    world.api.put("pods", lone)
    job = replicated("job", 2, 2, schedulerName="volcano")
    pods = await world.submit(job)
    world.seating.brief(world.seen(pods[0]))
    assert await world.schedule(lone)
    assert len(await world.volcano_cycle(pods)) == 2


async def test_a_plan_keeps_apart_the_pods_that_shun_each_other(world):
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"set": "job"}}}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    for name in "ab":
        world.add_node(name, "a2")
    job = replicated("job", 2, 1)
    await world.submit(job, pods=0)
    job["spec"]["template"]["spec"]["affinity"] = affinity
    first = await world.replica(job)
    del job["spec"]["template"]["spec"]["affinity"]
    second = await world.replica(job)
    assert {await world.schedule(first), await world.schedule(second)} == {"a", "b"}


async def test_a_small_pod_fills_the_node_that_a_larger_one_of_its_gang_has_started(world):
    for name in "ab":
        world.add_node(name, "a2")
    world.report("b", range(5))
    await world.submit(job := replicated("job", 2, 6), pods=1)
    job["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = {RESOURCE: 2}
    await world.replica(job)
    assert [hold.node for hold in world.ledger.holds.values()] == ["a", "a"]


async def test_a_pod_that_may_go_anywhere_leaves_another_the_only_node_that_it_accepts(world):
    for name in "ab":
        world.add_node(name, "a2")
    node, _ = world.api.items("nodes")
    node["metadata"]["labels"]["pool"] = "fast"
    world.api.put("nodes", node)
    (easy,) = await world.submit(job := replicated("job", 2, 8), pods=1)
    job["spec"]["template"]["spec"]["nodeSelector"] = {"pool": "fast"}
    choosy = await world.replica(job)
    assert [await world.schedule(pod) for pod in (easy, choosy)] == ["b", "a"]


async def test_nothing_stays_held_for_pods_that_bring_our_gate_to_another_scheduler(world):
    _, pods = await gang(world, 2, 2, schedulerName="absent", schedulingGates=[{"name": "npukube.io/gang"}])
    assert (world.ledger.holds, any(map(is_gated, pods))) == ({}, False)
