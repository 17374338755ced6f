"""AscendJobs on a real API server with no Volcano. The tests play the kubelet's part."""

import pytest

from tests.operator.jobs import acjob, environment, role
from tests.operator.rig import RULES, USER_AGENT, Operator, kubeconfig_with
from tests.testbed.api import ApiError
from tests.testbed.waiting import assert_becomes, wait_for

ALL = ("master-0", "worker-0", "worker-1")


@pytest.fixture(scope="module", autouse=True)
def operator(job_cluster, tmp_path_factory):
    _, kubeconfig = kubeconfig_with(job_cluster, RULES)
    with Operator(job_cluster, tmp_path_factory.mktemp("operator"), kubeconfig=kubeconfig) as running:
        yield running


def test_a_job_runs_to_its_end_on_the_default_scheduler(space, operator):
    job = acjob(cleanPodPolicy="All")
    job["spec"]["schedulerName"] = "volcano"
    job["spec"]["replicaSpecs"]["Master"]["template"]["spec"]["volumes"] = None
    space.submit(job)
    pods = space.await_pods(3)
    service = space.api.get(f"{space.core}/services/demo-master-0")["spec"]
    chosen = [
        name for name, pod in pods.items() if service["selector"].items() <= pod["metadata"]["labels"].items()
    ]
    assert chosen == ["master-0"]
    for rank, name in enumerate(ALL):
        found = environment(pods[name])
        assert (found["MASTER_ADDR"], found["MASTER_PORT"]) == (
            service["clusterIP"],
            str(service["ports"][0]["port"]),
        )
        assert found["RANK"] == pods[name]["metadata"]["annotations"]["hccl/rankIndex"] == str(rank)
        assert not found.keys() & {"RANK_TABLE_FILE", "ASCEND_VISIBLE_DEVICES"}
        assert pods[name]["spec"]["schedulerName"] == "default-scheduler"
    space.report(ALL, "Running")
    space.await_state("Running")
    assert operator.metric('npukube_ascendjobs{state="Running"}') == 1
    space.report(ALL, "Succeeded", 0)
    space.await_state("Succeeded")
    space.await_pods(0)
    assert_becomes(lambda: space.api.items(f"{space.core}/services"), [])
    assert space.job()["status"]["replicaStatuses"]["Worker"]["succeeded"] == 2
    wait_for(lambda: space.reasons() >= {"JobCreated", "JobRunning", "JobSucceeded"}, "the events")


@pytest.mark.parametrize(
    ("job", "complaint"),
    [
        (acjob(roles={"Master": role(2)}), "replicas must be 1"),
        (acjob(roles={"master": role()}), "the replica types are"),
        (acjob(roles={"Master": role(), "Chief": role()}), "only one of"),
        (acjob(roles={"Master": role(name="main")}), "container named ascend"),
        (acjob(workers=20_001), "Worker.replicas"),
        (acjob(restart="Sometimes"), "restartPolicy"),
        (acjob(cleanPodPolicy="Some"), "cleanPodPolicy"),
        (acjob(schedulingPolicy={"minResources": {"cpu": "lots"}}), "minResources.cpu"),
        (acjob("a" * 55), "at most 63"),
        (acjob("a.b"), "no dot"),
    ],
)
def test_the_schema_refuses_what_it_can_tell(space, job, complaint):
    with pytest.raises(ApiError, match=complaint):
        space.submit(job)


def test_an_invalid_job_fails_with_the_field_named_and_holds_up_no_other(space):
    jobs = {
        "metadata.labels.framework": acjob("label", labels={"framework": "jax"}),
        "volumeMounts[0].name": acjob(
            "mount",
            roles={"Master": role(), "Worker": role(volumeMounts=[{"name": "no", "mountPath": "/no"}])},
        ),
        "containers.command": acjob("type", roles={"Master": role(command="train")}),
    }
    for job in (*jobs.values(), acjob("a" * 54)):
        space.submit(job)
    space.await_pods(3, "a" * 54)
    for field, job in jobs.items():
        name = job["metadata"]["name"]
        assert field in space.await_state("Failed", "JobValidFailed", name)["message"]
        space.await_pods(0, name)


