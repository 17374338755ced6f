"""The chart's scheduler on real kubelets. test_jobs.py runs the examples under it."""

import base64
import json

import pytest

from tests.chart import snippets
from tests.chart.jobs import CORE, NAMESPACE, POLL, npu_container
from tests.chart.release import RESOURCE, SLICE
from tests.testbed.waiting import assert_becomes

SLEEP = ["sleep", "3600"]


@pytest.fixture
def split(fake, jobs):
    """Two chips of node2, in two slices each."""
    node = fake.nodes[1]
    fake.choose_layout(node, "two-split")
    assert_becomes(lambda: fake.allocatable(node, SLICE), 4)
    yield node
    jobs.clear()
    fake.choose_layout(node, "whole")
    assert_becomes(lambda: fake.allocatable(node), 8)
    fake.choose_layout(node, None)


def test_single_pods_get_the_chosen_slice_and_a_table_and_several_are_refused_one(jobs, split):
    container = npu_container("ascend", ["sh", "-c", POLL], SLICE, 1)
    pod = {"containers": [container], "terminationGracePeriodSeconds": 1}
    master = {"replicas": 1, "template": {"metadata": {"labels": {"app": "acjob"}}, "spec": pod}}
    acjob = {
        "apiVersion": "mindxdl.gitee.com/v1",
        "kind": "AscendJob",
        "metadata": {"name": "acjob", "labels": {"framework": "pytorch"}},
        "spec": {"schedulerName": "volcano", "replicaSpecs": {"Master": master}},
    }
    jobs.api.create(f"/apis/mindxdl.gitee.com/v1/namespaces/{NAMESPACE}/ascendjobs", acjob)
    jobs.deploy("deployment", 1, 1, ["sh", "-c", POLL], resource=SLICE)

    slices = set()
    for job in ("acjob", "deployment"):
        (table,), (pod,) = jobs.tables_read_by(job, 1), jobs.pods(job)
        vnpu, chip = pod["metadata"]["annotations"][SLICE].split("-")[-2:]
        listing = "stat -c '%n %t:%T' /dev/davinci[0-9]*"
        numbers = split.run("stat", "-c", "%t:%T", f"/dev/vdavinci{vnpu}").stdout
        assert jobs.kubectl("exec", pod["metadata"]["name"], "--", "sh", "-c", listing) == (
            f"/dev/davinci{vnpu} {numbers}"
        )
        assert table == jobs.table(job)
        assert [each["device_id"] for server in table["server_list"] for each in server["device"]] == [chip]
        slices.add((chip, vnpu))
    assert (len(slices), len({chip for chip, _ in slices})) == (2, 1)

    jobs.deploy("several", 2, 1, SLEEP, resource=SLICE)
    refusals = f"{CORE}/events?fieldSelector=reason=RankTableRefused,involvedObject.name=several"
    assert "has no address of its own" in jobs.wait_for(lambda: jobs.api.items(refusals), "it")[0]["message"]


def test_a_clusters_own_kube_scheduler_works_with_the_documented_configuration(fake, jobs):
    directory = fake.nodes[0].scratch()
    for name, content in fake.api.get("/api/v1/namespaces/mindx-dl/secrets/npukube-scheduler")[
        "data"
    ].items():
        (directory / name).write_bytes(base64.b64decode(content))
    address = fake.api.get("/api/v1/namespaces/mindx-dl/services/npukube-extender")["spec"]["clusterIP"]
    text = json.dumps(snippets.for_kube_scheduler() | {"profiles": [{"schedulerName": "the-clusters-own"}]})
    for theirs, ours in {
        "CLUSTER_IP": address,
        "/etc/kubernetes/npukube": directory,
        "/etc/kubernetes/scheduler.conf": fake.cluster.directory / "kubeconfig.internal",
    }.items():
        text = text.replace(theirs, str(ours))
    (directory / "scheduler.json").write_text(text)

    flags = f"--config={directory}/scheduler.json", "--secure-port=0", "--leader-elect=false"
    with fake.cluster.host.spawn("kube-scheduler", *flags):
        jobs.deploy("gang", 2, 8, ["sh", "-c", POLL], schedulerName="the-clusters-own")
        assert jobs.tables_read_by("gang", 2) == [jobs.table("gang")] * 2
    assert [pod["metadata"]["annotations"][RESOURCE].count(",") for pod in jobs.pods("gang")] == [7, 7]
