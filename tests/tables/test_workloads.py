"""The operator's tables for each kind of job, with the real controllers and scheduler."""

import json

from npukube.workloads.jobs import Kind
from tests.operator.rig import USER_AGENT
from tests.tables.jobs import CONFIGURATION, acjob, ranks_of, replicated, template, vcjob
from tests.tables.site import INITIALIZING
from tests.testbed.waiting import assert_becomes, wait_for


def rank_ids(table):
    return [[rank for _, rank in server] for server in ranks_of(table)]


def addresses(table):
    return [server["container_ip"] for server in table["server_list"]]


def test_a_deployment_needs_no_name_label_and_a_replacement_keeps_its_rank(site, simulation):
    simulation.add_nodes(3)
    site.submit(replicated("bystander", 1, 1, labels={}))
    job = site.submit(replicated("d", 3, 4))
    first = site.completed("d", 3)
    ranked = {rank: name for name, rank in site.ranks().items() if rank}
    for rank, server in enumerate(first["server_list"]):
        pod = site.api.get(f"{site.core}/pods/{ranked[str(rank)]}")
        chips = json.loads(pod["metadata"]["annotations"][CONFIGURATION])["devices"]
        assert server["container_ip"] == pod["status"]["podIP"]
        assert [each["device_ip"] for each in server["device"]] == [each["device_ip"] for each in chips]
    assert site.event("RankTableCompleted")["message"] == "12 ranks in 3 pods"

    with simulation.held("d-*"):
        site.api.delete(f"{site.core}/pods/{ranked['1']}")
        assert_becomes(lambda: site.table("d"), INITIALIZING)
    second = site.completed("d", 3)
    assert [a == b for a, b in zip(addresses(first), addresses(second), strict=True)] == [True, False, True]
    assert site.config_map("bystander") is None

    site.api.delete(site.path_of(job))
    assert_becomes(lambda: site.config_map("d"), None)


def test_a_stateful_set_is_ranked_by_ordinal_as_it_is_scaled(site, simulation):
    simulation.add_nodes(2)
    job = site.submit(replicated("s", 2, 2, Kind.STATEFUL_SET))
    site.completed("s", 2)
    for replicas in (4, 1):
        site.api.patch(site.path_of(job), {"spec": {"replicas": replicas}})
        assert rank_ids(site.completed("s", replicas)) == [[2 * n, 2 * n + 1] for n in range(replicas)]
        assert_becomes(site.ranks, {f"s-{n}": str(n) for n in range(replicas)})
    site.api.patch(site.path_of(job), {"spec": {"replicas": 0}})
    assert_becomes(lambda: site.table("s"), INITIALIZING)


def test_the_extra_pod_of_a_rollout_is_named_and_then_takes_a_rank(site, simulation):
    simulation.add_nodes(1)
    job = site.submit(replicated("d", 2, 1))
    before = site.completed("d", 2)
    old = site.ranks().keys()
    with simulation.held("d-*"):
        site.api.patch(site.path_of(job), {"spec": {"template": {"metadata": {"labels": {"new": "yes"}}}}})
        (extra,) = wait_for(lambda: site.ranks().keys() - old, "the extra pod")
        site.event("RankTableWaiting", f"pod {extra} gets no table")
        assert site.table("d") == before
    wait_for(lambda: not site.ranks().keys() & old, "the rollout")
    assert not set(addresses(site.completed("d", 2))) & set(addresses(before))


def test_unequal_pods_of_an_acjob_get_each_rank_once_or_are_refused(site, simulation):
    for profile in ("910b", "910a"):
        simulation.add_nodes(3, profile, labels={"model": profile})
        site.submit(
            acjob(f"on-{profile}", {"Master": (1, 2), "Worker": (2, 4)}, nodeSelector={"model": profile})
        )
    assert rank_ids(site.completed("on-910b", 3)) == [[0, 1], [2, 3, 4, 5], [6, 7, 8, 9]]
    assert site.event("RankTableRefused", "only A2 and A3")["involvedObject"]["name"] == "on-910a"
    assert site.table("on-910a") == INITIALIZING


def test_a_new_acjob_with_an_old_name_gets_a_table_of_its_own(site, simulation):
    simulation.add_nodes(2)
    manifest = acjob("a", {"Master": (1, 1), "Worker": (1, 1)})
    job = site.submit(manifest)
    before = site.completed("a", 2)
    site.api.delete(site.path_of(job))
    # The garbage collector may take half a minute to learn of a new kind.
    site.api.delete(f"{site.core}/pods")
    site.api.delete(f"{site.core}/services")
    site.submit(manifest)
    assert not set(addresses(site.completed("a", 2))) & set(addresses(before))


