"""What a storm of faults costs the plugin and the API server."""

import asyncio
import sys
import time

import psutil

from tests.bench.deviceplugin.rig import new_rig
from tests.bench.deviceplugin.sandbox import NodeStage
from tests.bench.rows import Row, benchmark
from tests.bench.timing import time_of
from tests.cluster.npu_node import USER_AGENT
from tests.health.storm import Storm

MINUTES = 3
_UNKNOWN = "not measured"


@benchmark(
    Row("storm-memory-first", "Storm: memory growth in the first minute", "MiB", _UNKNOWN, target=5),
    Row("storm-memory", "Storm: memory growth in each later minute", "MiB", _UNKNOWN, target=0.5),
    Row("storm-requests-first", "Storm: API requests in the first minute", "", _UNKNOWN, target=200),
    Row("storm-requests", "Storm: API requests in each later minute", "", _UNKNOWN, target=80),
    stage=NodeStage,
)
async def fault_storm(setting):
    """The first minute is apart because it uses up the rate limits' bursts."""
    growth, requests = [], []
    async with new_rig(setting) as rig, rig.serving() as process:
        storm, plugin = Storm(rig.fake), psutil.Process(process.pid)
        for _ in range(MINUTES):
            audit, before, start = setting.cluster.audit(), plugin.memory_info().rss, time.monotonic()
            faults, cpu = storm.faults, sum(plugin.cpu_times()[:2])
            await asyncio.to_thread(storm.blow, seconds=60)
            seconds, cpu = time.monotonic() - start, sum(plugin.cpu_times()[:2]) - cpu
            growth.append((plugin.memory_info().rss - before) / 2**20)
            requests.append(len(audit.requests(USER_AGENT)) * 60 / seconds)
            pace = f"{storm.faults - faults} faults in {seconds:.1f} s"
            print(f"  {pace}, using {100 * cpu / seconds:.0f} % of one core", file=sys.stderr)
        # A plugin that had stopped following the faults would cost nothing.
        storm.end()
        await time_of(rig.until_config_map_has(lambda unhealthy: not unhealthy))
    assert all(requests), "the audit log does not recognise the plugin's requests"
    return [growth[:1], growth[1:], requests[:1], requests[1:]]
