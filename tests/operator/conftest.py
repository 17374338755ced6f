import pytest

from tests.operator.jobs import Space
from tests.operator.rig import install_crd
from tests.testbed.cluster import Cluster


@pytest.fixture(scope="package")
def job_cluster(testbed):
    """An API server with our CRD and no Volcano. One operator at a time may use it."""
    with Cluster(nodes=0) as running:
        install_crd(running.api)
        yield running


@pytest.fixture
def space(job_cluster):
    made = Space(job_cluster.api)
    yield made
    made.close()
