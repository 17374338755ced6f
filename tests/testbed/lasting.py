"""`make cluster-up` and `make cluster-down`: a cluster with the chart installed, one for each checkout."""

import hashlib
import subprocess
import sys

from tests.testbed import helm, image, tools
from tests.testbed.cluster import Cluster
from tests.testbed.waiting import wait_for

DIRECTORY = tools.TOOLS / f"cluster-{hashlib.sha256(bytes(tools.CHECKOUT)).hexdigest()[:8]}"


def up() -> None:
    if obstacle := tools.obstacle():
        sys.exit(f"The test bed cannot run: {obstacle}")
    down()
    print("Starting two nodes", flush=True)
    cluster = Cluster(nodes=2, services=True, lasting=DIRECTORY)
    try:
        print("Building the image", flush=True)
        image.build_and_load(cluster)
        print("Installing the chart on fake NPUs", flush=True)
        helm.deploy(cluster.kubeconfig, {"fake": {"enabled": True}, "scheduler": helm.SECOND_SCHEDULER})
        wait_for(lambda: all(map(_offers_chips, cluster.api.items("/api/v1/nodes"))), "chips on every node")
    except BaseException:
        cluster.stop()
        raise
    print(f"kubectl and helm are in {tools.TOOLS / 'bin'}. The kubeconfig is:\n{cluster.kubeconfig}")


def down() -> None:
    subprocess.run([tools.SCRIPTS / "down.sh", DIRECTORY], check=True)


def _offers_chips(node: dict) -> bool:
    return node["status"]["allocatable"].get("huawei.com/Ascend910", "0") != "0"


if __name__ == "__main__":
    {"up": up, "down": down}[sys.argv[1]]()
