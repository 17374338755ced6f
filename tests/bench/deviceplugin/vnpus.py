"""From splitting a chip to the slice being on offer."""

import asyncio
import os
import random
import subprocess

from tests.bench.deviceplugin.rig import RESOURCE, new_rig
from tests.bench.deviceplugin.sandbox import NodeStage
from tests.bench.rows import Row, benchmark
from tests.bench.timing import now, pause_at_random, time_of
from tests.cluster.npu_node import PROGRAMS
from tests.cluster.splitting import address_arguments

SPLITS = 16
TEMPLATES = {"910a": "vir08", "910b": "vir05_1c_16g", "910b-box16": "vir06_1c_16g", "a3": "vir06_1c_16g"}
_NEEDS_RESTART = "needs a restart"


@benchmark(
    Row("vnpu-driver", "vNPU made by another tool to offered", "ms", _NEEDS_RESTART, target=1000),
    stage=NodeStage,
)
async def splits_by_another_tool(setting):
    async def split(rig, chip, template):
        rig.fake.create_vnpu(chip, template)

    return await _time_splits(setting, split)


@benchmark(
    Row("vnpu-smi", "`npukube-smi` started to vNPU offered", "ms", _NEEDS_RESTART, target=1000),
    stage=NodeStage,
)
async def splits_by_our_tool(setting):
    async def split(rig, chip, template):
        where = address_arguments(rig.fake, chip)
        command = [PROGRAMS / "npukube-smi", "set", "-t", "create-vnpu", *where, "-f", template]
        node = {
            "NPUKUBE_FAKE": str(rig.fake.directory),
            "NPUKUBE_KUBELET_ROOT": str(rig.kubelet.plugin_dir.parent),
        }
        # In a thread, since it asks the kubelet, which runs on this loop.
        await asyncio.to_thread(
            subprocess.run, command, env=os.environ | node, stdout=subprocess.DEVNULL, check=True
        )

    return await _time_splits(setting, split)


async def _time_splits(setting, split):
    """Each slice is the only one on the node, so its resource has to be served and registered first."""
    samples = []
    async with new_rig(setting) as rig, rig.serving():

        def is_offered():
            return any(map(rig.kubelet.healthy, rig.kubelet.devices.value.keys() - {RESOURCE}))

        for chip in random.choices(rig.chips, k=SPLITS):
            await pause_at_random(0.2, 1.2)
            start = now()
            offered, _ = await asyncio.gather(
                time_of(rig.kubelet.wait_for(is_offered)), split(rig, chip, TEMPLATES[setting.profile])
            )
            samples.append(offered - start)
            [vnpu] = rig.fake.vnpus(chip)
            rig.fake.destroy_vnpu(chip, vnpu.id)
            await rig.until_kubelet_has(lambda unhealthy: not unhealthy)
            await rig.kubelet.wait_for(lambda: not is_offered())
    return [samples]
