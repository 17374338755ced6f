"""The doctor on a real API server that has the whole chart. Each test stages one failure."""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial

import pytest
import yaml

from npukube.admin.doctor.checks import CLUSTER_CHECKS
from npukube.admin.doctor.findings import SYMPTOMS, examine
from npukube.admin.doctor.gather_cluster import gather_cluster
from npukube.admin.doctor.rules import Permission, needed_by
from npukube.kube.client import Client
from npukube.kube.leases import lease_time
from npukube.wire import clusterinfo, deviceinfo, nodeinfo
from tests.operator.rig import CRDS, install_crd, make_namespace
from tests.testbed.cluster import Cluster
from tests.testbed.helm import render
from tests.testbed.simulated_node import SimulatedNode
from tests.testbed.tools import TOOLS
from tests.testbed.waiting import wait_for

RESOURCE = "huawei.com/Ascend910"
A, B = "sim-0000", "sim-0001"
NODE = f"/api/v1/nodes/{A}"
REPORT = f"/api/v1/namespaces/kube-system/configmaps/{deviceinfo.name_for(A)}"
PLUGIN = f"/api/v1/namespaces/kube-system/pods/device-plugin-{A}"
PODS = "/api/v1/namespaces/default/pods"
MAPS = "/api/v1/namespaces/mindx-dl/configmaps"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/mindx-dl/leases"
DEPLOYMENTS = "/apis/apps/v1/namespaces/mindx-dl/deployments"
SLICES = "/apis/discovery.k8s.io/v1/namespaces/mindx-dl/endpointslices"
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/{}webhookconfigurations/npukube"
SHARD, VOLCANO = "cluster-info-device-0", f"{MAPS}/volcano"
EXTENDER = {"name": "extender", "arguments": {"extender.urlPrefix": "http://npukube-extender:11263/volcano"}}
READY, NOT_READY = ({"conditions": [{"type": "Ready", "status": each}]} for each in ("True", "False"))
LONG_AGO = {"spec": {"renewTime": lease_time(0)}}


class ReviewingOnce(Client):
    """Access reviews are most of a run's requests, and only one test changes their answers."""

    reviews: dict

    async def request(self, method, path, body=None, query=None):
        if method != "POST":
            return await super().request(method, path, body, query)
        if str(body) not in self.reviews:
            self.reviews[str(body)] = await super().request(method, path, body, query)
        return self.reviews[str(body)]


class Site:
    """No daemon runs: the objects are those that they would write. Time stands a little in the future."""

    def __init__(self, cluster):
        self.cluster, self.api, self.now = cluster, cluster.api, time.time() + 200
        self.undo, self.reviews = ExitStack(), {}

    def examine(self, *nodes, kubeconfig=None):
        async def gather():
            environ = {"KUBECONFIG": str(kubeconfig or self.cluster.kubeconfig)}
            client = ReviewingOnce(environ, "doctor", partial(asyncio.sleep, 0))
            client.reviews = {} if kubeconfig else self.reviews
            try:
                return await gather_cluster(client, nodes, lambda: self.now)
            finally:
                await client.close()

        return examine(CLUSTER_CHECKS, asyncio.run(gather()))

    def command(self, *arguments):
        command = [sys.executable, "-m", "npukube", "doctor", "--kubeconfig", self.cluster.kubeconfig]
        return subprocess.run([*command, *arguments], capture_output=True, text=True)

    def add(self, path, body):
        made = self._create(path, body)
        self.undo.callback(self.api.delete, f"{path}/{made['metadata']['name']}?gracePeriodSeconds=0")

    def patch(self, path, body):
        before = self.api.get(path)
        del before["metadata"]["resourceVersion"]
        self.api.patch(path, body)
        self.undo.callback(self._restore, path, before)

    def remove(self, path):
        before = self.api.get(path)
        before["metadata"] = {key: before["metadata"].get(key) for key in ("name", "labels")}
        self.api.delete(f"{path}?gracePeriodSeconds=0")
        self.undo.callback(self._create, path.rpartition("/")[0], before)

    def _restore(self, path, before):
        before["metadata"]["resourceVersion"] = self.api.get(path)["metadata"]["resourceVersion"]
        self.api.request("PUT", path, before)

    def _create(self, path, body):
        made = self.api.create(path, body)
        if "status" in body:
            self.api.patch(f"{path}/{made['metadata']['name']}/status", {"status": body["status"]})
        return made


