"""Every daemon as a process of its own, on two real nodes with a fake libdcmi.so."""

import json
import secrets
import sys
from contextlib import ExitStack
from pathlib import Path

from fakedev.node import FakeNode
from npukube.host.files import replace_file
from tests.cluster.npu_node import PLUGIN_DIR, PROGRAMS, SCHEDULER_CHOOSES
from tests.scheduler.rig import PROBES, Stack, extended_cluster

STATE_DIR = PLUGIN_DIR / "npukube"
NODE_PROBES = {"device-plugin": 11251, "noded": 11255}

_PROXY = "10.200.0.1", 8001


class World:
    """Daemons are named by their command and their host, such as ("noded", node) or ("operator", host)."""

    def __enter__(self):
        with ExitStack() as cleanup:
            self.cluster = cleanup.enter_context(extended_cluster(nodes=2, audit=False))
            self.api, self.nodes = self.cluster.api, self.cluster.nodes
            self._kubeconfig = self.cluster.directory / "kubeconfig.proxied"
            self._orders_file = self.cluster.directory / "orders.json"
            self._orders = {"status": 0, "epoch": 0}
            self.rotate_token()
            self._stack = Stack(self.cluster, "--gang-timeout=20", clusterd=True, kubeconfig=self._kubeconfig)
            proxy = Path(__file__).with_name("proxy.py")
            self._stack.spawn(sys.executable, proxy, self.cluster.directory, self._orders_file, *_PROXY)
            cleanup.enter_context(self._stack)
            self.processes = {(name, self.cluster.host): each for name, each in self._stack.processes.items()}
            self.logs = [process.log_path for process in self.processes.values()]
            self.fakes = {node: self._fit(node, index) for index, node in enumerate(self.nodes)}
            for node in self.nodes:
                for name in NODE_PROBES:
                    self.start((name, node))
            cleanup.callback(lambda: [process.stop(9) for process in self.processes.values()])
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *failure):
        self._cleanup.__exit__(*failure)

    def start(self, daemon):
        name, host = daemon
        if name in PROBES:
            self._stack.start(name)
            self.processes[daemon] = self._stack.processes[name]
        else:
            own = [SCHEDULER_CHOOSES] if name == "device-plugin" else ["--checks=bmc"]
            environ = {"NODE_NAME": host.name, "KUBECONFIG": self._kubeconfig}
            # NodeD's BMC is no part of the driver's library.
            environ |= {"NPUKUBE_FAKE": self.fakes[host].directory} if name == "noded" else {}
            flags = f"--fault-config-dir={self.cluster.directory}", *own
            self.processes[daemon] = host.spawn(PROGRAMS / "npukube", name, *flags, env=environ)
        self.logs.append(self.processes[daemon].log_path)

    def unready(self) -> str | None:
        for (name, host), process in self.processes.items():
            answer = host.http_get((PROBES | NODE_PROBES)[name], "/readyz") if process.is_running() else None
            if not answer or answer[0] != 200:
                return f"{name} is not ready: {answer}"
        return next(
            (f"{name} does not lead" for name in PROBES if not self._stack.metric("npukube_leader", name)),
            None,
        )

    def order(self, **orders):
        self._orders |= orders
        replace_file(self._orders_file, json.dumps(self._orders).encode(), 0o600)

    def rotate_token(self):
        token = secrets.token_hex(16)
        self.cluster.write_kubeconfig(token, "http://{}:{}".format(*_PROXY)).replace(self._kubeconfig)
        self.order(token=token)

    def _fit(self, node, index) -> FakeNode:
        directory = node.scratch() / "fake"
        node.run(PROGRAMS / "fakedev", "init", directory, "--profile=910b", f"--node-index={index}")
        node.run(PROGRAMS / "fakedev", "install", directory)
        # Small, so that it can be filled.
        node.run("sh", "-c", f"mkdir -p {STATE_DIR} && mount -t tmpfs -o size=2m tmpfs {STATE_DIR}")
        # Chips fail here again and again, and must not be isolated for it.
        (self.cluster.directory / "faultCustomization.json").write_text("{}")
        return FakeNode(directory)
