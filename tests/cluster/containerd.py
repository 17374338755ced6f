"""The node's containerd, and `npukube hook` on it."""

from tests.cluster.npu_node import PROGRAMS
from tests.cluster.pods import PODS
from tests.testbed.host import Service
from tests.testbed.waiting import wait_for

CONFIG = "/etc/containerd/config.toml"
HOOK_DIR = "/usr/local/npukube"


class Containerd:
    """As a context manager it removes all pods, the hook and any change of the config."""

    def __init__(self, cluster, node=None):
        self._api, self._node = cluster.api, node or cluster.nodes[0]
        self.config = self._node.path(CONFIG)
        self.original = self.config.read_text()
        self._pid_file = self._node.directory / "containerd.pid"
        self.restart_command = f"kill $(cat {self._pid_file})"
        self._service = Service(self._node, "containerd", self._answers)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.drain()
        if self.config.read_text() != self.original:
            self.configure(self.original)
        self._node.run("rm", "-rf", HOOK_DIR, "/var/lib/npukube/hook")

    @property
    def pid(self) -> int:
        return int(self._pid_file.read_text())

    def configure(self, text):
        self.config.write_text(text)
        self._service.restart()

    def stopped(self):
        return self._service.stopped()

    def wait_until_up(self):
        self._service.start()

    def hook(self, *arguments, restart=None, check=True):
        command = (*arguments, "--restart-command", restart or self.restart_command)
        return self._node.run(PROGRAMS / "npukube", "hook", *command, check=check)

    def drain(self):
        self._api.delete(PODS)
        wait_for(lambda: not self._ctr("tasks", "ls", "-q").stdout, "all containers to end")

    def _answers(self) -> bool:
        return self._ctr("version").returncode == 0

    def _ctr(self, *arguments):
        return self._node.run("ctr", "-n", "k8s.io", *arguments, check=False)
