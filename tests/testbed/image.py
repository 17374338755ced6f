"""The project's image, built from the Dockerfile on a node and loaded into every node's containerd."""

from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

from tests.testbed.cluster import Cluster
from tests.testbed.tools import BASE_IMAGE, CHECKOUT, SCRIPTS, WHEELS

REPOSITORY, TAG = "localhost/npukube", "test"
IMAGE = f"{REPOSITORY}:{TAG}"
_BUILD_DEADLINE = 900


def build_and_load(cluster: Cluster) -> None:
    archive = cluster.directory / "npukube.tar"
    build = (SCRIPTS / "build-image.sh", CHECKOUT, BASE_IMAGE, WHEELS, IMAGE, archive)
    cluster.nodes[0].run(*build, timeout=_BUILD_DEADLINE)

    def load(node) -> None:
        node.run("ctr", "-n", "k8s.io", "images", "import", archive)
        # The chart's default, which the plain manifests and the examples name.
        node.run("ctr", "-n", "k8s.io", "images", "tag", IMAGE, f"{REPOSITORY}:{version('npukube')}")

    with ThreadPoolExecutor() as pool:
        list(pool.map(load, cluster.nodes))
    archive.unlink()
