"""`npukube status` from its start to its exit, with a pod on every node and a fault on one in fifty."""

import asyncio
import os
import subprocess
import sys
import time

from npukube.domain.policy import Level
from tests.admin.scene import ECC_ERROR, Scene
from tests.bench.rows import Row, benchmark
from tests.testbed.cluster import Cluster
from tests.testbed.simulated import Simulation
from tests.testbed.waiting import wait_for

RUNS = 5
# Seconds, by nodes.
TARGETS = {10: 3, 1000: 3, 5000: 15}


def _measure(size, profile):
    with Cluster(nodes=0, audit=False) as cluster, Simulation(cluster) as simulation:
        scene, names = Scene(cluster.api), simulation.add_nodes(size, profile)
        for index, name in enumerate(names):
            scene.pod(f"train-{index}", 2 ** (index % 4), nodeName=name)
        pending = f"{scene.pods}?fieldSelector=status.phase=Pending"
        wait_for(lambda: not cluster.api.items(pending), "all pods to run", timeout=600, interval=1)
        for index, name in enumerate(names[::50]):
            simulation.set_faults(name, {index % 8: {ECC_ERROR: Level.SeparateNPU}})
        return list(zip(*(_run(cluster.kubeconfig, size) for _ in range(RUNS)), strict=True))


def _run(kubeconfig, size):
    words = [sys.executable, "-m", "npukube", "status", f"--kubeconfig={kubeconfig}"]
    before, start = os.times(), time.monotonic()
    lines = subprocess.run(words, check=True, capture_output=True, text=True).stdout.splitlines()
    seconds, after = time.monotonic() - start, os.times()
    assert lines[-1].split()[1] == str(size), lines
    assert len(lines) < 70, lines
    return (
        seconds,
        after.children_user + after.children_system - before.children_user - before.children_system,
    )


def _register(size, target):
    @benchmark(
        Row(f"status-{size}", f"`npukube status`, {size:,} nodes", "s", "none", target, strict=True),
        Row(f"status-{size}-cpu", "Its CPU time", "s", "none", target, strict=True),
    )
    async def measure(setting):
        return await asyncio.to_thread(_measure, size, setting.profile)


for _size, _target in TARGETS.items():
    _register(_size, _target)
