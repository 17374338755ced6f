"""From an AscendJob to its objects, with no API server."""

import copy

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from npukube.cli.operator import operator_flags
from npukube.operator.jobs import manifests
from npukube.operator.jobs.manifests import Placement
from npukube.operator.jobs.podgroup import pod_group
from npukube.operator.jobs.spec import InvalidJobError
from npukube.operator.jobs.variables import Addresses
from tests.operator.jobs import CHIP, acjob, environment, read, role

ADDRESSES = Addresses("10.96.0.9", 2222, "10.96.0.5")
GANG, PLAIN = Placement("demo-uid"), Placement()
VISIBLE, FROM_ANNOTATION = "ASCEND_VISIBLE_DEVICES", f"metadata.annotations['{CHIP}']"
SERVERS = {
    "MINDX_SERVER_IP": "10.96.0.5",
    "MINDX_SERVER_DOMAIN": "clusterd-grpc-svc.mindx-dl.svc.cluster.local",
}


def pods(raw, placement=PLAIN):
    job = read(raw)
    return [manifests.pod(job, slot, 0, ADDRESSES, placement) for slot in job.slots()]


def environments(raw, placement=PLAIN):
    return [environment(pod) for pod in pods(raw, placement)]


def test_pytorch_variables():
    assert environments(acjob())[2] == SERVERS | {
        "MINDX_TASK_ID": "uid",
        "REPLICA_TYPE": "Worker",
        "HostNetwork": "false",
        "HCCL_LOGIC_SUPERPOD_ID": "0",
        "MASTER_ADDR": "10.96.0.9",
        "MASTER_PORT": "2222",
        "RANK": "2",
        "WORLD_SIZE": "24",
        "LOCAL_WORLD_SIZE": "8",
        "LOCAL_RANK": "0,1,2,3,4,5,6,7",
    }


def test_a_mindspore_scheduler_without_chips_takes_no_rank():
    found = environments(acjob(framework="mindspore", roles={"Scheduler": role(chips=0), "Worker": role(2)}))
    names = ("MS_ROLE", "MS_SCHED_HOST", "MS_NODE_RANK", "MS_WORKER_NUM", "MS_LOCAL_WORKER", "NPU_POD")
    assert [[each[name] for name in names] for each in found] == [
        ["MS_SCHED", "status.podIP", "0", "16", "8", "false"],
        ["MS_WORKER", "10.96.0.9", "0", "16", "8", "true"],
        ["MS_WORKER", "10.96.0.9", "1", "16", "8", "true"],
    ]


def test_tensorflow_variables():
    chief, worker = environments(acjob(framework="tensorflow", workers=1))
    assert chief["CM_CHIEF_IP"] == "status.podIP"
    assert {name: value for name, value in worker.items() if name.startswith("CM_")} == {
        "CM_CHIEF_IP": "10.96.0.9",
        "CM_CHIEF_PORT": "2222",
        "CM_CHIEF_DEVICE": "0",
        "CM_RANK": "1",
        "CM_WORKER_SIZE": "16",
        "CM_LOCAL_WORKER": "8",
        "CM_WORKER_IP": "status.podIP",
    }


def test_jobs_that_get_fewer_variables():
    mindie = acjob(labels={"jobID": "chat", "app": "mindie-ms-server"})
    assert environments(mindie, GANG)[0] == SERVERS | {
        "MINDX_TASK_ID": "chat",
        "APP_TYPE": "mindie-ms-server",
    }
    assert environments(acjob(framework="mindspore", roles={"Worker": role(chips=1)}), GANG) == [{}]
    assert "RANK" not in environments(acjob(roles={"Master": role(chips=0)}))[0]
    (cores,) = environments(
        acjob(roles={"Master": role(resources={"limits": {"huawei.com/npu-core": 4}})}), GANG
    )
    assert cores.keys() & {"RANK", "WORLD_SIZE", "LOCAL_RANK", VISIBLE} == {"RANK"}


