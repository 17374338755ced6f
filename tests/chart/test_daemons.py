"""The daemons' own work, from the image, under the chart's roles and admission policies."""

import json
import platform
import re

import yaml

from tests.chart.release import DAEMONS, NODED, PLUGIN, SLICE
from tests.cluster.pods import Container, Pod
from tests.testbed.helm import CHART
from tests.testbed.image import IMAGE
from tests.testbed.waiting import assert_becomes, wait_for


def condition(release, node, kind) -> str | None:
    conditions = release.node_object(node)["status"]["conditions"]
    return next((each["status"] for each in conditions if each["type"] == kind), None)


def events(release) -> set[tuple[str, str]]:
    found = release.api.items("/api/v1/namespaces/default/events")
    return {(event["reason"], event["involvedObject"]["name"]) for event in found}


def metrics_named_by_the_chart() -> set[str]:
    dashboard = json.loads((CHART / "files/dashboard.json").read_text())
    alerts = yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    queries += [rule["expr"] for group in alerts["groups"] for rule in group["rules"]]
    without_labels = re.sub(r"\{.*?\}|by \(.*?\)|\[.*?\]", "", " ".join(queries))
    return set(re.findall(r"\b[a-z_]\w*\b(?!\s*\()", without_labels)) - {"or"}


def test_each_node_is_labelled_and_has_addresses_of_its_own(fake):
    def described():
        return [fake.node_object(node)["metadata"] for node in fake.nodes]

    assert_becomes(
        lambda: [each["labels"].get("accelerator") for each in described()], ["huawei-Ascend910"] * 2
    )
    chips = [json.loads(each["annotations"]["baseDeviceInfos"]) for each in described()]
    addresses = {chip["IP"] for of_node in chips for chip in of_node.values()}
    assert len(addresses) == 16


def test_labels_that_jobs_select_on_are_derived_and_a_wrong_one_is_kept_and_reported(fake):
    node = fake.nodes[1]

    def label(**values):
        fake.api.patch(f"/api/v1/nodes/{node.name}", {"metadata": {"labels": dict.fromkeys(keys) | values}})

    def labels():
        return [fake.node_object(node)["metadata"]["labels"].get(key) for key in keys]

    def said():
        path = "/api/v1/namespaces/default/events?fieldSelector=reason=LabelContradictsHardware"
        return [event["message"] for event in fake.api.items(path)]

    keys = ("accelerator-type", "host-arch")
    arch = "huawei-arm" if platform.machine() == "aarch64" else "huawei-x86"
    assert_becomes(labels, ["module-910b-8", arch])
    label(**{"accelerator-type": "module-a3-16"})
    assert_becomes(labels, ["module-a3-16", arch])
    wait_for(said, "the event")
    label()
    assert_becomes(labels, ["module-910b-8", arch])
    (message,) = said()
    assert "accelerator-type=module-a3-16, but the hardware is module-910b-8" in message


def test_faults_are_reported_everywhere_and_reach_the_metrics_that_the_chart_names(fake):
    node = fake.nodes[0]
    info = f"/api/v1/namespaces/kube-system/configmaps/mindx-dl-deviceinfo-{node.name}"
    report = f"/api/v1/namespaces/mindx-dl/configmaps/mindx-dl-nodeinfo-{node.name}"
    pod = fake.job(node, 1)
    (chip,) = pod.chips
    pod.annotations_once_served()
    fake.fakedev(node, "fault", chip, "0x80E18402")
    fake.fakedev(node, "alarm", "0x2C000031")

    # Both levels come from the chart's values.
    wait_for(lambda: "RestartNPU" in str(fake.api.get(info)["data"]), "the chip's fault")
    written = wait_for(lambda: fake.api.find(report), "the node's fault")
    assert "UnHealthy" in written["data"]["NodeInfo"]
    assert [owner["name"] for owner in written["metadata"]["ownerReferences"]] == [NODED.workload]
    assert_becomes(lambda: [condition(fake, node, kind) for kind in ("NPUFault", "NodeFault")], ["True"] * 2)
    wanted = {("ChipFault", node.name), ("ChipFault", pod.name), ("NodeFault", node.name)}
    assert_becomes(lambda: wanted - events(fake), set())
    lease = f"/apis/coordination.k8s.io/v1/namespaces/mindx-dl/leases/npukube-noded-{node.name}"
    wait_for(lambda: fake.api.find(lease), "the heartbeat")
    wait_for(
        lambda: "product-serial-number" in fake.node_object(node)["metadata"]["annotations"], "the serial"
    )

    gathered = "/api/v1/namespaces/mindx-dl/configmaps/cluster-info-"
    wait_for(
        lambda: "RestartNPU" in str(fake.api.find(f"{gathered}device-0")), "the chip's fault in ClusterD"
    )
    wait_for(lambda: "2C000031" in str(fake.api.find(f"{gathered}node-cm")), "the node's fault in ClusterD")

    scraped = "".join(fake.http_get(daemon, node, "/metrics") for daemon in DAEMONS)
    named = metrics_named_by_the_chart()
    assert {"npukube_node_fault", "npukube_allocations_total"} <= named
    assert named - set(re.findall(r"^\w+", scraped, re.MULTILINE)) == set()

    fake.fakedev(node, "fault", chip, "0x80E18402", "--clear")
    fake.fakedev(node, "alarm", "0x2C000031", "--clear")
    assert_becomes(lambda: fake.api.find(report), None)
    assert_becomes(lambda: condition(fake, node, "NPUFault"), "False")
    assert fake.refused() == []


