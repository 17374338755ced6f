"""NodeD with its default periods and all of its checks: how soon it reports, and what it costs."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.bench.idling import idle_cost
from tests.bench.rows import Row, benchmark
from tests.bench.timing import now, time_of
from tests.bench.watch import watching
from tests.noded.rig import CONFIG_MAPS, PSU_ALARM, Rig, dpc_status, dtfs_status, write_status
from tests.testbed.waiting import wait_for

ALARMS = 6


@benchmark(
    Row(
        "noded-alarm",
        "BMC alarm to node-info ConfigMap, worst case",
        "ms",
        "60 s",
        10_000,
        ratio=6,
        recorded=60_000,
    )
)
async def alarms(setting):
    """Each alarm is raised as the one before appears, which is just after a poll."""
    samples = []
    async with watching(setting.cluster, CONFIG_MAPS) as config_maps:
        with _serving(setting) as (rig, _):
            for code in range(PSU_ALARM, PSU_ALARM + ALARMS + 1):
                start = now()
                rig.bmc.raise_alarm(code)
                shown = config_maps.until(
                    rig.config_map_name, lambda found, code=code: f"{code:08X}" in found["data"]["NodeInfo"]
                )
                samples.append(await time_of(shown) - start)
    return [samples[1:]]


@benchmark(
    Row("noded-idle-memory", "NodeD idle: resident memory", "MiB", vendor="not measured", target=80),
    Row("noded-idle-cpu", "NodeD idle: share of one core", "%", vendor="not measured", target=0.2),
    Row("noded-idle-requests", "NodeD idle: API requests a minute", "", vendor="not measured", target=3),
)
async def idle(setting):
    since_start = setting.cluster.audit()
    with _serving(setting) as (rig, process):
        return await idle_cost(setting, process.pid, rig.name, since_start)


@contextmanager
def _serving(setting):
    with tempfile.TemporaryDirectory(prefix="npukube-bench-") as directory:
        rig = Rig(setting.cluster, Path(directory))
        write_status(rig.host, "dpc", dpc_status((0, 0)))
        write_status(rig.host, "dtfs", dtfs_status(0, 0))
        # The made-up host's root must be a mount, or there would be no filesystem to check.
        wrapper = "unshare", "--mount", "sh", "-c", 'mount --bind "$0" "$0" && exec "$@"', rig.host
        with rig.running(quick=False, wrapper=wrapper) as process:
            wait_for(rig.lease, "the lease")
            yield rig, process
