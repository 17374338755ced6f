"""From a fault in the driver to those who must hear of it."""

import asyncio
import math
import random

from tests.bench.deviceplugin.rig import comparison, new_rig
from tests.bench.rows import Row
from tests.bench.timing import pause_at_random, time_of
from tests.cluster.npu_node import CRITICAL_FAULT

EVENTS, VENDORS_EVENTS = 24, 12
POLLED_FAULTS, VENDORS_POLLED_FAULTS = 80, 12


@comparison(
    Row("fault-kubelet", "Fault event to Unhealthy at the kubelet", "ms", "409 ms", 10, ratio=40),
    Row("fault-configmap", "Fault event to the device-info ConfigMap", "ms", "411 ms", 40, ratio=10),
    at_once=True,
)
async def fault_events(setting):
    async with new_rig(setting) as rig, rig.serving():
        observers = rig.until_kubelet_has, rig.until_config_map_has
        samples = []
        for chip in random.choices(rig.chips, k=VENDORS_EVENTS if rig.is_vendor else EVENTS):
            await pause_at_random(0.5, 1.5)
            samples.append(await _time_fault(rig, chip, observers))
    return list(zip(*samples, strict=True))


@comparison(
    Row("fault-polled", "Fault without events to Unhealthy at the kubelet", "ms", "2.3 s", 570, ratio=4),
    at_once=True,
)
async def polled_faults(setting):
    """Delays spread over a whole polling period need many samples, so our chips fail in parallel.

    The vendor's plugin looks at all chips soon after a change of any, so there only one chip fails.
    """

    async def time_faults(chip):
        samples = []
        # Each pause must cover the plugin's polling period, which is 5 s for the vendor's.
        count, longest_pause = (VENDORS_POLLED_FAULTS, 5) if rig.is_vendor else (POLLED_FAULTS, 2.4)
        for _ in range(math.ceil(count / len(chips))):
            await pause_at_random(0, longest_pause)
            samples += await _time_fault(rig, chip, [rig.until_kubelet_has])
        return samples

    async with new_rig(setting) as rig:
        chips = rig.chips[:1] if rig.is_vendor else rig.chips
        rig.fake.refuse_subscription(True)
        async with rig.serving():
            by_chip = await asyncio.gather(*map(time_faults, chips))
    return [[sample for samples in by_chip for sample in samples]]


async def _time_fault(rig, chip, observers):
    start = rig.clock()
    rig.fake.raise_fault(chip, CRITICAL_FAULT)
    seen = await asyncio.gather(
        *(time_of(until(lambda unhealthy: chip in unhealthy), rig.clock) for until in observers)
    )
    rig.fake.clear_fault(chip, CRITICAL_FAULT)
    for until in observers:
        await time_of(until(lambda unhealthy: chip not in unhealthy))
    return [moment - start for moment in seen]
