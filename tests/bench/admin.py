"""The commands that read a whole cluster, and the start of its daemons, on a cluster that grows."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from npukube.domain.policy import Level
from tests.admin.scene import ECC_ERROR, Scene
from tests.bench.rows import Row, benchmark
from tests.cluster.npu_node import PROGRAMS
from tests.operator.rig import install_crd, make_namespace
from tests.scheduler.rig import PROBES, Stack
from tests.tables.jobs import acjob
from tests.testbed.cluster import Cluster
from tests.testbed.simulated import Simulation
from tests.testbed.waiting import wait_for

# Nodes, and runs of each command.
SIZES = {"10 nodes": (10, 3), "1,000 nodes": (1000, 3), "5,000 nodes": (5000, 2)}
LONGEST = 900
# Each with words that its answer must hold.
COMMANDS = {
    "status": ("status", "{count}"),
    "status-json": ("status -o json", "{last}"),
    "status-node": ("status sim-0001", "train-1"),
    "explain-pod": ("explain pod/waiting", "waiting"),
    "explain-job": ("explain acjob/job", "job"),
    "explain-node": ("explain node/sim-0000", "sim-0000"),
    "explain-chip": ("explain chip sim-0000 0", "80E18402"),
    "doctor": ("doctor", "device-reports"),
    "cordon": ("cordon --timeout 0 sim-0001 7 --reason fan", "7"),
    "uncordon": ("uncordon --timeout 0 sim-0001 7", "7"),
}
DAEMONS = ("clusterd", "operator", "scheduler")


class Fleet(NamedTuple):
    cluster: Cluster
    simulation: Simulation
    scene: Scene
    names: list[str]

    def grow_to(self, count, profile):
        """With a pod on every node, and a fault on one in fifty."""
        added = list(enumerate(self.simulation.add_nodes(count - len(self.names), profile), len(self.names)))
        self.names.extend(name for _, name in added)
        with ThreadPoolExecutor(4) as pool:
            pods = [
                pool.submit(self.scene.pod, f"train-{n}", 2 ** (n % 4), nodeName=name) for n, name in added
            ]
        assert all(each.result() for each in pods)
        pending = f"{self.scene.pods}?limit=1&fieldSelector=status.phase=Pending,spec.nodeName!="
        wait_for(lambda: not self.cluster.api.items(pending), "all pods to run", LONGEST, interval=1)
        for index, name in added:
            if index % 50 == 0:
                self.simulation.set_faults(name, {index % 8: {ECC_ERROR: Level.SeparateNPU}})


@contextmanager
def fleet():
    with Cluster(nodes=0, audit=False) as cluster, Simulation(cluster) as simulation:
        install_crd(cluster.api)
        make_namespace(cluster.api, "mindx-dl")
        scene = Scene(cluster.api)
        scene.pod("waiting", 8)
        jobs = f"/apis/mindxdl.gitee.com/v1/namespaces/{scene.namespace}/ascendjobs"
        scene.create(jobs, acjob("job", {"Master": (1, 8), "Worker": (1, 8)}))
        yield Fleet(cluster, simulation, scene, [])


class _Daemons(Stack):
    """Only the means to start them, one at a time."""

    def __enter__(self):
        self._make_credentials()
        return self

    def time_start(self, name) -> float:
        def is_ready():
            answer = self.cluster.host.http_get(PROBES[name], "/readyz")
            return answer and answer[0] == 200 and self.metric("npukube_leader", name)

        start = time.monotonic()
        self.start(name)
        wait_for(is_ready, f"{name} to be ready and to lead", LONGEST)
        seconds = time.monotonic() - start
        self.processes[name].stop()
        return seconds


@benchmark(
    *(Row(f"fleet-{name}-start", f"`npukube {name}`, to ready and leading", "s") for name in DAEMONS),
    *(Row(f"fleet-{name}", f"`npukube {line}`", "s") for name, (line, _) in COMMANDS.items()),
    stage=fleet,
    sizes=tuple(SIZES),
)
async def measure(setting):
    count, runs = SIZES[setting.variant.size]
    setting.stage.grow_to(count, setting.profile)
    with _Daemons(setting.cluster, clusterd=True) as daemons:
        starts = [[daemons.time_start(name) for _ in range(runs)] for name in DAEMONS]
    rounds = [list(map(partial(_time_command, setting.stage), COMMANDS)) for _ in range(runs)]
    return [*starts, *zip(*rounds, strict=True)]


def _time_command(stage, name) -> float:
    line, expected = COMMANDS[name]
    flags = f"--kubeconfig={stage.cluster.kubeconfig}", f"--namespace={stage.scene.namespace}"
    start = time.monotonic()
    result = subprocess.run([PROGRAMS / "npukube", *line.split(), *flags], capture_output=True, text=True)
    seconds = time.monotonic() - start
    # The doctor may have findings.
    assert result.returncode in (0, int(name == "doctor")), result
    assert "Traceback" not in result.stderr, result
    assert expected.format(count=len(stage.names), last=stage.names[-1]) in result.stdout, result
    return seconds
