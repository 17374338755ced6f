"""A test bed node on which each plugin has a driver, devices and a kubelet directory of its own.

The vendor's plugin knows only fixed paths, so each process gets them as private mounts.
"""

import asyncio
import os
import shutil
import subprocess
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.bench.deviceplugin.meter import Meter
from tests.bench.timing import now
from tests.cluster.npu_node import DRIVER, PROGRAMS
from tests.peer.vendor import as_in_a_pod
from tests.testbed.cluster import Cluster

VENDOR_PROGRAM = "/usr/local/bin/device-plugin"
KUBELET = "kubelet"
CREDENTIALS = "run/secrets/kubernetes.io/serviceaccount"

_PRIVATE = f"usr/local/Ascend dev run/cdi var/log/mindx-dl/devicePlugin {CREDENTIALS}"
# It waits for a line before it starts the program, so that entering the node is in no figure.
_GATE = f"""set -e; log=$1; shift
for path in {_PRIVATE}; do mkdir -p -m 750 "$0/$path" "/$path"; mount --bind "$0/$path" "/$path"; done
mount --bind "$0/{KUBELET}" /var/lib/kubelet
echo; read -r _; exec "$@" >>"$log" 2>&1"""
# The fake's is a Python program, whose start the vendor's plugin would wait for on every chip.
_HCCN_TOOL = '#!/bin/sh\ncase "$*" in *-link\\ *) echo "link status: UP";; *) exec "$0.fake" "$@";; esac\n'


def vendor_binary() -> Path | None:
    named = os.environ.get("NPUKUBE_VENDOR_PLUGIN")
    return Path(named).resolve() if named else None


class NodeStage:
    def __enter__(self):
        self.cluster = Cluster(nodes=1)
        [self.node] = self.cluster.nodes
        self.pod_environ = as_in_a_pod(self.cluster, self.node, token="") | {"HOST_IP": self.node.ip}
        if binary := vendor_binary():
            shutil.copy(binary, self.node.path(VENDOR_PROGRAM))
            for settings in binary.parent.glob("*.json"):
                shutil.copy(settings, self.node.path("/usr/local"))
        return self

    def __exit__(self, *_):
        self.cluster.stop()


class Started(NamedTuple):
    pid: int
    at: float
    wait: object  # A coroutine function, for the exit status.


class Sandbox:
    def __init__(self, node, root, fake):
        self._node, self._root = node, root
        node.run(PROGRAMS / "fakedev", "install", fake.directory, "--root", root)
        node.run("cp", "-a", "/dev/null", "/dev/urandom", root / "dev")
        driver = root / DRIVER.relative_to("/")
        self.meter = Meter(driver / "lib64/driver/libdcmi.so", root)
        tool = driver / "tools/hccn_tool"
        tool.rename(tool.with_suffix(".fake"))
        tool.write_text(_HCCN_TOOL)
        tool.chmod(0o755)

    @asynccontextmanager
    async def running(self, command, environ, log):
        environ = environ | self.meter.environ | {"LD_LIBRARY_PATH": DRIVER / "lib64/driver"}
        nsenter = await asyncio.create_subprocess_exec(
            self._node.directory / "exec",
            *(f"{name}={value}" for name, value in environ.items()),
            *map(str, ("unshare", "--mount", "sh", "-c", _GATE, self._root, log, *command)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert await nsenter.stdout.readline(), "the private mounts failed"
        [program] = psutil.Process(nsenter.pid).children()
        try:
            start = now()
            nsenter.stdin.write(b"\n")
            yield Started(program.pid, start, nsenter.wait)
        finally:
            with suppress(psutil.NoSuchProcess):
                program.kill()
            await nsenter.wait()
