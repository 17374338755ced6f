import pytest

from tests.operator.rig import CRDS, Operator, install_crd
from tests.tables.site import VCJOB_CRD, Site
from tests.testbed.waiting import assert_becomes


@pytest.fixture(scope="module")
def operator(simulated_cluster, tmp_path_factory):
    api, crd = simulated_cluster.api, f"{CRDS}/{VCJOB_CRD['metadata']['name']}"
    install_crd(api)
    install_crd(api, VCJOB_CRD)
    with Operator(simulated_cluster, tmp_path_factory.mktemp("operator")) as running:
        running.shared_directory.mkdir()
        yield running
    api.delete(crd)
    assert_becomes(lambda: api.find(crd), None)


@pytest.fixture
def site(simulation, operator):
    site = Site(simulation.cluster.api)
    yield site
    site.clear()