def test_the_world_size_is_the_sum_over_pods_of_unequal_size():
    found = environments(acjob(roles={"Worker": role(2, chips=8), "Master": role(chips=2)}))
    sizes = [(each["WORLD_SIZE"], each["LOCAL_WORLD_SIZE"]) for each in found]
    assert sizes == [("18", "2"), ("18", "8"), ("18", "8")]


def test_super_pod_blocks():
    raw = acjob(workers=3)
    raw["metadata"]["annotations"] = {"sp-block": "16"}
    assert [each["HCCL_LOGIC_SUPERPOD_ID"] for each in environments(raw)] == ["0", "0", "1", "1"]
    raw["metadata"]["labels"]["super-pod-affinity"] = "soft"
    assert environments(raw, GANG)[3]["HCCL_LOGIC_SUPERPOD_ID"] == "metadata.annotations['super-pod-rank']"
    assert environments(raw, PLAIN)[3]["HCCL_LOGIC_SUPERPOD_ID"] == "1"


def test_blocks_are_read_from_a_template_as_the_scheduler_reads_them():
    raw = acjob(workers=3)
    template = raw["spec"]["replicaSpecs"]["Worker"]["template"]
    template["metadata"] = {"annotations": {"sp-block": "16"}, "labels": {"super-pod-affinity": "Soft"}}
    assert [each["HCCL_LOGIC_SUPERPOD_ID"] for each in environments(raw, PLAIN)] == ["0", "0", "1", "1"]
    assert environments(raw, GANG)[3]["HCCL_LOGIC_SUPERPOD_ID"] == "metadata.annotations['super-pod-rank']"


def test_cpu_and_memory_requests_do_not_suppress_the_visible_devices():
    resources = {"limits": {CHIP: 8}, "requests": {CHIP: 8, "cpu": "500m", "memory": "1Gi"}}
    assert (
        environments(acjob(roles={"Master": role(resources=resources)}), GANG)[0][VISIBLE] == FROM_ANNOTATION
    )


@pytest.mark.parametrize("placement", [PLAIN, Placement("", "npukube")])
def test_without_volcano_nothing_overrides_the_device_plugins_answer(placement):
    by_hand = [{"name": VISIBLE, "valueFrom": {"fieldRef": {"fieldPath": FROM_ANNOTATION}}}]
    raw = acjob(roles={"Master": role(env=by_hand), "Worker": role()})
    assert [VISIBLE in each for each in environments(raw, placement)] == [False, False]
    assert [each[VISIBLE] for each in environments(raw, GANG)] == [FROM_ANNOTATION] * 2


def test_a_container_that_shares_the_pods_chips_is_not_told_all_of_them():
    master = role(chips=4)
    master["template"]["spec"]["containers"].append({"name": "other", "resources": {"limits": {CHIP: 4}}})
    assert VISIBLE not in environments(acjob(roles={"Master": master}), GANG)[0]


@pytest.mark.parametrize(
    ("of_job", "of_template", "placement", "expected"),
    [
        ("", "", GANG, "volcano"),
        ("other", "", GANG, "other"),
        ("volcano", "other", GANG, "other"),
        ("volcano", "", PLAIN, "default-scheduler"),
        ("", "volcano", PLAIN, "default-scheduler"),
        ("volcano", "volcano", Placement("", "npukube"), "npukube"),
        ("", "", Placement("", "npukube"), "npukube"),
        ("", "other", Placement("", "npukube"), "other"),
    ],
)
def test_the_scheduler(of_job, of_template, placement, expected):
    raw = acjob()
    raw["spec"]["schedulerName"] = of_job
    raw["spec"]["replicaSpecs"]["Worker"]["template"]["spec"]["schedulerName"] = of_template
    assert {pod["spec"]["schedulerName"] for pod in pods(raw, placement)} == {expected}


