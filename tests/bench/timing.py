"""Clocks and pauses that all benchmarks share."""

import asyncio
import random
import time

from tests.testbed.waiting import DEADLINE


def now() -> float:
    """In milliseconds."""
    return time.perf_counter() * 1000


async def pause_at_random(shortest, longest):
    """So that events fall at no fixed phase of any timer in the program under test."""
    await asyncio.sleep(random.uniform(shortest, longest))


async def time_of(awaitable, clock=now) -> float:
    """When it finished."""
    async with asyncio.timeout(DEADLINE):
        await awaitable
    return clock()
