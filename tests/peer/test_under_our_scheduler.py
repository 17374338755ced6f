"""The vendor's plugin, on a node whose pods our scheduler places."""

import pytest
import yaml

from tests.cluster.npu_node import SCHEDULER_CHOOSES, VENDORS_RULES
from tests.cluster.pods import PODS, REAL, chip_numbers
from tests.scheduler.rig import RESOURCE, Stack
from tests.testbed import helm
from tests.testbed.cluster import Cluster
from tests.testbed.waiting import assert_becomes, wait_for


@pytest.fixture(scope="module")
def peer_cluster(vendor_binary, testbed):
    """Its kube-scheduler has the extender of the chart's second one."""
    rendered = yaml.safe_load_all(helm.render({"scheduler": helm.SECOND_SCHEDULER}))
    (second,) = (each for each in rendered if each and each["kind"] == "ConfigMap")
    extenders = yaml.safe_load(second["data"]["scheduler.yaml"])["extenders"]
    with Cluster(nodes=1, scheduler={"extenders": extenders}) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def peer_token(peer_cluster):
    return peer_cluster.service_account("device-plugin", VENDORS_RULES | {"nodes/proxy": ["get"]})


def test_each_pod_gets_the_chips_that_we_chose(npus, vendor):
    api = npus.api
    npus.fit("910a")
    vendor.start(SCHEDULER_CHOOSES)
    npus.assert_publishes("", npus.chips)
    assert_becomes(npus.capacity_and_allocatable, (8, 8))

    sizes = {"one": 1, "other": 1, "two": 2, "four": 4}
    with Stack(npus.cluster):
        for name, chips in sizes.items():
            container = {
                "name": "main",
                "image": "localhost/busybox:test",
                "command": ["sh", "-c", "echo /dev/davinci[0-9]*; exec sleep 3600"],
                "resources": {"limits": {RESOURCE: chips}},
            }
            spec = {"containers": [container], "terminationGracePeriodSeconds": 1}
            api.create(PODS, {"metadata": {"name": name}, "spec": spec})
        assert_becomes(lambda: {pod["status"]["phase"] for pod in api.items(PODS)}, {"Running"})

    chosen = {
        name: chip_numbers(api.get(f"{PODS}/{name}")["metadata"]["annotations"][RESOURCE]) for name in sizes
    }
    assert sorted(chip for chips in chosen.values() for chip in chips) == npus.chips
    assert chosen["four"] in ([0, 1, 2, 3], [4, 5, 6, 7])
    for name, chips in chosen.items():
        path = f"{PODS}/{name}"
        devices = wait_for(lambda path=path: api.get(f"{path}/log"), "its listing")
        assert devices.split() == [f"/dev/davinci{chip}" for chip in chips]
        real = wait_for(lambda path=path: api.get(path)["metadata"]["annotations"].get(REAL), REAL)
        assert chip_numbers(real) == chips
