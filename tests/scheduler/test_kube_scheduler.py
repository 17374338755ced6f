"""The real kube-scheduler with our extender and webhooks, on simulated nodes."""

import json

from npukube.domain.policy import Level
from tests.scheduler.jobs import seat
from tests.scheduler.rig import SECURE, SLICE, VOLCANO
from tests.tables.jobs import CONFIGURATION, RANK, acjob, replicated
from tests.testbed.waiting import assert_becomes, wait_for

HELD = "npukube_scheduler_held_devices"
FAULT = {0x80E18402: Level.SeparateNPU}


def in_super_pods(name, workers, block):
    job = acjob(name, {"Master": (1, 16), "Worker": (workers, 16)})
    job["metadata"]["annotations"] = {"sp-block": str(block)}
    return job


def test_small_pods_are_packed_and_their_annotations_come_with_the_binding(simulation, stack, tenant):
    first, second = simulation.add_nodes(2, "910a")
    simulation.set_faults(second, {7: FAULT})
    assert_becomes(lambda: stack.metric("npukube_scheduler_free_devices"), 15)
    with simulation.held("*"):
        for name, chips in (("a", 1), ("b", 2), ("c", 4), ("d", 8)):
            tenant.pod(name, chips)
            wait_for(lambda name=name: tenant.bound(name), f"{name} to be bound")
        pods = tenant.bound()
    assert [seat(pod) for pod in pods] == [
        (second, [4]),
        (second, [5, 6]),
        (second, [0, 1, 2, 3]),
        (first, list(range(8))),
    ]
    small, whole = (pod["metadata"]["annotations"] for pod in (pods[0], pods[3]))
    assert small["predicate-time"].isdecimal()
    assert small["distributed-job"] == "false"
    assert "huawei.com/AscendReal" not in small
    assert len(json.loads(whole[CONFIGURATION])["devices"]) == 8


def test_a_burst_of_pods_fills_the_nodes_with_no_chip_given_twice(simulation, tenant):
    simulation.add_nodes(3, "910a")
    tenant.submit(replicated("many", 24, 1, labels={}))
    seats = [(node, *chips) for node, chips in map(seat, tenant.running("many", 24))]
    assert len(set(seats)) == 24


def test_a_gang_waits_whole_then_starts_and_a_replacement_keeps_its_rank(simulation, stack, tenant):
    simulation.add_nodes(3, "910b")
    tenant.pod("blocker", 1)
    tenant.running("blocker")
    tenant.submit(replicated("gang", 3, 8))
    assert "there is room for 2 of the 3 pods" in tenant.event("NPUsUnavailable", "gang")
    assert (tenant.bound("gang"), stack.metric(HELD)) == ([], 0)

    tenant.delete_pod("blocker")
    pods = tenant.running("gang", 3)
    assert tenant.table("gang")["server_count"] == "3"
    tenant.delete_pod(pods[1]["metadata"]["name"])
    after = tenant.running("gang", 3)
    assert [pod["metadata"]["annotations"][RANK] for pod in after] == ["0", "1", "2"]
    assert [a["metadata"]["uid"] == b["metadata"]["uid"] for a, b in zip(pods, after, strict=True)] == [
        1,
        0,
        1,
    ]


def test_a_plain_deployment_is_no_gang(simulation, tenant):
    simulation.add_nodes(1, "910b")
    tenant.submit(replicated("plain", 3, 4, labels={}))
    tenant.running("plain", 2)


def test_a_gang_that_is_bound_in_part_is_taken_back_even_across_a_restart(simulation, stack, tenant):
    simulation.add_nodes(2, "910b")
    job = acjob("greedy", {"Master": (1, 8), "Worker": (1, 8)})
    job["spec"]["replicaSpecs"]["Worker"]["template"]["spec"]["containers"][0]["resources"]["limits"][
        "cpu"
    ] = 999
    tenant.submit(job)
    (master,) = tenant.running("greedy-master")
    stack.processes["scheduler"].stop(9)
    stack.start("scheduler")
    assert "did not place pod greedy-worker-0" in tenant.event("GangTimedOut", "greedy")
    assert master["metadata"]["uid"] not in [pod["metadata"]["uid"] for pod in tenant.pods()]
    tenant.pod("next", 8)
    tenant.running("next")


def test_ranks_follow_the_blocks_and_a_replacement_stays_in_its_super_pod(simulation, tenant):
    homes = {
        name: number for number in (3, 5) for name in simulation.add_nodes(number, "a3", super_pod=number)
    }
    tenant.submit(in_super_pods("sp", workers=3, block=32))
    pods = tenant.running("sp", 4)
    placed = [homes[seat(pod)[0]] for pod in pods]
    assert placed[::2] == placed[1::2]
    assert [pod["metadata"]["annotations"]["super-pod-rank"] for pod in pods] == [*"0011"]
    assert len(tenant.table("sp")["super_pod_list"]) == 2

    lost = seat(pods[3])[0]
    simulation.set_faults(lost, {0: FAULT})
    tenant.delete_pod("sp-worker-2")
    node, _ = seat(tenant.running("sp", 4)[3])
    assert (node != lost, homes[node]) == (True, placed[3])


