import pytest

from tests.scheduler.jobs import Tenant
from tests.scheduler.rig import Stack, extended_cluster
from tests.scheduler.world import World


@pytest.fixture(scope="package")
def simulated_cluster(testbed):
    with extended_cluster() as running:
        yield running


@pytest.fixture(scope="package")
def stack(simulated_cluster):
    with Stack(simulated_cluster, "--gang-timeout=4") as running:
        yield running


@pytest.fixture
def tenant(stack, simulation):
    tenant = Tenant(stack.api)
    yield tenant
    print(tenant.describe(), stack.logs(), sep="\n")
    tenant.clear()


@pytest.fixture
async def world():
    world = World()
    await world.start()
    yield world
    await world.stop()
