"""Settings and fixtures for every test directory."""

import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from tests import parallel
from tests.testbed import tools
from tests.testbed.cluster import Cluster

pytest.register_assert_rewrite(
    "tests.cluster.npu_node", "tests.cluster.pods", "tests.cluster.probes", "tests.cluster.splitting"
)

# The same examples on every run, and no verdict that depends on how busy the machine is.
settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    max_examples=100,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("thorough", settings.get_profile("quick"), derandomize=False, max_examples=5000)
settings.load_profile("quick")


def pytest_configure():
    # The suite is short of CPU time, and not of memory. This reaches the clusters, Helm and kubectl.
    os.environ.setdefault("GOGC", "400")
    # `nohup` and a shell's `&` ignore these. Programs that tests stop with them would inherit that.
    for number, usual in ((signal.SIGHUP, signal.SIG_DFL), (signal.SIGINT, signal.default_int_handler)):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, usual)


@pytest.hookimpl(tryfirst=True)  # pytest-xdist reads the groups in this hook too.
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        parallel.distribute(items)


@pytest.fixture(scope="session")
def testbed():
    """Skips the test where no cluster can run. CI must not pass by skipping, so there it fails."""
    if obstacle := tools.obstacle():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"the test bed cannot run: {obstacle}")


@pytest.fixture(scope="session")
def cluster(testbed):
    """One real node and a whole control plane, shared by all tests: leave it as you found it."""
    with Cluster(nodes=1) as running:
        yield running


@pytest.fixture(scope="session")
def control_plane(testbed):
    """Only etcd and the API server, shared by all tests."""
    with Cluster(nodes=0) as running:
        yield running


@pytest.fixture(scope="session")
def simulated_cluster(testbed):
    """A whole control plane with no real node, shared by all tests."""
    with Cluster(nodes=0, controllers=True) as running:
        yield running


@pytest.fixture
def simulation(simulated_cluster):
    """Has no nodes yet. Those that the test adds are removed after it, with the pods on them."""
    # Imported late: it needs the plugin, and a fault there must not stop every other test.
    from tests.testbed.simulated import Simulation

    with Simulation(simulated_cluster) as running:
        yield running
        running.clear()