def test_what_can_never_fit_is_explained_and_holds_nothing(simulation, stack, tenant):
    simulation.add_nodes(2, "910a")
    simulation.add_nodes(2, "a3", labels={"accelerator-type": "module-a3-16"})
    assert_becomes(lambda: stack.metric("npukube_scheduler_free_devices"), 48)
    tenant.pod("three", 3)
    tenant.pod("mislabelled", 16, nodeSelector={"accelerator-type": "module-910b-16"})
    tenant.submit(in_super_pods("wide", workers=2, block=48))
    three = tenant.event("NPUsUnavailable", "three")
    assert (
        "wants 3 huawei.com/Ascend910; 2 nodes have rings of 4 chips, on which a pod can have 1, 2, 4"
        in three
    )
    found = "2 nodes have the label accelerator-type=module-a3-16 where the pod selects module-910b-16"
    assert found in tenant.event("NPUsUnavailable", "mislabelled")
    assert "blocks of 3 nodes in one super pod, and the largest has 2" in tenant.event(
        "NPUsUnavailable", "wide"
    )
    assert (tenant.bound(), stack.metric(HELD)) == ([], 0)


def test_a_pod_refused_for_its_chips_is_woken_when_a_fault_clears(simulation, tenant):
    """A network fault changes nothing that kube-scheduler watches."""
    (node,) = simulation.add_nodes(1, "910b")
    simulation.set_faults(node, {0: {0x81078603: Level.SeparateNPU}})
    # Another operator's pod, which may be one of several.
    owner = tenant.api.get(f"/api/v1/namespaces/{tenant.namespace}/serviceaccounts/default")["metadata"]
    reference = {"apiVersion": "v1", "kind": "ServiceAccount", "name": "default", "uid": owner["uid"]}
    tenant.pod("rank", 8, metadata={"ownerReferences": [reference | {"controller": True}]})
    assert "network faults" in tenant.event("NPUsUnavailable", "rank")
    simulation.set_faults(node, {})
    tenant.running("rank")


def test_slices_are_packed_onto_one_chip(simulation, tenant):
    simulation.add_nodes(2, "310p", slices={chip: ["vir02"] * 3 for chip in (0, 1)})
    tenant.submit(replicated("slices", 3, 1, labels={}, resource=SLICE))
    pods = tenant.running("slices", 3)
    assert len({(node, *chips) for node, chips in (seat(pod, SLICE) for pod in pods)}) == 1
    assert len({pod["metadata"]["annotations"][SLICE] for pod in pods}) == 3


def test_preemption_evicts_only_for_a_valid_set(simulation, tenant):
    classes = "/apis/scheduling.k8s.io/v1/priorityclasses"
    for name, value in (("low", -5), ("urgent", 5), ("top", 9)):
        tenant.api.create(classes, {"metadata": {"name": name}, "value": value})
    simulation.add_nodes(1, "910a")
    for name, priority in (("a", "low"), ("b", "top"), ("c", "low"), ("d", "top")):
        tenant.pod(name, 2, priorityClassName=priority)
        tenant.running(name)
    tenant.pod("ring", 4, priorityClassName="urgent")
    tenant.event("NPUsUnavailable", "ring")
    assert len(tenant.bound()) == 4
    tenant.pod("pair", 2, priorityClassName="urgent")
    tenant.running("pair")


def test_others_cannot_bind_or_hold_and_plain_pods_do_not_need_us(simulation, stack, tenant):
    def status(url, *options):
        script = (
            "import ssl, sys, urllib.error, urllib.request\n"
            "tls = ssl.create_default_context(cafile=sys.argv[2])\n"
            "if sys.argv[3:]: tls.load_cert_chain(*sys.argv[3:])\n"
            "try: urllib.request.urlopen(sys.argv[1], b'{}', context=tls)\n"
            "except urllib.error.HTTPError as error: print(error.code)"
        )
        command = "python3", "-c", script, url, stack.credentials / "ca.crt", *options
        return int(stack.cluster.host.run(*command).stdout)

    certificate = stack.credentials / "tls.crt", stack.credentials / "tls.key"
    assert [
        status(f"https://{SECURE}/{path}") for path in ("kube/bind", "kube/filter", "webhook/commit/x")
    ] == [403] * 3
    assert status(f"http://{VOLCANO}/kube/bind") == 404
    assert status(f"https://{SECURE}/kube/bind", *certificate) == 400

    simulation.add_nodes(1, "910b")
    stack.processes["scheduler"].stop()
    tenant.pod("plain", 0)
    tenant.running("plain")
    stack.start("scheduler")
    stack.wait_until_serving()
