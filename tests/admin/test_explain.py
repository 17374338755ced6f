import time

import pytest

from npukube.admin.explain import pods
from npukube.admin.explain.targets import Query, parse
from npukube.domain.policy import Level
from npukube.wire.pod import GATE, POD_GROUP
from npukube.workloads.jobs import Kind
from tests.admin.scene import ECC_ERROR, LINK_DOWN
from tests.operator.rig import CRDS, install_crd, lax_crd
from tests.tables.jobs import RESOURCE, replicated, vcjob
from tests.testbed.waiting import wait_for


def causes(answer):
    return {each["reason"]: each for each in answer["causes"]}


def is_marked(pod):
    return pod["status"].get("conditions")


def submit(scene, job, kind=Kind.DEPLOYMENT):
    return scene.create(f"/apis/{kind.api_version}/namespaces/{scene.namespace}/{kind.plural}", job)


def await_pods(scene, count, test=bool):
    wait_for(lambda: sum(bool(test(pod)) for pod in scene.api.items(scene.pods)) == count, f"{count} pods")


@pytest.fixture
def volcano_kinds(scene):
    crds = (
        lax_crd("scheduling.volcano.sh", "v1beta1", "PodGroup"),
        lax_crd("batch.volcano.sh", "v1alpha1", "Job"),
    )
    for crd in crds:
        if not scene.api.find(f"{CRDS}/{crd['metadata']['name']}"):
            scene.create(CRDS, crd)
        install_crd(scene.api, crd)


def test_a_pod_that_wants_a_whole_node_leads_to_each_chip_that_is_not_free(simulation, scene, commands):
    (node,) = simulation.add_nodes(1)
    scene.run("small", node, 0)
    levels = {1: {ECC_ERROR: Level.SeparateNPU}, 2: {LINK_DOWN: Level.PreSeparateNPU}}
    simulation.set_faults(node, levels | {3: {ECC_ERROR: Level.ManuallySeparateNPU}})
    scene.rewrite_report(node, {f"{RESOURCE}-Recovering": "Ascend910-4,Ascend910-5"})
    scene.cordon(node, 4, "for the lab")
    scene.pod("large", 8)
    scene.until("large", is_marked)

    found = causes(commands.json("explain", "pod/large"))
    assert "fewer than 8 huawei.com/Ascend910 that are free" in found["NPUsUnavailable"]["message"]
    assert f"Insufficient {RESOURCE}" in found["SchedulerSays"]["message"]

    program, *step = found["NPUsUnavailable"]["next"].split()
    assert (program, step[:2]) == ("npukube", ["explain", f"node/{node}"])
    assert [(each["subject"], each["reason"]) for each in commands.json(*step)["causes"]] == [
        ("chip 0", "InUse"),
        ("chip 1", "Fault"),
        ("chip 2", "NetworkFault"),
        ("chip 3", "Isolated"),
        ("chip 3", "Fault"),
        ("chip 4", "Cordoned"),
        ("chip 5", "Held"),
        ("chip 6-7", "Free"),
    ]
    text = commands.text("explain", "chip", node, 4)
    assert (
        f"is not offered.\n  - cordoned: for the lab\n    next: npukube uncordon {node} 4 --kubeconfig="
        in text
    )
    assert commands.text("explain", "chip", node, 7) == f"chip/{node}/7 is free.\n"


def test_gates_and_a_missing_scheduler_are_told_apart(simulation, scene, commands, monkeypatch):
    simulation.add_nodes(1)
    scene.pod("ours", 1, schedulingGates=[{"name": GATE}])
    scene.pod("queued", 1, schedulingGates=[{"name": "example.com/quota"}])
    scene.pod("lost", 1, schedulerName="vulcano")
    assert "its gang fits" in causes(commands.json("explain", "ours"))["GangGated"]["message"]
    assert "example.com/quota" in causes(commands.json("explain", "po", "queued"))["Gated"]["message"]
    for patience, reason in ((3600, "New"), (0, "NoScheduler")):
        monkeypatch.setattr(pods, "PATIENCE", patience)
        (cause,) = commands.json("explain", "lost")["causes"]
        assert (cause["reason"], "vulcano" in cause["message"]) == (reason, True)


def test_a_bound_pod_shows_the_kubelets_rejection_and_its_chips_faults(simulation, scene, commands):
    (node,) = simulation.add_nodes(1)
    scene.run("first", node, 0)
    scene.run("second", node, 0, phase="Failed")
    assert (
        "UnexpectedAdmissionError" in causes(commands.json("explain", "second"))["KubeletRejected"]["message"]
    )
    assert commands.text("explain", "first") == f"pod/first is Running on {node} with Ascend910-0.\n"
    simulation.set_faults(node, {0: {ECC_ERROR: Level.SeparateNPU}})
    assert "80E18402" in causes(commands.json("explain", "first"))["ChipFault"]["message"]
    with simulation.held("slow"):
        scene.run("slow", node, 1, phase="Pending")
        assert list(causes(commands.json("explain", "slow"))) == ["NotAdmitted"]