def pod(name, labels=None, npus=0, **spec):
    container = {"name": "a", "image": "none", "resources": {"limits": {RESOURCE: npus} if npus else {}}}
    return {"metadata": {"name": name, "labels": labels}, "spec": {"containers": [container], **spec}}


def agent(name, labels, node):
    return pod(f"{name}-{node}", labels, nodeName=node) | {"status": READY | {"phase": "Running"}}


def deployment(name, labels, **spec):
    template = pod(name, labels, **spec)
    body = {"selector": {"matchLabels": labels}, "template": template}
    return {"metadata": template["metadata"], "spec": body}


def volcano_data(*plugins):
    return {"data": {"volcano-scheduler.conf": yaml.safe_dump({"tiers": [{"plugins": list(plugins)}]})}}


def shard(reports):
    entries = (
        clusterinfo.member(deviceinfo.name_for(node), clusterinfo.DEVICES.read(node, data))
        for node, data in reports.items()
    )
    return {"data": {SHARD: clusterinfo.join(entries)}}


@pytest.fixture(scope="module")
def chart(testbed):
    return render({"scheduler": {"volcano": {"enabled": True}}})


@pytest.fixture(scope="module")
def healthy(chart):
    # Not the shared control plane, which the chart's webhooks and policies would disturb.
    with Cluster(nodes=0, audit=False) as cluster:
        site, api, reports = Site(cluster), cluster.api, {}
        kubectl = [TOOLS / "bin/kubectl", "--kubeconfig", cluster.kubeconfig, "create", "--validate=false"]
        subprocess.run([*kubectl, "-f-"], input=chart, text=True, check=True, stdout=subprocess.DEVNULL)
        install_crd(api)
        for namespace in ("default", "kube-system", "mindx-dl"):
            make_namespace(api, namespace)
        held = {"holderIdentity": "a", "leaseDurationSeconds": 15, "renewTime": lease_time(site.now)}
        for index in range(2):
            node = SimulatedNode(index, "910b", {}, None)
            site.add("/api/v1/nodes", node.node_object({"kubernetes.io/arch": "arm64"}))
            site.add(REPORT.rpartition("/")[0], report := node.device_info())
            reports[node.name] = report["data"]
            site.add(LEASES, {"metadata": {"name": nodeinfo.HEARTBEAT_PREFIX + node.name}, "spec": held})
            for name, namespace in (("device-plugin", "kube-system"), ("noded", "mindx-dl")):
                labels = {"app.kubernetes.io/name": "npukube", "app.kubernetes.io/component": name}
                site.add(f"/api/v1/namespaces/{namespace}/pods", agent(name, labels, node.name))
        site.add("/api/v1/nodes", {"metadata": {"name": "no-npus"}})
        for name in ("clusterd", "operator", "scheduler"):
            site.add(LEASES, {"metadata": {"name": f"npukube-{name}"}, "spec": held})
        site.add(MAPS, {"metadata": {"name": SHARD}} | shard(reports))
        site.add(MAPS, {"metadata": {"name": "volcano"}} | volcano_data({"name": "gang"}, EXTENDER))
        volumes = [{"name": "a", "configMap": {"name": "volcano"}}]
        site.add(DEPLOYMENTS, deployment("volcano", {"app": "volcano-scheduler"}, volumes=volumes))
        metadata = {"name": "extender", "labels": {"kubernetes.io/service-name": "npukube-extender"}}
        site.add(
            SLICES, {"metadata": metadata, "addressType": "IPv4", "endpoints": [{"addresses": ["10.0.0.9"]}]}
        )
        yield site


