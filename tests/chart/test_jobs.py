"""From a submitted job to ranks that talk to each other, with every daemon in its own pod."""

from tests.chart.conftest import SHARED_DIRECTORY
from tests.chart.jobs import CORE, EXAMPLES, NAMESPACE, POLL, TABLE_DIRECTORY, example
from tests.chart.release import CLUSTER_DAEMONS, NODED
from tests.testbed.waiting import assert_becomes

LEADERS = {"hello-pytorch": "master", "hello-mindspore": "scheduler", "hello-tensorflow": "chief"}
KUBELET_SYNC_PERIOD = 60
ON_NODE1 = {"nodeSelector": {"kubernetes.io/hostname": "node1"}}


def entries(table: dict) -> list[tuple[int, int, str]]:
    return sorted(
        (int(device["rank_id"]), int(device["device_id"]), server["container_ip"])
        for server in table["server_list"]
        for device in server["device"]
    )


def test_in_the_examples_every_rank_hears_from_every_other_across_both_nodes(jobs):
    manifests = example(EXAMPLES)
    for manifest in manifests:
        if manifest["kind"] == "Deployment":
            manifest["spec"]["template"]["spec"]["schedulerName"] = "volcano"
    jobs.apply(manifests)
    greetings = {job: jobs.greetings(job, ranks=4) for job in (*LEADERS, "hello-deployment")}

    for of_job in greetings.values():
        assert [(each.rank, each.heard) for each in of_job] == [
            (rank, [other for other in range(4) if other != rank]) for rank in range(4)
        ]
        assert {each.node for each in of_job} == {"node1", "node2"}
    for job in greetings:
        jobs.assert_ran_on_the_chosen_chips(job, greetings[job])
    schedulers = {job: {pod["spec"]["schedulerName"] for pod in jobs.pods(job)} for job in greetings}
    assert schedulers == {job: {"npukube"} for job in LEADERS} | {"hello-deployment": {"volcano"}}
    for job, leader in LEADERS.items():
        address = jobs.api.get(f"{CORE}/services/{job}-{leader}-0")["spec"]["clusterIP"]
        assert {each.through for each in greetings[job] if "-worker-" in each.pod} == {f"{address}:2222"}
        assert_becomes(lambda job=job: jobs.state(job), "Succeeded")
    assert {each.through for each in greetings["hello-deployment"]} == {"hccl.json"}
    # So that a chip's id cannot be mistaken for its place in the pod.
    assert any(each.chip > 1 for of_job in greetings.values() for each in of_job)


def test_two_equal_pods_whose_chips_the_kubelet_chooses_agree_in_annotation_devices_and_table(jobs):
    jobs.kubectl("create", "configmap", "program", "--from-file", EXAMPLES / "program/hello_ranks.py")
    command = ["sh", f"{TABLE_DIRECTORY}/wait-for-table", "python3", "/example/hello_ranks.py", "--stay"]
    volumes = [{"name": "program", "configMap": {"name": "program"}}]
    mounts = [{"name": "program", "mountPath": "/example"}]
    jobs.deploy("twins", 2, 3, command, mounts, volumes=volumes, nodeName="node1")
    greetings, table, pods = jobs.greetings("twins", ranks=6), jobs.table("twins"), jobs.pods("twins")

    assert len({each.chip for each in greetings}) == 6
    assert {server["server_id"] for server in table["server_list"]} == {
        pod["metadata"]["uid"] for pod in pods
    }
    for pod in pods:
        name, annotations = pod["metadata"]["name"], pod["metadata"]["annotations"]
        listed = [(rank, chip) for rank, chip, address in entries(table) if address == pod["status"]["podIP"]]
        assert [(each.rank, each.chip) for each in greetings if each.pod == name] == listed
        assert listed[0][0] == 3 * int(annotations["hccl/rankIndex"])
        chips = sorted(chip for _, chip in listed)
        assert sorted(annotations["huawei.com/AscendReal"].split(",")) == [f"Ascend910-{n}" for n in chips]
        devices = jobs.kubectl("exec", name, "--", "sh", "-c", "ls /dev/davinci[0-9]*")
        assert devices.split() == [f"/dev/davinci{n}" for n in chips]


def test_a_pod_that_mounts_the_config_map_itself_does_not_wait_for_the_kubelets_next_sync(jobs):
    seeded = {"metadata": {"name": "rings-config-own"}, "data": {"hccl.json": '{"status":"initializing"}'}}
    jobs.api.create(f"{CORE}/configmaps", seeded)
    volumes = [{"name": "table", "configMap": {"name": "rings-config-own"}}]
    mounts = [{"name": "table", "mountPath": TABLE_DIRECTORY}]
    jobs.deploy("own", 2, 1, ["sh", "-c", POLL], mounts, volumes=volumes, schedulerName="the-test-itself")
    first, second = jobs.wait_for(lambda: len(pods := jobs.pods("own")) == 2 and pods, "both pods")

    def let_go(pod) -> str:
        name = pod["metadata"]["name"]
        jobs.api.create(
            f"{CORE}/pods/{name}/binding", {"metadata": {"name": name}, "target": {"name": "node2"}}
        )
        return name

    # The first has settled before there is a table, so its kubelet has no reason of its own to look again.
    name = let_go(first)
    jobs.kubectl("wait", "--for=condition=Ready", "pod", name)
    assert "initializing" in jobs.kubectl("exec", name, "--", "cat", f"{TABLE_DIRECTORY}/hccl.json")
    let_go(second)
    jobs.wait_for(lambda: jobs.table("own")["status"] == "completed", "the table")
    assert jobs.tables_read_by("own", 2, timeout=KUBELET_SYNC_PERIOD / 2) == [jobs.table("own")] * 2


def test_the_shared_directory_needs_nothing_made_beforehand(fake, jobs):
    source = {"path": f"{SHARED_DIRECTORY}/{NAMESPACE}.shared", "type": "DirectoryOrCreate"}
    # One of them was left by the vendor's operator, which runs as this user.
    left = source | {"path": f"{SHARED_DIRECTORY}/{NAMESPACE}.left"}
    fake.nodes[0].run("install", "--directory", "--owner=9000", "--mode=744", left["path"])
    mounts = [{"name": "ranktable", "mountPath": TABLE_DIRECTORY}]
    for job, directory in (("shared", source), ("left", left)):
        volumes = [{"name": "ranktable", "hostPath": directory}]
        jobs.deploy(job, 1, 2, ["sh", "-c", POLL], mounts, volumes=volumes, **ON_NODE1)
    for job in ("shared", "left"):
        assert jobs.tables_read_by(job, 1) == [jobs.table(job)]


def test_each_cluster_daemon_leads_by_its_pods_name_and_clusterd_answers_at_its_service(fake):
    for daemon in CLUSTER_DAEMONS:
        lease = f"/apis/coordination.k8s.io/v1/namespaces/{daemon.namespace}/leases/{daemon.workload}"
        name = fake.pod_name(daemon, fake.nodes[0])
        assert_becomes(lambda lease=lease: fake.api.get(lease)["spec"]["holderIdentity"], name)
    address = fake.api.get("/api/v1/namespaces/mindx-dl/services/clusterd-grpc-svc")["spec"]["clusterIP"]
    script = f"import grpc; grpc.channel_ready_future(grpc.insecure_channel('{address}:8899')).result(30)"
    fake.exec(NODED, fake.nodes[1], "python", "-c", script)
