"""From pods to hccl.json, with no I/O."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from npukube.domain.families import ASCEND_910A, ASCEND_A2
from npukube.operator.tables.verdicts import checked
from npukube.workloads.jobs import Kind
from tests.tables.jobs import CONFIGURATION, RANK, acjob, ranks_of, replicated, running_pod, vcjob, verdict_on


def outcome(job, pods, family=None):
    """The table, or the reason why there is none. The pods are given their ranks on the way."""
    for pod, rank in verdict_on(job, pods)[1].new_ranks:
        (plain,) = (each for each in pods if each["metadata"]["name"] == pod.metadata.name)
        plain["metadata"]["annotations"][RANK] = str(rank)
    shape, verdict = verdict_on(job, pods)
    assert not verdict.new_ranks
    if verdict.table:
        verdict, text = checked(shape, verdict, family)
    return json.loads(text) if verdict.state == "completed" else f"{verdict.state}: {verdict.reason}"


def annotated(pods):
    return [pod["metadata"]["annotations"].get(RANK) for pod in pods]


def test_a_table_has_the_vendors_form_and_physical_ids():
    job = acjob("a", {"Worker": (1, 2), "Master": (1, 2)})
    pods = [
        running_pod(job, "a-worker-0", 2, [0, 1], rank=1),
        running_pod(job, "a-master-0", 1, [4, 7], rank=0),
    ]
    table = outcome(job, pods)
    assert table["server_list"][0] == {
        "device": [
            {"device_id": "4", "device_ip": "10.0.1.4", "rank_id": "0"},
            {"device_id": "7", "device_ip": "10.0.1.7", "rank_id": "1"},
        ],
        "server_id": "172.16.0.1",
        "host_ip": "172.16.0.1",
        "container_ip": "192.168.1.4",
    }
    assert {**table, "server_list": 2} == {
        "status": "completed",
        "server_list": 2,
        "server_count": "2",
        "version": "1.0",
    }


def test_unequal_pods_get_unique_ranks_without_gaps_where_the_chips_allow_them():
    job = vcjob("v", {"master": (1, 1), "worker": (2, 2)})
    names = {"v-master-0": [3], "v-worker-0": [0, 1], "v-worker-1": [4, 5]}
    pods = [running_pod(job, name, node, chips) for node, (name, chips) in enumerate(names.items(), 1)]
    assert ranks_of(outcome(job, pods, ASCEND_A2)) == [[(3, 0)], [(0, 1), (1, 2)], [(4, 3), (5, 4)]]
    assert "only A2 and A3 allow" in outcome(job, pods, ASCEND_910A)


def test_ranks_that_a_scheduler_counted_for_each_task_are_counted_for_the_job():
    job = vcjob("v", {"ps": (1, 0), "master": (1, 1), "worker": (2, 1)})
    names = {"v-worker-1": 1, "v-worker-0": 0, "v-master-0": 0}
    pods = [running_pod(job, name, node, [0], rank) for node, (name, rank) in enumerate(names.items(), 1)]
    assert outcome(job, pods)["status"] == "completed"
    assert annotated(pods) == ["2", "1", "0"]


@pytest.mark.parametrize("kind", [Kind.DEPLOYMENT, Kind.STATEFUL_SET])
def test_an_annotated_rank_is_followed_and_a_replacement_takes_the_one_that_fell_free(kind):
    job = replicated("d", 3, 1, kind)
    pods = [running_pod(job, f"d-{n}", n + 1, [0], rank) for n, rank in enumerate([2, 0, None])]
    assert [server["host_ip"][-1] for server in outcome(job, pods)["server_list"]] == ["2", "3", "1"]
    pods[1]["metadata"]["deletionTimestamp"] = "2027-01-01T00:00:00Z"
    assert "is missing, has failed or is being deleted" in outcome(job, pods)
    pods[1] = running_pod(job, "d-1", 9, [5])
    assert ranks_of(outcome(job, pods))[0] == [(5, 0)]
    assert annotated(pods) == ["2", "0", "1"]


def test_surplus_and_failed_pods_change_nothing():
    job = replicated("d", 2, 1)
    pods = [running_pod(job, f"d-{n}", n + 1, [0]) for n in range(2)]
    table = outcome(job, pods)
    failed = running_pod(job, "d-00", 7, [0], rank=0)
    failed["status"]["phase"] = "Failed"
    assert outcome(job, [failed, running_pod(job, "d-000", 8, [0]), *pods]) == table


def test_pods_of_an_earlier_job_of_that_name_are_not_counted():
    job = vcjob("v", {"worker": (1, 1)})
    earlier = job | {"metadata": job["metadata"] | {"uid": "earlier"}}
    assert outcome(job, [running_pod(earlier, "v-worker-0", 1, [0])]).startswith("waiting")


@pytest.mark.parametrize(
    ("addresses", "cause"),
    [
        (["-1"], "has no address"),
        (["127.0.0.1"], "has no address"),
        (["0.0.0.0"], "has the unusable address '0.0.0.0'"),
        (["ten"], "has the unusable address 'ten'"),
        (["10.0.1.0"], "has the address 10.0.1.0, and so has chip 0 of node node1 (pod d-0)"),
        (["2001:db8::1"], "has an IPv6 address, and chip 0 of node node1 (pod d-0) has not"),
    ],
)
def test_a_bad_chip_address_is_refused_naming_node_and_chip(addresses, cause):
    job = replicated("d", 2, 1)
    pods = [running_pod(job, "d-0", 1, [0]), running_pod(job, "d-1", 2, [6], addresses=addresses)]
    assert outcome(job, pods) == f"refused: chip 6 of node node2 (pod d-1) {cause}"


def test_one_server_needs_no_address_unless_it_uses_roce_within():
    def table(**fields):
        job = replicated("d", 1, 2, **fields)
        return outcome(job, [running_pod(job, "d-0", 1, [0, 1], addresses=["-1", "-1"])])

    assert table()["server_list"][0]["device"][0]["device_ip"] == ""
    assert "has no address" in table(env=[{"name": "HCCL_INTRA_ROCE_ENABLE", "value": "1"}])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda pod: pod["spec"].pop("nodeName"), "has not been scheduled"),
        (lambda pod: pod["status"].pop("podIP"), "has no address yet on node node2"),
        (lambda pod: pod["metadata"]["annotations"].pop(CONFIGURATION), "has no usable annotation"),
        (lambda pod: pod["metadata"]["annotations"].update({CONFIGURATION: "[" * 9999}), "has no usable"),
        (lambda pod: pod["metadata"].update(name="d-copy"), "has no usable annotation"),
        (lambda pod: pod["metadata"]["annotations"].update({CONFIGURATION: '{"devices":[]}'}), "asks for 1"),
    ],
)
def test_the_pod_that_is_awaited_is_named_with_what_it_lacks(spoil, cause):
    job = replicated("d", 2, 1)
    pods = [running_pod(job, "d-0", 1, [0]), running_pod(job, "d-1", 2, [0])]
    spoil(pods[1])
    assert outcome(job, pods).startswith(f"waiting: pod {pods[1]['metadata']['name']} {cause}")


def test_server_id_is_the_host_or_the_pod():
    def ids(nodes, choice=None):
        job = replicated("d", 2, 1, annotations=choice and {"npukube.io/server-id": choice})
        pods = [running_pod(job, f"d-{n}", node, [n]) for n, node in enumerate(nodes)]
        uids = {pod["metadata"]["uid"]: "uid" for pod in pods}
        table = outcome(job, pods)
        return (
            table
            if isinstance(table, str)
            else [uids.get(s["server_id"], s["server_id"]) for s in table["server_list"]]
        )

    assert ids([1, 2]) == ["172.16.0.1", "172.16.0.2"]
    assert ids([1, 1]) == ids([1, 2], "pod-uid") == ["uid", "uid"]
    assert ids([1, 1], "host-ip") == ["172.16.0.1"]
    assert ids([1, 2], "ip") == "refused: annotation npukube.io/server-id must be host-ip or pod-uid"


def test_super_pods_are_blocks_of_ranks_that_never_span_physical_ones():
    def table(physical, block="4", **more):
        job = vcjob("v", {"w": (4, 2)}, {"sp-block": block}, **more)
        return outcome(
            job, [running_pod(job, f"v-w-{n}", n + 1, [0, 1], super_pod=physical[n]) for n in range(4)]
        )

    made = table([7, 7, 9, 9])
    assert made["version"] == "1.2"
    assert made["server_list"][1]["device"][1]["super_device_id"] == "33"
    assert made["super_pod_list"] == [
        {"super_pod_id": "0", "server_list": [{"server_id": "172.16.0.1"}, {"server_id": "172.16.0.2"}]},
        {"super_pod_id": "1", "server_list": [{"server_id": "172.16.0.3"}, {"server_id": "172.16.0.4"}]},
    ]
    assert "pod v-w-1 is on node node2 in super pod 9" in table([7, 9, 7, 9])
    assert "has 1 servers and the first has 3" in table([7] * 4, block="6")
    assert "sp-block must be a number above 0" in table([7] * 4, block="four")


def test_a_soft_block_is_the_one_that_the_scheduler_chose():
    job = vcjob(
        "v", {"w": (3, 2)}, {"sp-block": "6"}, {"ring-controller.atlas": "", "super-pod-affinity": "soft"}
    )
    pods = [
        running_pod(
            job, f"v-w-{n}", n + 1, [0, 1], super_pod=block, annotations={"super-pod-rank": str(block)}
        )
        for n, block in enumerate([0, 0, 1])
    ]
    assert [len(block["server_list"]) for block in outcome(job, pods)["super_pod_list"]] == [2, 1]


def test_several_pods_on_slices_are_refused_before_any_exists():
    assert "has no address of its own" in outcome(
        replicated("d", 2, 1, resource="huawei.com/Ascend910-4c"), []
    )


@given(
    tasks=st.lists(st.tuples(st.integers(1, 3), st.integers(1, 4)), min_size=1, max_size=3),
    claims=st.lists(st.none() | st.integers(-1, 12) | st.just("x"), min_size=9, max_size=9),
    order=st.randoms(use_true_random=False),
)
def test_whatever_pods_claim_the_ranks_are_each_given_once_and_then_stay(tasks, claims, order):
    job = vcjob("v", {f"t{n}": task for n, task in enumerate(tasks)})
    seats = [(f"v-t{n}-{i}", chips) for n, (replicas, chips) in enumerate(tasks) for i in range(replicas)]
    pods = [
        running_pod(job, name, node + 1, list(range(chips)), claims[node])
        for node, (name, chips) in enumerate(seats)
    ]
    order.shuffle(pods)
    table = outcome(job, pods)
    assert [rank for server in ranks_of(table) for _, rank in server] == list(range(sum(c for _, c in seats)))
    assert sorted(map(int, annotated(pods))) == list(range(len(pods)))
    order.shuffle(pods)
    assert outcome(job, pods) == table


def test_ranks_that_were_chosen_for_the_whole_job_are_followed_across_tasks():
    job = vcjob("v", {"master": (1, 1), "worker": (2, 1)})
    names = {"v-master-0": 2, "v-worker-0": 0, "v-worker-1": 1}
    pods = [running_pod(job, name, node, [0], rank) for node, (name, rank) in enumerate(names.items(), 1)]
    assert [server["host_ip"][-1] for server in outcome(job, pods)["server_list"]] == ["2", "3", "1"]


def test_a_pod_that_is_about_to_be_scaled_away_is_not_in_the_table():
    job = replicated("d", 2, 1, Kind.STATEFUL_SET)
    pods = [running_pod(job, f"d-{n}", n + 1, [0], rank) for n, rank in enumerate([2, 1, 0])]
    assert [server["host_ip"][-1] for server in outcome(job, pods)["server_list"]] == ["1", "2"]
