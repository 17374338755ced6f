"""AscendJobs while the operator is killed and replaced."""

import random
from collections import Counter

from tests.operator.jobs import acjob
from tests.operator.rig import USER_AGENT, Operator
from tests.testbed.waiting import assert_becomes, wait_for

LEASE = "/apis/coordination.k8s.io/v1/namespaces/mindx-dl/leases/npukube-operator"


def test_restart_counts_survive_the_operator(space, job_cluster, tmp_path):
    with Operator(job_cluster, tmp_path) as operator:
        space.submit(acjob(workers=0, restart="ExitCode", backoffLimit=1))
        space.await_pods(1)
        space.report(["master-0"], "Failed", 137)
        assert_becomes(space.generations, {"master-0": 1})
        space.await_state("Restarting")
        wait_for(lambda: "JobRestarting" in space.reasons(), "the event")
        space.report(["master-0"], "Running")
        space.await_state("Running")
        operator.kill()
        # No pod is left to tell the count, and no watch sees this one go.
        space.remove("master-0")
        operator.start()
        space.await_state("Failed", "BackoffLimitExceeded")
        assert (space.restarts(), space.pods()) == (1, {})


def test_kills_at_random_moments_lose_no_job_and_duplicate_no_pod(space, job_cluster, tmp_path):
    chance, audit = random.Random(6), job_cluster.audit()
    names, failed = [], set()

    def writes(requests):
        asked = requests.requests(USER_AGENT)
        return sum(each.verb not in ("get", "list", "watch") and space.name in each.uri for each in asked)

    with Operator(job_cluster, tmp_path) as operator:
        operator.kill()
        for number in range(6):
            # Each life begins with a new job to create, and older ones to restart.
            names.append(f"job{number}")
            space.submit(acjob(names[-1], workers=11, labels={"fault-retry-times": "1"}))
            for name in names:
                if name not in failed and (pods := space.pods(name)) and chance.random() < 0.7:
                    space.report([chance.choice(sorted(pods))], "Failed", 1, name=name)
                    failed.add(name)
            life, enough = job_cluster.audit(), chance.randint(1, 16)
            operator.start()
            wait_for(lambda: writes(life) >= enough, "writes", interval=0.002)  # noqa: B023
            operator.kill()
        operator.start()
        for name in names:
            expected = [int(name in failed)] * 12
            assert_becomes(lambda: list(space.generations(name).values()), expected)  # noqa: B023
            space.report(space.pods(name), "Succeeded", 0, name=name)
        for name in names:
            space.await_state("Succeeded", name=name)
            assert space.restarts(name) == int(name in failed)
    assert failed
    assert len(space.api.items(f"{space.core}/services")) == len(names)
    # A pod is deleted only for its job's one restart.
    asked = audit.requests(USER_AGENT)
    deleted = Counter(
        each.uri for each in asked if (each.verb, each.resource, each.status) == ("delete", "pods", 200)
    )
    assert set(deleted.values()) == {1}
    assert {uri.rpartition("/")[2].partition("-")[0] for uri in deleted} <= failed


def test_a_standby_takes_over_through_the_lease(space, job_cluster, tmp_path):
    with Operator(job_cluster, tmp_path) as first:
        space.submit(acjob(restart="ExitCode"))
        space.await_pods(3)
        with Operator(job_cluster, tmp_path, identity="standby") as second:
            space.report(["worker-0"], "Failed", 137)
            assert_becomes(space.generations, {"master-0": 0, "worker-0": 1, "worker-1": 0})
            assert (first.metric("npukube_leader"), second.metric("npukube_leader")) == (1, 0)
            assert second.metric("npukube_api_writes_total") == 0
            first.kill()
            space.report(["worker-0"], "Failed", 137)
            space.api.patch(LEASE, {"spec": {"leaseDurationSeconds": 1}})  # Spares the test 14 s.
            assert_becomes(space.generations, {"master-0": 0, "worker-0": 2, "worker-1": 0})
            assert space.api.get(LEASE)["spec"]["holderIdentity"] == "standby"
