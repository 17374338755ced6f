"""A node of the test bed: a copy-on-write view of this machine, with containerd and a kubelet."""

import json
import socket
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.testbed.host import Host, Service


class Node(Host):
    def __init__(self, directory: Path, number: int):
        super().__init__(directory)
        self.name = directory.name
        self.ip = f"10.200.0.1{number}"
        self.kubelet = Service(self, "kubelet", self._kubelet_is_serving)
        self._root = Path("/proc", (directory / "pid").read_text().strip(), "root")

    def path(self, path) -> Path:
        """A file of the node, as this machine can open it. Absolute links in it lead out of the node."""
        return self._root / Path(path).relative_to("/")

    def scratch(self) -> Path:
        """A new directory that has the same path on the node and on this machine."""
        return Path(tempfile.mkdtemp(dir=self.directory))

    @contextmanager
    def kubelet_configured(self, **fields):
        """Run the kubelet with these KubeletConfiguration fields, restarting it on entry and on exit."""
        drop_in = self.directory / "kubelet.conf.d/override.conf"
        header = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
        drop_in.write_text(json.dumps(header | fields))
        try:
            self.kubelet.restart()
            yield
        finally:
            drop_in.unlink()
            self.kubelet.restart()

    def _kubelet_is_serving(self) -> bool:
        sockets = (f"/var/lib/kubelet/{name}/kubelet.sock" for name in ("device-plugins", "pod-resources"))
        return all(_accepts_connections(self.path(path)) for path in sockets)


def _accepts_connections(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(str(path)) == 0
