"""Stock Volcano on simulated nodes."""

import pytest

from tests.scheduler.jobs import seat
from tests.scheduler.rig import Stack, extended_cluster
from tests.scheduler.volcano import peer_paths, start_volcano
from tests.tables.jobs import acjob, replicated, vcjob
from tests.testbed.waiting import wait_for

VOLCANO = {"schedulerName": "volcano"}


@pytest.fixture(scope="module")
def simulated_cluster(testbed):
    peer_paths()
    with extended_cluster() as running:
        yield running


@pytest.fixture(scope="module")
def stack(simulated_cluster):
    stack = Stack(simulated_cluster)
    start_volcano(simulated_cluster, stack.spawn)
    with stack:
        yield stack


def volcano_job(name, tasks, annotations=None):
    """With the defaults that Volcano's admission webhook, which does not run here, would fill in."""
    job = vcjob(name, tasks, annotations)
    total = sum(replicas for replicas, _ in tasks.values())
    job["spec"] |= VOLCANO | {"queue": "default", "minAvailable": total}
    return job


@pytest.mark.parametrize(
    "job",
    [
        acjob("job", {"Master": (1, 4), "Worker": (2, 4)}),
        volcano_job("job", {"master": (1, 4), "worker": (2, 4)}),
        replicated("job", 3, 4, **VOLCANO),
    ],
    ids=["acjob", "vcjob", "deployment"],
)
def test_each_kind_of_job_gets_whole_rings_and_a_table(simulation, tenant, job):
    simulation.add_nodes(3, "910a")
    tenant.submit(job)
    pods = tenant.running("job", 3)
    assert {pod["spec"]["schedulerName"] for pod in pods} == {"volcano"}
    seats = list(map(seat, pods))
    assert all(chips in ([0, 1, 2, 3], [4, 5, 6, 7]) for _, chips in seats)
    assert len({node for node, _ in seats}) == 2
    listed = [
        [int(each["device_id"]) for each in server["device"]] for server in tenant.table("job")["server_list"]
    ]
    assert listed == [chips for _, chips in seats]


def test_pods_of_one_cycle_fill_a_node_whatever_the_order_of_their_bindings(simulation, tenant):
    simulation.add_nodes(1, "910a")
    tenant.submit(volcano_job("mix", {"a": (2, 1), "b": (1, 2), "c": (1, 4)}))
    assert sorted(chip for pod in tenant.running("mix", 4) for chip in seat(pod)[1]) == list(range(8))


def test_a_deployment_that_does_not_fit_whole_takes_nothing_from_others(simulation, tenant):
    simulation.add_nodes(2, "910b")
    tenant.submit(replicated("large", 3, 8, **VOLCANO))
    assert "room for 2 of the 3 pods" in tenant.event("NPUsUnavailable", "large")
    tenant.submit(volcano_job("small", {"w": (2, 8)}))
    tenant.running("small", 2)
    assert not tenant.bound("large")


def test_ranks_go_to_their_blocks(simulation, tenant):
    homes = {name: number for number in (3, 5, 8) for name in simulation.add_nodes(3, "a3", super_pod=number)}
    tenant.submit(volcano_job("blocks", {"w": (6, 16)}, {"sp-block": "32"}))
    placed = [homes[seat(pod)[0]] for pod in tenant.running("blocks", 6)]
    assert placed[::2] == placed[1::2]
    assert len(tenant.table("blocks")["super_pod_list"]) == 3


def test_while_we_are_down_only_pods_without_npus_are_bound(simulation, stack, tenant):
    tenant.pod("npu", 1, **VOLCANO)
    stack.processes["scheduler"].stop()
    simulation.add_nodes(1, "910b")
    tenant.pod("plain", 0, **VOLCANO)
    tenant.running("plain")
    assert not tenant.bound("npu")
    stack.start("scheduler")
    assert seat(*wait_for(lambda: tenant.bound("npu"), "the pod to be bound"))[1] == [0]
    assert stack.token not in tenant.describe()
