"""Jobs arrive and leave with no fault, while each daemon's footprint is sampled."""

import random
import time

import psutil

from tests.campaign.load import Load
from tests.campaign.run import settle
from tests.campaign.world import STATE_DIR

# Ten times a job that arrives or leaves each half minute, which is busy for two nodes.
CHANGE_PERIOD = 3


def soak(world, seed, minutes):
    """Yields each daemon's footprint once a minute."""
    load = Load(world.api, random.Random(seed))
    started = time.monotonic()
    for change in range(1, minutes * 60 // CHANGE_PERIOD + 1):
        load.change()
        settle(world, load)
        if change % (60 // CHANGE_PERIOD) == 0:
            yield {
                (name, host.directory.name): _footprint(name, host, each)
                for (name, host), each in world.processes.items()
            }
        time.sleep(max(0, started + change * CHANGE_PERIOD - time.monotonic()))


def _footprint(name, host, spawned) -> dict[str, float]:
    process = psutil.Process(spawned.pid)
    files = sum(1 for _ in host.path(STATE_DIR).rglob("*")) if name == "device-plugin" else 0
    memory = round(process.memory_info().rss / 2**20, 1)
    return {"MiB": memory, "descriptors": process.num_fds(), "threads": process.num_threads(), "files": files}