def test_a_quota_holds_a_job_up_and_does_not_fail_it(space):
    quota = {"metadata": {"name": "pods"}, "spec": {"hard": {"pods": "1"}}}
    space.api.create(f"{space.core}/resourcequotas", quota)
    space.api.patch(
        f"{space.core}/resourcequotas/pods/status", {"status": quota["spec"] | {"used": {"pods": "0"}}}
    )
    pod = {"metadata": {"name": "probe"}, "spec": role(chips=0)["template"]["spec"]}
    space.api.create(f"{space.core}/pods", pod)
    space.submit(acjob())
    assert "exceeded quota" in space.await_state("Created", "PodCreateFailed")["message"]
    space.api.delete(f"{space.core}/resourcequotas/pods")
    space.await_pods(3)
    space.await_state("Created", "JobCreated")


def test_a_strangers_service_of_the_same_name_is_left_alone_and_waited_for(space):
    service = {"metadata": {"name": "demo-master-0"}, "spec": {"ports": [{"port": 80}]}}
    space.api.create(f"{space.core}/services", service)
    space.submit(acjob())
    assert "already exists" in space.await_state("Created", "SyncServiceFailed")["message"]
    space.api.delete(f"{space.core}/services/demo-master-0")
    space.await_pods(3)


def test_a_deployment_or_stateful_set_of_the_same_name_does_not_hide_a_job(space):
    labels = {"ring-controller.atlas": "ascend-910b"}
    template = role(restart="Always")["template"] | {"metadata": {"labels": labels}}
    workload = {
        "metadata": {"name": "demo", "labels": labels},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    }
    for plural in ("deployments", "statefulsets"):
        space.api.create(f"/apis/apps/v1/namespaces/{space.name}/{plural}", workload)
    space.submit(acjob())
    space.await_pods(3)
    space.report(ALL, "Succeeded", 0)
    space.await_state("Succeeded")


def test_a_failed_pod_fails_the_job_and_says_how(space):
    space.submit(acjob())
    space.await_pods(3)
    space.report(["master-0"], "Running")
    space.report(["worker-0"], "Failed", 3)
    assert space.await_state("Failed", "JobFailed")["message"] == "pod demo-worker-0 failed with exit code 3"
    assert_becomes(lambda: set(space.pods()), {"master-0", "worker-0"})


def test_the_deadline_stops_a_job_with_no_further_event(space):
    space.submit(acjob(activeDeadlineSeconds=2))
    space.await_state("Failed", "DeadlineExceeded")
    space.await_pods(0)


def test_a_finished_job_is_deleted_after_its_ttl_with_no_further_event(space):
    for name, seconds in (("demo", 2), ("kept", 3600)):
        space.submit(acjob(name, workers=0, ttlSecondsAfterFinished=seconds))
        space.await_pods(1, name)
        space.report(["master-0"], "Succeeded", 0, name=name)
    assert_becomes(space.job, None)
    space.await_state("Succeeded", name="kept")


def test_scaling_gives_every_pod_the_new_world_size_and_is_no_restart(space):
    space.submit(acjob(backoffLimit=0))
    for workers in (2, 4, 1):
        space.scale(workers)
        expected = [str(8 * (workers + 1))] * (workers + 1)
        assert_becomes(lambda: [environment(pod)["WORLD_SIZE"] for pod in space.pods().values()], expected)
    space.report(ALL[:2], "Running")
    space.await_state("Running")
    assert space.restarts() == 0


def test_a_job_waits_for_what_an_earlier_one_of_its_name_left(space):
    space.submit(acjob(workers=1))
    space.await_pods(2)
    space.report(["master-0"], "Running")
    space.report(["worker-0"], "Failed", 1)
    space.await_state("Failed")
    space.api.delete(f"{space.jobs}/demo")
    uid = space.submit(acjob(backoffLimit=0))["metadata"]["uid"]
    space.await_state("Created", "SyncServiceFailed")
    # The garbage collector's part.
    space.api.delete(f"{space.core}/services/demo-master-0")
    assert "earlier job" in space.await_state("Created", "PodCreateFailed")["message"]
    assert len(space.pods()) == 2
    space.api.delete(f"{space.core}/pods")
    assert {environment(pod)["MINDX_TASK_ID"] for pod in space.await_pods(3).values()} == {uid}
    space.await_state("Created", "JobCreated")


def test_a_large_jobs_status_is_not_written_for_each_pod(space, job_cluster):
    audit = job_cluster.audit()
    space.submit(acjob(workers=119))
    space.report(space.await_pods(120), "Running")
    assert_becomes(lambda: space.job()["status"]["replicaStatuses"]["Worker"].get("active"), 119)
    asked = [(each.verb, each.resource) for each in audit.requests(USER_AGENT) if space.name in each.uri]
    assert asked.count(("create", "pods")) == 120
    assert asked.count(("update", "ascendjobs/status")) + asked.count(("patch", "ascendjobs")) < 60