def test_a_pod_group_asks_for_its_members_resources():
    resources = {"limits": {CHIP: 8, "cpu": 4}, "requests": {"cpu": 0.25, "memory": "1Gi"}}
    roles = {"Master": role(resources=resources), "Worker": role(5, resources=resources)}
    assert pod_group(read(acjob(roles=roles, schedulingPolicy={"minAvailable": 3, "queue": "q"})))[
        "spec"
    ] == {
        "minMember": 3,
        "minTaskMember": {"master": 1, "worker": 5},
        "minResources": {CHIP: "24", "cpu": "750m", "memory": str(3 * 2**30)},
        "queue": "q",
    }


@pytest.mark.parametrize(
    ("raw", "field"),
    [
        (acjob(labels={"framework": "jax"}), "metadata.labels.framework"),
        (acjob(labels={"fault-retry-times": "many"}), "metadata.labels.fault-retry-times"),
        (acjob(roles={"Chief": role()}), "spec.replicaSpecs.Chief"),
        (acjob(roles={"Worker": role()}), "spec.replicaSpecs.Master"),
        (acjob(framework="mindspore", roles={"Worker": role(2, chips=1)}), "spec.replicaSpecs.Scheduler"),
        (acjob(roles={"Master": role(2)}), "spec.replicaSpecs.Master.replicas"),
        (acjob(workers=20_001), "spec.replicaSpecs.Worker.replicas"),
        (acjob(restart="Sometimes"), "spec.replicaSpecs.Master.restartPolicy"),
        (acjob(roles={"Master": role(name="main")}), "spec.replicaSpecs.Master.template.spec.containers"),
        (acjob(roles={"Master": role(chips="0.5")}), "spec.replicaSpecs.Master.template.spec.containers"),
        (acjob(roles={"Master": role(env=[{"name": "A", "value": 1}])}), "spec.replicaSpecs.Master.template"),
        (acjob(backoffLimit=-1), "spec.runPolicy.backoffLimit"),
    ],
)
def test_an_invalid_job_is_told_the_field(raw, field):
    with pytest.raises(InvalidJobError) as caught:
        read(raw)
    assert str(caught.value).startswith(f"{field}: ")


def places(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    return [path, *(place for key, child in children for place in places(child, (*path, key)))]


_RICH = role(
    ports=[{"name": "ascendjob-port", "containerPort": 1}],
    env=[{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
    resources={"limits": {CHIP: 1}, "requests": {"cpu": 1}},
)
_RICH["template"]["metadata"] = {"labels": {"a": "b"}, "finalizers": []}
_RICH["template"]["spec"]["initContainers"] = [{"name": "first", "resources": {}}]
RICH = acjob(roles={"Master": _RICH}, schedulingPolicy={"minAvailable": 1})


@given(st.sampled_from([None, 0, -1, 1.5, True, "", "x", [], [1], [None], {}, {"a": None}, {"a": []}]))
def test_nonsense_in_any_field_is_either_harmless_or_called_invalid(nonsense):
    for *parents, last in places(RICH["spec"], ("spec",))[1:]:
        holder = raw = copy.deepcopy(RICH)
        for key in parents:
            holder = holder[key]
        holder[last] = nonsense
        try:
            job = read(raw)
            objects = [pod_group(job), manifests.service(job, job.leader), *pods(raw, GANG)]
        except InvalidJobError:
            continue
        assert msgspec.json.encode(objects)


def test_the_vendors_command_line_is_understood(capsys):
    line = (
        "--kubeApiQps=800 --kubeApiBurst=800 --enableGangScheduling=false --logFile=/var/log/operator.log "
        "--logLevel=0 -maxAge=7 -maxBackups=30 -isCompress=false --enable-healthz=true"
    )
    options = operator_flags().parse_args(line.split())
    assert (options.gang_scheduling, options.healthz_address) == (False, ("", 11252))
    for flag, complaint in (("-isCompress", "does not support"), ("--scheduler-name=A b", "no valid")):
        with pytest.raises(SystemExit):
            operator_flags().parse_args([flag])
        assert complaint in capsys.readouterr().err
