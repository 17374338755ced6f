"""How soon a node has its chips again, after the kubelet or the plugin starts."""

import asyncio

from tests.bench.deviceplugin.rig import comparison, new_rig
from tests.bench.rows import Row
from tests.bench.timing import pause_at_random, time_of
from tests.cluster.npu_node import SCHEDULER_CHOOSES

RESTARTS, VENDORS_RESTARTS = 20, 5
STARTS, VENDORS_STARTS = 10, 3


@comparison(
    Row("kubelet-restart", "Kubelet back to registered again", "ms", "3.15 s", 100, ratio=30), at_once=True
)
async def kubelet_restarts(setting):
    samples = []
    async with new_rig(setting) as rig, rig.serving():
        for _ in range(VENDORS_RESTARTS if rig.is_vendor else RESTARTS):
            # The vendor's looks every 5 s.
            await pause_at_random(0.2, 5.2 if rig.is_vendor else 0.6)
            await rig.kubelet.stop()
            await pause_at_random(0, 0.6)
            registration = rig.next_registration()
            start = rig.clock()
            await rig.kubelet.start()
            samples.append(await time_of(registration, rig.clock) - start)
    return [samples]


@comparison(
    Row("start-registered", "Start to registered", "ms", vendor="83 ms", target=400),
    Row("start-configmap", "Start to first ConfigMap", "ms", "5.26 s", 1300, ratio=4),
)
async def plugin_starts(setting):
    samples = []
    async with new_rig(setting) as rig:
        for _ in range(VENDORS_STARTS if rig.is_vendor else STARTS):
            milestones = rig.next_registration(), rig.until_config_map_has(lambda unhealthy: not unhealthy)
            async with rig.plugin(SCHEDULER_CHOOSES):
                moments = await asyncio.gather(*(time_of(each, rig.clock) for each in milestones))
                samples.append([moment - rig.started for moment in moments])
            await rig.delete_config_map()
    return list(zip(*samples, strict=True))
