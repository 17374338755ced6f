"""ClusterD: how soon it passes a change on, and what a large cluster costs it."""

import asyncio
import json
import random
import re
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.bench.rows import Row, benchmark
from tests.bench.timing import now, pause_at_random, time_of
from tests.bench.watch import watching
from tests.clusterd.reports import chips, device_data, node_data
from tests.clusterd.rig import CONFIG_MAPS, Rig
from tests.testbed.waiting import wait_for

LATENCY_NODES, MEMORY_NODES = 1000, 5000
CHANGES, STARTS = 40, 3
# ClusterD keeps the Nodes' metadata. This is the largest part of it, at its size on 16 chips.
ANNOTATIONS = {
    "baseDeviceInfos": json.dumps(
        {f"Ascend910-{chip}": {"IP": "192.168.100.100", "SuperDeviceID": 2**32 - 1} for chip in range(16)}
    )
}


@benchmark(
    Row(
        "clusterd-change",
        "Device-info change to cluster-info, 1,000 nodes",
        "ms",
        vendor="up to 1 s",
        target=200,
    )
)
async def changes(setting):
    """From the start of the node's write until a watcher has the shard."""
    samples = []
    with _nodes(setting, LATENCY_NODES) as (rig, names):
        rig.start()
        wait_for(lambda: rig.homes().keys() >= set(names), "every node")
        homes = rig.homes()
        async with watching(setting.cluster, CONFIG_MAPS) as config_maps:
            for number, node in enumerate(random.sample(names, CHANGES), 100):
                await pause_at_random(0.05, 0.25)
                start, home, mark = now(), homes[node], f'"{chips([number])}"'
                rig.report_devices(node, device_data(free=[number], time=1_800_000_001))
                shown = config_maps.until(
                    home, lambda found, home=home, mark=mark: mark in found["data"][home]
                )
                samples.append(await time_of(shown) - start)
    return [samples]


@benchmark(
    Row(
        "clusterd-memory", "ClusterD at 5,000 nodes: peak memory", "MiB", vendor="limit of 1 GiB", target=300
    ),
    Row(
        "clusterd-start",
        "ClusterD at 5,000 nodes: start to every node published",
        "s",
        vendor="not measured",
        target=15,
    ),
)
async def large(setting):
    """Every node has a heartbeat, and one in ten a fault. Nothing is published before a start."""
    memory, starts = [], []
    with _nodes(setting, MEMORY_NODES) as (rig, names):
        for name in names:
            rig.beat(name, 3600)
        for name in names[::10]:
            rig.report_node(name, node_data())
        for _ in range(STARTS):
            start, replica = now(), rig.start()
            wait_for(lambda: rig.homes().keys() >= set(names), "every node", interval=0.25)
            starts.append((now() - start) / 1000)
            await asyncio.sleep(3)
            status = Path(f"/proc/{replica.process.pid}/status").read_text()
            memory.append(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024)
            replica.stop()
            rig.delete_outputs()
    return [memory, starts]


@contextmanager
def _nodes(setting, count):
    names = [f"npu-node-{number:04}" for number in range(count)]
    with (
        tempfile.TemporaryDirectory(prefix="npukube-bench-") as directory,
        Rig(setting.cluster, Path(directory)) as rig,
    ):
        rig.add_nodes(names, annotations=ANNOTATIONS)
        yield rig, names
