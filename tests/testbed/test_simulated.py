"""The simulated nodes, which tests of the cluster's components rely on."""

import json

import pytest

from fakedev.node import FakeNode
from fakedev.profiles import PROFILES
from npukube.cli.driver import open_driver
from npukube.domain.policy import Level
from npukube.driver.inventory import read_spec
from npukube.wire.pod import CONFIGURATION, REAL_DEVICES
from tests.testbed.cluster import UNTHROTTLED, Cluster
from tests.testbed.simulated import Simulation
from tests.testbed.simulated_node import SimulatedNode
from tests.testbed.waiting import assert_becomes

PODS = "/api/v1/namespaces/default/pods"
CHIPS = "huawei.com/Ascend910"


@pytest.fixture(scope="module")
def simulated_cluster(testbed):
    scheduler = UNTHROTTLED | {"profiles": [{"schedulerName": "ours"}]}
    with Cluster(nodes=0, scheduler=scheduler, audit=False) as cluster:
        yield cluster


def create(simulation: Simulation, name, count, resource=CHIPS, chosen=None, policy="Never"):
    container = {"name": "main", "image": "none", "resources": {"limits": {resource: count}}}
    metadata = {"name": name, "annotations": {resource: chosen} if chosen else {}}
    spec = {"schedulerName": "ours", "restartPolicy": policy, "containers": [container]}
    simulation.cluster.api.create(PODS, {"metadata": metadata, "spec": spec})


def reaches(simulation, name, phase):
    assert_becomes(lambda: simulation.cluster.api.get(f"{PODS}/{name}")["status"]["phase"], phase)
    return simulation.cluster.api.get(f"{PODS}/{name}")


def chips_of(simulation, name):
    return reaches(simulation, name, "Running")["metadata"]["annotations"][REAL_DEVICES]


def report(simulation, node):
    path = f"/api/v1/namespaces/kube-system/configmaps/mindx-dl-deviceinfo-{node}"
    return json.loads(simulation.cluster.api.get(path)["data"]["DeviceInfoCfg"])


@pytest.mark.parametrize("profile", PROFILES)
def test_the_chips_are_those_that_the_plugin_reads_from_the_fake_driver(profile, tmp_path):
    FakeNode.create(tmp_path, profile, node_index=50)
    driver = open_driver({"NPUKUBE_FAKE": str(tmp_path)})
    driver.init()
    for chip in SimulatedNode(50, profile, {}, None).snapshot.chips.values():
        assert chip.spec == read_spec(driver, chip.ids.address)._replace(bus_id=None, affinity_cpus=None)


def test_pods_get_the_chosen_chips_or_the_lowest_free_and_never_a_taken_one(simulation):
    (node,) = simulation.add_nodes(1, slices={7: ["vir05_1c_16g"] * 2})
    create(simulation, "chosen", 2, chosen="Ascend910-0,Ascend910-2")
    assert chips_of(simulation, "chosen") == "Ascend910-0,Ascend910-2"
    create(simulation, "lowest", 2)
    assert chips_of(simulation, "lowest") == "Ascend910-1,Ascend910-3"
    create(simulation, "clash", 1, chosen="Ascend910-2")
    assert reaches(simulation, "clash", "Failed")["status"]["reason"] == "UnexpectedAdmissionError"
    create(simulation, "slice", 1, resource=f"{CHIPS}-5c.1cpu.16g")
    pod = reaches(simulation, "slice", "Running")
    configuration = json.loads(pod["metadata"]["annotations"][CONFIGURATION])
    assert (configuration["host_ip"], configuration["devices"][0]["device_id"]) == (
        pod["status"]["hostIP"],
        "7",
    )
    free = "Ascend910-4,Ascend910-5,Ascend910-6"
    assert_becomes(lambda: report(simulation, node)["DeviceInfo"]["DeviceList"][CHIPS], free)


def test_pods_are_held_end_restart_and_go(simulation):
    api = simulation.cluster.api
    simulation.add_nodes(1)
    with simulation.held("held-*"):
        create(simulation, "held-0", 4)
        assert_becomes(lambda: "nodeName" in api.get(f"{PODS}/held-0")["spec"], True)
        create(simulation, "other", 4, policy="OnFailure")
        reaches(simulation, "other", "Running")
        reaches(simulation, "held-0", "Pending")
    simulation.end_pod("held-0", 3)
    (container,) = reaches(simulation, "held-0", "Failed")["status"]["containerStatuses"]
    assert container["state"]["terminated"]["exitCode"] == 3
    simulation.end_pod("other", 1)
    assert reaches(simulation, "other", "Running")["status"]["containerStatuses"][0]["restartCount"] == 1
    create(simulation, "all", 8)
    api.delete(f"{PODS}/other")
    reaches(simulation, "all", "Running")
    assert_becomes(lambda: api.find(f"{PODS}/other"), None)


def test_a_fault_shows_in_the_report_and_in_what_is_allocatable(simulation):
    (node,) = simulation.add_nodes(1)
    for faults, unhealthy, left in ({3: {0x80E18402: Level.SeparateNPU}}, "Ascend910-3", "7"), ({}, "", "8"):
        simulation.set_faults(node, faults)
        assert report(simulation, node)["DeviceInfo"]["DeviceList"][f"{CHIPS}-Unhealthy"] == unhealthy
        assert simulation.cluster.api.get(f"/api/v1/nodes/{node}")["status"]["allocatable"][CHIPS] == left


def test_chips_have_distinct_addresses_and_a3_nodes_a_super_pod(simulation):
    names = simulation.add_nodes(49, "a3") + simulation.add_nodes(1, "a3", super_pod=9)
    assert [report(simulation, name)["SuperPodID"] for name in names[-3:]] == [0, 1, 9]
    nodes = simulation.cluster.api.items("/api/v1/nodes")
    chips = [json.loads(node["metadata"]["annotations"]["baseDeviceInfos"]) for node in nodes]
    assert len({chip["IP"] for each in chips for chip in each.values()}) == 50 * 16