@pytest.fixture
def site(healthy):
    with ExitStack() as healthy.undo:
        yield healthy


def set_addresses(site, **addresses):
    infos = json.loads(site.api.get(NODE)["metadata"]["annotations"]["baseDeviceInfos"])
    infos["Ascend910-3"] |= addresses
    site.patch(NODE, {"metadata": {"annotations": {"baseDeviceInfos": json.dumps(infos)}}})


def duplicate_address(site):
    other = site.api.get(f"/api/v1/nodes/{B}")["metadata"]["annotations"]["baseDeviceInfos"]
    set_addresses(site, IP=json.loads(other)["Ascend910-5"]["IP"])


def age_report(site):
    report = deviceinfo.Report({RESOURCE: "Ascend910-0"}, 0, 0)
    site.patch(REPORT, {"data": {deviceinfo.REPORT_KEY: deviceinfo.encode(report, int(site.now) - 3600)}})


def unregister(site):
    site.patch(f"{NODE}/status", {"status": {"allocatable": {RESOURCE: "0"}}})


def silence(site):
    age_report(site)
    unregister(site)


def lose_agent(site):
    site.remove(PLUGIN)
    silence(site)


def crash_agent(site, **state):
    container = {"name": "a", "image": "none", "state": state or {"waiting": {"reason": "ImagePullBackOff"}}}
    site.patch(f"{PLUGIN}/status", {"status": NOT_READY | {"containerStatuses": [container]}})
    silence(site)


def lose_node(site):
    crash_agent(site)
    site.patch(f"{NODE}/status", {"status": NOT_READY})
    site.patch(f"{LEASES}/{nodeinfo.HEARTBEAT_PREFIX}{A}", LONG_AGO)


def unbind_plugin(site):
    def may_patch():
        asked = {"verb": "patch", "resource": "pods"}
        spec = {
            "user": "system:serviceaccount:kube-system:npukube-device-plugin",
            "resourceAttributes": asked,
        }
        review = site.api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
        return review["status"]["allowed"]

    site.undo.callback(setattr, site, "reviews", site.reviews)
    site.reviews = {}
    site.undo.callback(wait_for, may_patch, "the binding to count again")
    site.remove("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/npukube-device-plugin")
    wait_for(lambda: not may_patch(), "the binding to stop counting")
    site.patch(f"{PLUGIN}/status", {"status": NOT_READY})


def stop_scheduler(site):
    site.patch(f"{LEASES}/npukube-scheduler", LONG_AGO)
    site.remove(f"{SLICES}/extender")


def delete_scheduler(site):
    stop_scheduler(site)
    site.remove(f"{DEPLOYMENTS}/npukube-scheduler")


def leave_gated_pod(site):
    site.add(PODS, pod("gated", npus=1, schedulingGates=[{"name": "npukube.io/gang"}]))
    delete_scheduler(site)
    site.remove(WEBHOOKS.format("mutating"))
    site.remove(WEBHOOKS.format("validating"))


def bind(site, name, annotations):
    site.add(PODS, pod(name, npus=1, schedulerName="other"))
    binding = {"metadata": {"name": name, "annotations": annotations}, "target": {"name": A}}
    site.api.create(f"{PODS}/{name}/binding", binding)


def delete_crd(site):
    group = "/apis/mindxdl.gitee.com/v1"
    site.api.delete(path := f"{CRDS}/ascendjobs.mindxdl.gitee.com")
    wait_for(lambda: not (site.api.find(path) or site.api.find(group)), "the CRD to go")
    site.undo.callback(wait_for, lambda: site.api.find(group), "discovery to have the CRD again")
    site.undo.callback(install_crd, site.api)


def label(key, value):
    return lambda site: site.patch(NODE, {"metadata": {"labels": {key: value}}})


