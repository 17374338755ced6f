"""What the plugin costs while nothing happens, and what the fake driver costs inside it."""

import asyncio
import time

from tests.bench.deviceplugin.rig import comparison, new_rig
from tests.bench.idling import SETTLING_SECONDS, idle_cost
from tests.bench.rows import Row

FAKE_ROWS = (
    Row("idle-fake-start", "The first call, which loads the fake: CPU time", "ms"),
    Row("idle-fake-memory", "The first call: memory", "MiB"),
    Row("idle-fake-call", "Each later call: CPU time", "ms"),
    Row("idle-fake-cpu", "Idle: the fake's share of one core", "%"),
    Row("idle-fake-calls", "Idle: driver calls a second", ""),
    Row("idle-fake-start-calls", "Driver calls until the first ConfigMap", ""),
)


@comparison(
    Row("idle-memory", "Idle: resident memory", "MiB", vendor="63 MiB", target=80),
    Row("idle-cpu", "Idle: share of one core", "%", vendor="0.06 %", target=0.2),
    Row("idle-requests", "Idle: API requests a minute", "", vendor="under 1", target=1, strict=True),
    *FAKE_ROWS,
    at_once=True,
)
async def idle(setting):
    since_start = setting.cluster.audit()
    async with new_rig(setting) as rig, rig.serving() as process:

        async def settled():
            await asyncio.sleep(SETTLING_SECONDS)
            return rig.meter.read(), time.monotonic()

        (memory, cpu, requests), (before, start) = await asyncio.gather(
            idle_cost(setting, process.pid, rig.name, since_start, rig.discounted_ms), settled()
        )
        after, seconds = rig.meter.read(), time.monotonic() - start
    calls, spent = after.calls - before.calls, after.cpu_ms - before.cpu_ms
    if rig.is_vendor:
        memory = [each - after.first_mib for each in memory]
    fake = after.first_ms, after.first_mib, spent / calls, spent / seconds / 10, calls / seconds
    return [memory, cpu, requests, *([each] for each in (*fake, rig.calls_to_start))]