def test_tasks_counted_from_zero_are_ranked_once_and_a_chipless_pod_causes_no_rewrite(
    site, operator, simulation
):
    job = site.submit(vcjob("v", {"ps": (1, 0), "master": (1, 1), "worker": (2, 1)}))
    for node, (name, rank) in enumerate({"v-worker-1": 1, "v-worker-0": 0, "v-master-0": 0}.items(), 1):
        site.add_pod(job, name, node, [4], rank=rank)
    assert addresses(site.completed("v", 3)) == ["192.168.3.4", "192.168.2.4", "192.168.1.4"]
    owners = site.pods()[0]["metadata"]["ownerReferences"]
    site.api.create(
        f"{site.core}/pods", template(0) | {"metadata": {"name": "v-ps-0", "ownerReferences": owners}}
    )
    assert site.ranks() == {"v-ps-0": None, "v-master-0": "0", "v-worker-0": "1", "v-worker-1": "2"}
    site.event("RankTableCompleted")

    audit, passes = simulation.cluster.audit(), 'npukube_reconciles_total{queue="rank-tables"}'
    for running in range(3):
        before = operator.metric(passes)
        site.api.patch(site.path_of(job), {"status": {"running": running}})
        wait_for(lambda before=before: operator.metric(passes) > before, "another pass")
    assert [seen for seen in audit.requests(USER_AGENT) if site.namespace in seen.uri] == []


def test_a_table_with_a_bad_address_is_never_completed_and_the_event_names_node_and_chip(site):
    job = site.submit(vcjob("v", {"w": (2, 2)}))
    site.add_pod(job, "v-w-0", 1, [0, 1])
    for bad, cause in (("-1", "has no address"), ("10.0.1.1", "has the address 10.0.1.1, and so has chip 1")):
        site.add_pod(job, "v-w-1", 2, [4, 7], addresses=["10.0.2.4", bad])
        event = site.event("RankTableRefused", f"chip 7 of node node2 (pod v-w-1) {cause}")
        assert (event["type"], site.awaiting("v"), site.table("v")) == (
            "Warning",
            event["message"],
            INITIALIZING,
        )
        site.api.delete(f"{site.core}/pods/v-w-1")
    assert site.events("RankTableCompleted") == []
    site.add_pod(job, "v-w-1", 2, [4, 7])
    assert ranks_of(site.completed("v", 2)) == [[(0, 0), (1, 1)], [(4, 2), (7, 3)]]


def test_what_is_awaited_is_said_in_an_event_and_on_the_config_map(site, simulation):
    simulation.add_nodes(1)
    causes = {
        "v": "pod v-w-0 is missing",
        "crowded": "has not been scheduled",
        "slow": "pod slow-0 has no address yet on node sim-0000",
    }
    with simulation.held("slow-*"):
        site.submit(vcjob("v", {"w": (1, 1)}))
        site.submit(replicated("crowded", 1, 9))
        site.submit(replicated("slow", 1, 1, Kind.STATEFUL_SET))
        for name, cause in causes.items():
            event = site.event("RankTableWaiting", cause, about=name)
            assert site.awaiting(name) == event["message"]
    site.completed("slow", 1)
    assert site.awaiting("slow") is None


def test_of_two_namesakes_the_younger_is_told_and_inherits_the_config_map(site, simulation):
    simulation.add_nodes(1)
    older = site.submit(vcjob("x", {"w": (1, 1)}))
    site.add_pod(older, "x-w-0", 1, [0])
    table = site.completed("x", 1)
    site.submit(replicated("x", 2, 1))
    assert site.event("RankTableRefused", "rename one")["involvedObject"]["kind"] == "Deployment"
    assert site.table("x") == table
    site.api.delete(site.path_of(older))
    site.completed("x", 2)


def test_malformed_jobs_do_not_hold_up_another(site, operator):
    nested = json.loads("[" * 900 + "]" * 900)
    for number, spec in enumerate(["text", None, {"tasks": "huawei.com/Ascend910", "deep": nested}]):
        site.submit(vcjob(f"bad-{number}", {}) | {"spec": spec, "status": spec})
    site.submit(vcjob("huge", {"w": (2**31 - 1, 8)}))
    site.add_pod(site.submit(vcjob("v", {"w": (1, 1)})), "v-w-0", 1, [0])
    site.completed("v", 1)
    site.event("RankTableRefused", "a rank table can have 20000 pods")
    operator.get("/readyz")