def patch(path, body):
    return lambda site: site.patch(path, body)


def add(path, body):
    return lambda site: site.add(path, body)


def remove(path):
    return lambda site: site.remove(path)


VENDORS_PLUGIN = agent("ascend-device-plugin-daemonset", {"name": "ascend-device-plugin-ds"}, A)
BAD_NODE_REPORT = {"metadata": {"name": nodeinfo.name_for(A)}, "data": {"NodeInfo": "{"}}
# Each failure, the one check that must find it, and words of the finding.
FAILURES = [
    (unbind_plugin, "permissions", "patch nodes/status"),
    (delete_crd, "crd", "without the AscendJob CRD"),
    (add(DEPLOYMENTS, deployment("clusterd", {"a": "b"})), "writers", "Our clusterd and the vendor's"),
    (add(DEPLOYMENTS, deployment("ascend-operator-manager", {"a": "b"})), "writers", "Our operator"),
    (patch(f"{LEASES}/npukube-clusterd", LONG_AGO), "leaders", "No clusterd"),
    (stop_scheduler, "leaders", "No scheduler"),
    (lose_node, "nodes", "not Ready"),
    (lose_agent, "agents", "has no device plugin"),
    (crash_agent, "agents", "ImagePullBackOff"),
    (partial(crash_agent, terminated={"exitCode": 2}), "agents", "exited with 2"),
    (add(PLUGIN.rpartition("/")[0], VENDORS_PLUGIN), "agents", "both run"),
    (age_report, "device-reports", "stale"),
    (remove(REPORT), "device-reports", "no device report"),
    (patch(REPORT, {"data": {deviceinfo.REPORT_KEY: "{}"}}), "device-reports", "corrupt"),
    (add(MAPS, BAD_NODE_REPORT), "node-reports", "corrupt"),
    (patch(f"{LEASES}/{nodeinfo.HEARTBEAT_PREFIX}{A}", LONG_AGO), "node-reports", "stopped renewing"),
    (unregister, "registration", "0 allocatable, and 8"),
    (patch(f"{NODE}/status", {"status": {"capacity": {RESOURCE: "7"}}}), "registration", "capacity 7"),
    (patch(f"{MAPS}/{SHARD}", shard({})), "cluster-info", "no entry"),
    (patch(f"{MAPS}/{SHARD}", {"data": {SHARD: "["}}), "cluster-info", "unreadable"),
    (partial(set_addresses, IP=""), "addresses", "chip 3"),
    (partial(set_addresses, IP="127.0.0.1"), "addresses", "chip 3 has 127.0.0.1"),
    (duplicate_address, "addresses", f"{A} chip 3, {B} chip 5"),
    (label("accelerator-type", "module-910b-16"), "labels", "has 8 Ascend910B chips"),
    (label("host-arch", "huawei-x86"), "labels", "is arm64"),
    (remove(f"{SLICES}/extender"), "webhooks", "no ready endpoint"),
    (remove(WEBHOOKS.format("validating")), "webhooks", "verify.npukube.io"),
    (delete_scheduler, "webhooks", "no scheduler answers"),
    (patch(VOLCANO, volcano_data({"name": "gang"})), "volcano", "lacks our extender"),
    (patch(VOLCANO, volcano_data({"name": "volcano-npu_v7"}, EXTENDER)), "volcano", "vendor's NPU plugin"),
    (add(PODS, pod("lost", npus=1, schedulerName="vulcano")), "waiting-pods", "schedulerName is vulcano"),
    (leave_gated_pod, "waiting-pods", "have the gate"),
    (partial(bind, name="bare", annotations={}), "bound-pods", "default/bare"),
]


def assert_clean(results):
    assert [each for each in results if each.status != "passed"] == []


