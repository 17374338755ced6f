"""AscendJobs beside Volcano's CRDs, and under a CRD as lax as the vendor's. The tests play Volcano's part."""

import pytest

from tests.operator.jobs import CHIP, acjob, environment, role
from tests.operator.rig import RULES, Operator, grant, install_crd, kubeconfig_with, lax_crd
from tests.testbed.cluster import Cluster
from tests.testbed.waiting import assert_becomes, wait_for

VOLCANO = ("scheduling.volcano.sh", "v1beta1")
QUEUES = "/apis/scheduling.volcano.sh/v1beta1/queues"


def add_queue(api, name):
    api.create(QUEUES, {"apiVersion": "/".join(VOLCANO), "kind": "Queue", "metadata": {"name": name}})


@pytest.fixture(scope="module")
def job_cluster(testbed):
    jobs = lax_crd("mindxdl.gitee.com", "v1", "AscendJob", subresources={"status": {}})
    status = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    status["required"] = ["conditions", "replicaStatuses"]
    jobs["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = {"status": status}
    with Cluster(nodes=0) as running:
        for crd in (jobs, lax_crd(*VOLCANO, "PodGroup"), lax_crd(*VOLCANO, "Queue", "Cluster")):
            install_crd(running.api, crd)
        add_queue(running.api, "default")
        yield running


@pytest.fixture(scope="module")
def account(job_cluster):
    return kubeconfig_with(job_cluster, RULES)


def group_of(space):
    (group,) = wait_for(lambda: space.api.items(space.groups), "the PodGroup")
    return group


def set_phase(space, phase):
    space.api.patch(f"{space.groups}/{group_of(space)['metadata']['name']}", {"status": {"phase": phase}})


class TestWithGangs:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def operator(cls, job_cluster, account, tmp_path_factory):
        with Operator(job_cluster, tmp_path_factory.mktemp("operator"), kubeconfig=account[1]) as running:
            yield running

    def test_pods_follow_the_pod_groups_admission(self, space):
        name = "demo-" + space.submit(acjob())["metadata"]["uid"]
        space.await_state("Created", "PodGroupNotInitialized")
        group = group_of(space)
        assert (group["metadata"]["name"], group["metadata"]["labels"]) == (name, {"framework": "pytorch"})
        set_phase(space, "Pending")
        space.await_state("Created", "PodGroupPending")
        assert (space.pods(), space.job()["status"].get("startTime")) == ({}, None)
        set_phase(space, "Inqueue")
        pods = space.await_pods(3)
        worker = pods["worker-1"]
        gang = {"scheduling.k8s.io/group-name": name, "volcano.sh/task-spec": "worker"}
        assert gang.items() <= worker["metadata"]["annotations"].items()
        assert worker["spec"]["schedulerName"] == "volcano"
        assert environment(worker)["ASCEND_VISIBLE_DEVICES"] == f"metadata.annotations['{CHIP}']"
        space.report(pods, "Succeeded", 0)
        assert_becomes(lambda: space.api.items(space.groups), [])
        assert len(space.pods()) == 3

    def test_the_pod_group_is_scaled_with_its_job(self, space):
        space.submit(acjob(schedulingPolicy={"minAvailable": 3}))
        assert group_of(space)["spec"]["minMember"] == 3
        space.scale(1)
        expected = {"minMember": 2, "minTaskMember": {"master": 1, "worker": 1}, "minResources": {CHIP: "16"}}
        assert_becomes(lambda: group_of(space)["spec"], expected)

    def test_a_missing_queue_or_a_passing_api_error_does_not_fail_a_job(self, space, job_cluster, account):
        grant(
            job_cluster,
            account[0],
            RULES | {f"{each}.{VOLCANO[0]}": "watch" for each in ("queues", "podgroups")},
        )
        space.submit(acjob(schedulingPolicy={"queue": "later"}))
        space.await_state("Created", "SyncPodGroupFailed")
        grant(job_cluster, account[0], RULES)
        assert "no Queue later" in space.await_state("Created", "QueueNotFound")["message"]
        add_queue(space.api, "later")
        space.await_state("Created", "PodGroupNotInitialized")
        set_phase(space, "Inqueue")
        space.await_pods(3)

    def test_what_a_lax_crd_lets_through_fails_with_the_field_named(self, space):
        jobs = {
            "spec.replicaSpecs.Master.replicas": acjob("two", roles={"Master": role(2)}),
            "spec.runPolicy.cleanPodPolicy": acjob("clean", cleanPodPolicy="Some"),
            "replicaSpecs": acjob("empty") | {"spec": {}},
            "resources: cpu": acjob("cpu", roles={"Master": role(resources={"limits": {"cpu": "lots"}})}),
        }
        for field, job in jobs.items():
            name = space.submit(job)["metadata"]["name"]
            assert field in space.await_state("Failed", "JobValidFailed", name)["message"]


def test_with_gang_scheduling_off_pods_go_to_the_named_scheduler(space, job_cluster, tmp_path):
    with Operator(job_cluster, tmp_path, "--enableGangScheduling=false", "--scheduler-name=second"):
        job = acjob()
        job["spec"]["schedulerName"] = "volcano"
        space.submit(job)
        assert {pod["spec"]["schedulerName"] for pod in space.await_pods(3).values()} == {"second"}
        assert space.api.items(space.groups) == []
