"""The project's image, built from the Dockerfile, and one of kube-scheduler, in every node's containerd."""

import hashlib
import io
import json
import platform
import tarfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

from tests.testbed.cluster import Cluster
from tests.testbed.tools import BASE_IMAGE, CHECKOUT, SCRIPTS, TOOLS, WHEELS

REPOSITORY, TAG = "localhost/npukube", "test"
IMAGE = f"{REPOSITORY}:{TAG}"
KUBE_SCHEDULER = "localhost/kube-scheduler:test"
_BUILD_DEADLINE = 900


def build_and_load(cluster: Cluster) -> None:
    archive, scheduler = cluster.directory / "npukube.tar", cluster.directory / "kube-scheduler.tar"
    _pack_kube_scheduler(scheduler)
    build = (SCRIPTS / "build-image.sh", CHECKOUT, BASE_IMAGE, WHEELS, IMAGE, archive)
    cluster.nodes[0].run(*build, timeout=_BUILD_DEADLINE)

    def load(node) -> None:
        for each in (archive, scheduler):
            node.run("ctr", "-n", "k8s.io", "images", "import", each)
        # The chart's default, which the plain manifests and the examples name.
        node.run("ctr", "-n", "k8s.io", "images", "tag", IMAGE, f"{REPOSITORY}:{version('npukube')}")

    with ThreadPoolExecutor() as pool:
        list(pool.map(load, cluster.nodes))
    archive.unlink()
    scheduler.unlink()


def _pack_kube_scheduler(archive: Path) -> None:
    """The program needs no library, only the loader."""
    files = {str(path)[1:]: path for path in Path("/").glob("lib*/ld-linux*")}
    files["kube-scheduler"] = TOOLS / "bin/kube-scheduler"
    layer = _tar({name: path.read_bytes() for name, path in files.items()})
    config = {
        "os": "linux",
        "architecture": "arm64" if platform.machine() == "aarch64" else "amd64",
        "config": {"Env": ["PATH=/"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [KUBE_SCHEDULER], "Layers": ["layer.tar"]}]
    texts = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    archive.write_bytes(_tar(texts | {"layer.tar": layer}))


def _tar(files: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()