@pytest.mark.usefixtures("volcano_kinds")
def test_a_job_whose_pod_group_is_not_admitted_has_no_pods(simulation, scene, commands):
    simulation.add_nodes(1)
    job = submit(scene, vcjob("train", {"w": (2, 16)}), Kind.VCJOB)
    owner = {"apiVersion": job["apiVersion"], "kind": "Job", "name": "train", "uid": job["metadata"]["uid"]}
    condition = {"type": "Unschedulable", "status": "True", "message": "queue resource quota insufficient"}
    group = {
        "apiVersion": "scheduling.volcano.sh/v1beta1",
        "kind": "PodGroup",
        "metadata": {"name": "group", "ownerReferences": [owner]},
        "spec": {"queue": "night"},
        "status": {"phase": "Pending", "conditions": [condition]},
    }
    scene.create(f"/apis/{group['apiVersion']}/namespaces/{scene.namespace}/podgroups", group)
    found = causes(commands.json("explain", "vcjob/train"))
    assert list(found) == ["PodsMissing", "PodGroupNotAdmitted", "NPUsUnavailable", "RankTableWaiting"]
    assert "to queue night: queue resource quota insufficient" in found["PodGroupNotAdmitted"]["message"]
    assert "1 node has only 8" in found["NPUsUnavailable"]["message"]

    scene.pod("member", 1, annotations={POD_GROUP: "group"}, schedulerName="volcano")
    assert list(causes(commands.json("explain", "member"))) == ["PodGroupNotAdmitted"]


def test_a_rank_table_names_what_it_waits_for(simulation, scene, commands):
    simulation.add_nodes(1)
    submit(scene, replicated("serve", 2, 8))
    await_pods(scene, 1, lambda pod: pod["status"]["phase"] == "Running")
    await_pods(scene, 2, is_marked)
    (waiting,) = (
        pod["metadata"]["name"] for pod in scene.api.items(scene.pods) if "nodeName" not in pod["spec"]
    )
    answer = commands.json("explain", "deploy/serve")
    assert answer["summary"] == "has 1 of 2 NPU pods running"
    assert causes(answer)["NPUsUnavailable"]["subject"] == f"pod {waiting}"
    assert causes(answer)["RankTableWaiting"]["message"] == f"pod {waiting} has not been scheduled"

    simulation.add_nodes(1)
    await_pods(scene, 2, lambda pod: pod["status"]["phase"] == "Running")
    assert list(causes(commands.json("explain", waiting))) == ["RankTableNotWritten"]

    maps = f"/api/v1/namespaces/{scene.namespace}/configmaps"
    metadata = {"name": "rings-config-serve", "annotations": {"npukube.io/awaiting": "chip 3 has no address"}}
    scene.create(maps, {"metadata": metadata, "data": {"hccl.json": '{"status":"initializing"}'}})
    assert "hccl.json: the operator says: chip 3 has no address" in commands.text("explain", "serve")
    scene.api.patch(f"{maps}/rings-config-serve", {"data": {"hccl.json": '{"status":"completed"}'}})
    answer = commands.json("explain", "serve")
    assert (answer["rank_table"], answer["causes"]) == ("completed", [])


def test_a_job_shows_why_its_pods_cannot_be_made_and_that_it_asks_for_no_table(simulation, scene, commands):
    simulation.add_nodes(1)
    submit(
        scene,
        replicated("db", 1, 1, Kind.STATEFUL_SET, labels={}, serviceAccountName="nobody"),
        Kind.STATEFUL_SET,
    )
    events = f"/api/v1/namespaces/{scene.namespace}/events?fieldSelector=reason=FailedCreate"
    wait_for(lambda: scene.api.items(events), "the controller's event")
    text = commands.text("explain", "sts/db")
    assert "only 0 of its 1 NPU pods exist" in text
    assert 'serviceaccount "nobody" not found' in text
    assert "It gets no hccl.json" in text


def test_a_chip_of_a_node_whose_plugin_has_died_is_not_offered(simulation, scene, commands):
    (node,) = simulation.add_nodes(1)
    simulation.set_faults(node, {1: {ECC_ERROR: Level.SeparateNPU}})
    scene.rewrite_report(node, update_time=int(time.time()) - 3 * 3600 - 5)
    assert list(causes(commands.json("explain", "chip", node, 1))) == ["StaleReport", "Fault"]
    assert "not offered.\n  - no agent: the device plugin last reported 3h ago" in commands.text(
        "explain", "chip", node, 0
    )


@pytest.mark.parametrize(
    ("typed", "query"),
    [
        ("deployments.apps/a", Query(("deployment",), "a")),
        ("sts a", Query(("statefulset",), "a")),
        ("AscendJobs/a", Query(("acjob",), "a")),
        ("job/a", Query(("acjob", "vcjob"), "a")),
        ("chip/a/3", Query(("node",), "a", 3)),
        ("chip a Ascend310P-12", Query(("node",), "a", 12)),
    ],
)
def test_kubectls_forms_of_a_name_are_understood(typed, query):
    assert parse(typed.split()) == query
