"""What a daemon costs while nothing happens."""

import asyncio
import ctypes
import os
import sys
import time

import psutil

SETTLING_SECONDS = 3
WINDOWS = 6


async def idle_cost(setting, pid, account, since_start, foreign_cpu=lambda: 0):
    """Samples of memory, CPU and requests a minute. `since_start` is an audit begun before the process.

    `foreign_cpu` gives the milliseconds so far that are not to count as the daemon's.
    """

    def requests_in(audit):
        return [each for each in audit.requests() if each.user.endswith(f":{account}")]

    def cpu_seconds():
        return time.clock_gettime(clock) - foreign_cpu() / 1000

    memory, cpu = [], []
    await asyncio.sleep(SETTLING_SECONDS)
    assert requests_in(since_start), "the audit log does not recognise the daemon's requests"
    audit, clock = setting.cluster.audit(), _cpu_clock(pid)
    for _ in range(WINDOWS):
        used, start = cpu_seconds(), time.monotonic()
        await asyncio.sleep(setting.idle_minutes * 60 / WINDOWS)
        cpu.append(100 * (cpu_seconds() - used) / (time.monotonic() - start))
        memory.append(psutil.Process(pid).memory_info().rss / 2**20)
    requests = requests_in(audit)
    for request in requests:
        print(f"  while idle: {request.verb} {request.resource}, status {request.status}", file=sys.stderr)
    return [memory, cpu, [len(requests) / setting.idle_minutes]]


def _cpu_clock(pid) -> int:
    """Counts nanoseconds. /proc counts ticks of 10 ms, about all that an idle daemon uses in a window."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return clock.value