def test_a_layout_from_the_values_makes_slices_and_their_device_nodes(fake):
    node = fake.nodes[1]

    def state():
        return fake.node_object(node)["metadata"]["labels"].get("npukube.io/vnpu-layout-state")

    fake.choose_layout(node, "split")
    assert_becomes(lambda: (state(), fake.allocatable(node, SLICE)), ("Applied", 2))
    assert len(list(node.path("/dev").glob("vdavinci*"))) == 2
    fake.choose_layout(node, "whole")
    assert_becomes(lambda: fake.allocatable(node), 8)
    fake.choose_layout(node, None)
    assert_becomes(state, None)
    assert fake.refused() == []


def test_a_pod_gets_its_jobs_rank_table(fake):
    table = {"metadata": {"name": "rings-config-bert"}, "data": {"hccl.json": '{"status":"completed"}'}}
    fake.api.create("/api/v1/namespaces/default/configmaps", table)
    script = "until cat /user/serverid/devindex/config/hccl.json; do sleep 0.1; done 2>/dev/null; echo"
    pod = fake.job(fake.nodes[0], 1, script, labels={"volcano.sh/job-name": "bert"})
    assert table["data"]["hccl.json"] in pod.report().lines


def test_the_image_has_the_vendors_commands_bytecode_and_no_rich(fake):
    node = fake.nodes[0]
    assert "910B3" in fake.exec(PLUGIN, node, "npu-smi", "info")
    for command in ("device-plugin", "/usr/local/bin/noded", "/usr/local/bin/clusterd"):
        usage = fake.exec(PLUGIN, node, "/bin/bash", "-c", "--", f"{command} -logLevel=0 -h")
        assert usage.startswith(f"usage: npukube {command.rpartition('/')[2]} ")
    script = """if True:
        import importlib.util, os, sys, npukube.cli.deviceplugin, npukube.cli.noded
        specs = [getattr(module, "__spec__", None) for module in list(sys.modules.values())]
        missing = [spec.name for spec in specs if spec and spec.cached and not os.path.exists(spec.cached)]
        print(missing, importlib.util.find_spec("rich"))"""
    assert fake.exec(PLUGIN, node, "python", "-c", script) == "[] None\n"


def test_the_plugin_sees_driver_files_and_device_nodes_that_come_after_it(fake):
    node = fake.nodes[1]
    node.run("sh", "-c", "echo late >/etc/ascend_install.info && mknod /dev/late-node c 60 99")
    try:
        script = "cat /etc/ascend_install.info; ls /dev/late-node /host/dev/late-node"
        seen = fake.exec(PLUGIN, node, "sh", "-c", script)
    finally:
        node.run("rm", "/etc/ascend_install.info", "/dev/late-node")
    assert seen.split() == ["late", "/dev/late-node", "/host/dev/late-node"]


def test_the_vendors_mounts_land_on_the_images_links(release):
    node = release.nodes[0]
    driver = node.scratch()
    (driver / "version.info").write_text("from the host\n")
    sources = {"/usr/local/Ascend/driver": driver, "/etc/vnpu.cfg": driver / "version.info"}
    volumes = [{"name": f"v{n}", "hostPath": {"path": str(path)}} for n, path in enumerate(sources.values())]
    fields = {
        "image": IMAGE,
        "securityContext": {"readOnlyRootFilesystem": True},
        "volumeMounts": [{"name": f"v{n}", "mountPath": path} for n, path in enumerate(sources)],
    }
    reader = Container(0, script="cat /usr/local/Ascend/driver/version.info /etc/vnpu.cfg", fields=fields)
    pod = Pod(release.api, node, "Ascend910", [reader], volumes=volumes).bind()
    release.jobs.append(pod)
    assert pod.report().lines.count("from the host") == 2
