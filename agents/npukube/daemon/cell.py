"""Values that others wait on."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from typing import Generic, Protocol, TypeVar

from npukube.domain.pacing import wake_time

T = TypeVar("T")


class Observable(Protocol):
    listeners: set[Callable[[], None]]


class Cell(Generic[T]):
    """Holds an immutable value, and tells its listeners when another takes its place."""

    def __init__(self, value: T) -> None:
        self._value = value
        self.listeners: set[Callable[[], None]] = set()

    @property
    def value(self) -> T:
        return self._value

    def set(self, value: T) -> None:
        if value != self._value:
            self._value = value
            for listener in tuple(self.listeners):
                listener()


class Alarm:
    """Rings are merged, so a slow sleeper never falls behind."""

    def __init__(self) -> None:
        self._rung = asyncio.Event()

    @property
    def has_rung(self) -> bool:
        return self._rung.is_set()

    def ring(self) -> None:
        self._rung.set()

    async def sleep(self, seconds: float | None = None, exactly: bool = False) -> bool:
        """Whether it rang, now or since the last sleep."""
        loop = asyncio.get_running_loop()
        expired = False

        def expire() -> None:
            nonlocal expired
            expired = not self._rung.is_set()
            self._rung.set()

        # A timer costs less than a timeout's cancellation, and every poll goes through here.
        timer = None
        if seconds is not None:
            timer = loop.call_at(
                loop.time() + seconds if exactly else wake_time(loop.time(), seconds), expire
            )
        try:
            await self._rung.wait()
        finally:
            if timer:
                timer.cancel()
        self._rung.clear()
        return not expired


async def doze(seconds: float) -> None:
    """For slow polls: it may end a little early, to share a wake-up with others."""
    await Alarm().sleep(seconds)


@contextlib.contextmanager
def alarm_on(*sources: Observable) -> Iterator[Alarm]:
    alarm = Alarm()
    for source in sources:
        source.listeners.add(alarm.ring)
    try:
        yield alarm
    finally:
        for source in sources:
            source.listeners.discard(alarm.ring)


async def lasting(condition: Callable[[], object], source: Observable, seconds: float) -> None:
    """Wait until the condition has held for so long."""
    while True:
        await until(condition, source)
        if not await until(lambda: not condition(), source, timeout=seconds):
            return


async def until(condition: Callable[[], object], *sources: Observable, timeout: float | None = None) -> bool:
    """Whether the condition came true in time."""
    with alarm_on(*sources) as alarm, contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            while not condition():
                await alarm.sleep()
    return bool(condition())