def test_a_healthy_cluster_is_clean_whatever_its_pods_wait_for(site):
    bind(site, "placed", {RESOURCE: "Ascend910-0"})
    site.add(PODS, pod("preset", npus=1, nodeName=A))
    site.add(PODS, pod("queued", npus=1, schedulingGates=[{"name": "npukube.io/gang"}]))
    no_room = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}
    site.add(PODS, pod("large", npus=9) | {"status": no_room})
    label("accelerator-type", "module-910b-8")(site)
    assert_clean(site.examine())


@pytest.mark.parametrize(("stage", "check", "words"), FAILURES, ids=[" ".join(each[1:]) for each in FAILURES])
def test_a_failure_is_named_and_nothing_else(site, stage, check, words):
    stage(site)
    results = site.examine()
    found = [(each.check, finding) for each in results for finding in each.findings]
    assert [name for name, _ in found] == [check]
    assert words in str(found[0][1])
    assert {each.skipped for each in results} <= {"", SYMPTOMS}


def test_a_lease_that_a_removed_daemon_left_is_no_second_writer(site):
    site.remove(f"{DEPLOYMENTS}/npukube-operator")
    site.add(DEPLOYMENTS, deployment("ascend-operator-manager", {"a": "b"}))
    assert [each.check for each in site.examine() if each.findings] == ["writers"]
    site.patch(f"{LEASES}/npukube-operator", {"spec": {"holderIdentity": "npukube-operator-5b6f74f44-6fmt4"}})
    assert_clean(site.examine())


def test_other_nodes_and_those_in_maintenance_are_left_out(site):
    lose_agent(site)
    assert_clean(site.examine(B))
    site.patch(NODE, {"metadata": {"annotations": {"npukube.io/maintenance": "new driver"}}})
    assert_clean(site.examine())


def test_the_vendors_plugin_counts_as_an_agent(site):
    site.remove(PLUGIN)
    site.add(PLUGIN.rpartition("/")[0], VENDORS_PLUGIN)
    unregister(site)
    assert [each.check for each in site.examine() if each.findings] == ["registration"]


def test_checks_that_need_a_missing_permission_are_skipped_and_the_others_made(site):
    token = site.cluster.service_account("viewer", {"nodes": ["list"], "configmaps": ["list"]})
    duplicate_address(site)
    results = site.examine(kubeconfig=site.cluster.write_kubeconfig(token, site.cluster.server))
    made = {each.check: each.status for each in results if each.status != "skipped"}
    assert made == dict.fromkeys(("nodes", "device-reports", "registration", "labels"), "passed") | {
        "addresses": "failed"
    }
    assert all("forbidden" in each.skipped for each in results if each.check not in made)


def test_the_command_prints_json_and_ends_with_a_status(site):
    duplicate_address(site)
    ended = site.command("-o", "json")
    [failed] = [each for each in json.loads(ended.stdout)["checks"] if each["status"] == "failed"]
    assert (ended.returncode, failed["check"]) == (1, "addresses")
    assert "hccn_tool" in failed["findings"][0]["fix"]
    ended = site.command("sim-9")
    assert (ended.returncode, ended.stdout, ended.stderr) == (
        1,
        "",
        f'npukube doctor: node "sim-9" not found; did you mean {B} or {A}?\n',
    )


@pytest.mark.parametrize("component", ["device-plugin", "noded", "clusterd", "operator", "scheduler"])
def test_the_needed_permissions_are_the_charts(chart, component):
    names = f"npukube-{component}", f"npukube-{component}-election"
    roles = (
        each for each in yaml.load_all(chart, yaml.CSafeLoader) if each and each["kind"].endswith("Role")
    )
    granted = {
        Permission(role["metadata"].get("namespace", ""), group, *resource.partition("/")[::2], name, verb)
        for role in roles
        if role["metadata"]["name"] in names
        for rule in role["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [""])
        for verb in rule["verbs"]
    }
    if component == "device-plugin":
        granted = {each for each in granted if each.namespace or each.resource != "configmaps"}
    assert set(needed_by(component)) == granted
