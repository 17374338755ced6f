from typing import NamedTuple

import pytest

from tests.chart.jobs import Jobs
from tests.chart.release import DAEMONS, NODE_DAEMONS, Release
from tests.testbed import helm, image
from tests.testbed.audit import Request
from tests.testbed.cluster import Cluster

EXTRA_MOUNT = "/opt/site-tools"
SHARED_DIRECTORY = "/user/mindx-dl/ranktable"
FAKE = {
    "fake": {"enabled": True},
    "devicePlugin": {
        "maxSurge": "100%",
        "extraMounts": [EXTRA_MOUNT],
        "faultCode": {"RestartNPUCodes": ["80E18402"]},
        "vnpuLayouts": {
            "split": [{"chips": 7, "templates": {"vir05_1c_16g": 2}}],
            "two-split": [{"chips": [6, 7], "templates": {"vir05_1c_16g": 2}}],
            "whole": [{"chips": "all", "templates": {}}],
        },
    },
    "noded": {
        "maxUnavailable": "100%",
        "faultConfig": {"FaultTypeCode": {"SeparateFaultCodes": ["2C000031"]}},
        "extraArgs": ["--poll-period=0.5", "--checks=bmc"],
    },
    "scheduler": helm.SECOND_SCHEDULER | {"kubeSchedulers": ["the-clusters-own"]},
    # The nodes share no storage.
    "operator": {"sharedDirectory": SHARED_DIRECTORY, "nodeSelector": {"kubernetes.io/hostname": "node1"}},
}
_PATHS_OF_A_DRIVER = ("usr/local/Ascend", "usr/local/dcmi", "dev/davinci*", "etc/vnpu.cfg", "etc/ascend*")


class BareInstall(NamedTuple):
    """What there was to see after a default install on untouched nodes, before any had fake NPUs."""

    labels_before: list[dict]
    nodes: list[dict]
    pods: list[dict]
    logs: list[str]
    requests: list[Request]
    driver_paths: list[str]


@pytest.fixture(scope="package")
def installed(testbed):
    with Cluster(nodes=2, services=True) as cluster:
        image.build_and_load(cluster)
        release, nodes = Release(cluster), cluster.nodes
        labels = [release.node_object(node)["metadata"]["labels"] for node in nodes]
        release.deploy({"devicePlugin": {"maxSurge": "100%"}})
        bare = BareInstall(
            labels,
            [release.node_object(node) for node in nodes],
            [pod for daemon in DAEMONS for pod in release.pods(daemon)],
            [release.log(daemon, node) for daemon in NODE_DAEMONS for node in nodes],
            release.requests(NODE_DAEMONS),
            [
                str(path)
                for node in nodes
                for each in _PATHS_OF_A_DRIVER
                for path in node.path("/").glob(each)
            ],
        )
        yield release, bare


@pytest.fixture
def bare(installed) -> BareInstall:
    return installed[1]


@pytest.fixture
def release(installed):
    """With whichever values the last test left."""
    yield installed[0]
    installed[0].end_jobs()


@pytest.fixture
def fake(release) -> Release:
    release.deploy(FAKE)
    return release


@pytest.fixture
def jobs(fake):
    jobs = Jobs(fake)
    yield jobs
    jobs.clear()
    assert fake.refused() == []
