"""The vendor's device plugin on a test bed node, with what its image and its DaemonSet would give it."""

import shutil

from tests.cluster.npu_node import DRIVER
from tests.testbed.cluster import SERVER_FROM_NODES

_PROGRAM = "/usr/local/bin/device-plugin"
_POD_CREDENTIALS = "/run/secrets/kubernetes.io/serviceaccount"


def as_in_a_pod(cluster, node, token) -> dict:
    """The vendor's programs read no kubeconfig. Returns the variables that go with these files."""
    node.run("mkdir", "-p", "-m", "750", _POD_CREDENTIALS)
    (node.path(_POD_CREDENTIALS) / "token").write_text(token)
    shutil.copy(cluster.directory / "cert.pem", node.path(_POD_CREDENTIALS) / "ca.crt")
    return {
        "KUBERNETES_SERVICE_HOST": SERVER_FROM_NODES.removeprefix("https://"),
        "KUBERNETES_SERVICE_PORT": 443,
    }


class VendorPlugin:
    def __init__(self, npus, binary, token):
        self._npus = npus
        node = npus.node
        shutil.copy(binary, node.path(_PROGRAM))
        for settings in binary.parent.glob("*.json"):
            shutil.copy(settings, node.path("/usr/local"))
        node.run("mkdir", "-p", "-m", "750", "/var/log/mindx-dl/devicePlugin")
        self._environ = as_in_a_pod(npus.cluster, node, token)

    def start(self, *flags):
        env = self._environ | {
            "NODE_NAME": self._npus.node.name,
            "HOST_IP": self._npus.node.ip,
            "LD_LIBRARY_PATH": DRIVER / "lib64/driver",
        }
        # Outside a pod its health port would collide with ours.
        return self._npus.spawn(_PROGRAM, "--enable-healthz=false", *flags, env=env)
