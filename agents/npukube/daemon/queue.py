"""Reconciling many objects: each one by itself in turn, and all of them side by side."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator
from typing import Generic, NoReturn, TypeVar

import structlog

from npukube.daemon.cell import Alarm
from npukube.domain.pacing import backoff
from npukube.kube.api import ApiError

K = TypeVar("K", bound=Hashable)

FIRST_RETRY, LONGEST_RETRY = 0.05, 5
# An object that the server refuses will be refused again, and should cost it little.
LONGEST_RETRY_OF_REFUSED = 60
LONGEST_REST = 0.25

log = structlog.get_logger()


class WorkQueue(Generic[K]):
    """Each key has a task of its own while it has work, so a slow or failing one delays no other.

    `reconcile` may return the seconds after which it wants to be called again.
    """

    def __init__(self, name: str, reconcile: Callable[[K], Awaitable[float | None]]) -> None:
        self.name = name
        self._reconcile = reconcile
        self._group: asyncio.TaskGroup | None = None
        self._alarms: dict[K, Alarm] = {}
        self.failing: set[K] = set()
        self.runs = 0

    def add(self, key: K) -> None:
        """Ignored while the queue is not running, since it starts with every key."""
        if self._group is None:
            return
        if key not in self._alarms:
            self._alarms[key] = Alarm()
            self._group.create_task(self._serve(key))
        self._alarms[key].ring()

    async def run(self, keys: Callable[[], Iterable[K]]) -> NoReturn:
        try:
            async with asyncio.TaskGroup() as self._group:
                try:
                    for key in keys():
                        self.add(key)
                    while True:
                        await asyncio.Future()
                finally:
                    self._group = None
        finally:
            self._alarms.clear()
            self.failing.clear()

    async def _serve(self, key: K) -> None:
        alarm = self._alarms[key]
        retries: Iterator[float] = backoff(FIRST_RETRY, LONGEST_RETRY_OF_REFUSED)
        again: float | None = 0
        while again is not None or alarm.has_rung:
            await alarm.sleep(again, exactly=True)
            started = time.monotonic()
            self.runs += 1
            try:
                again = await self._reconcile(key)
            except Exception as error:
                again = self._failed(key, error, next(retries))
                # A change may be the cure, but a stream of changes must not undo the backoff.
                rest = min(again, 1)
                again -= rest
            else:
                self.failing.discard(key)
                retries = backoff(FIRST_RETRY, LONGEST_RETRY_OF_REFUSED)
                # Changes meanwhile are merged, so a large job is not gone through once for each pod.
                rest = min(time.monotonic() - started, LONGEST_REST)
            await asyncio.sleep(rest)
        del self._alarms[key]

    def _failed(self, key: K, error: Exception, delay: float) -> float:
        is_new = key not in self.failing
        self.failing.add(key)
        if not isinstance(error, ApiError):
            log.error("cannot reconcile", queue=self.name, key=str(key), exc_info=error)
            return delay
        if is_new:
            log.warning("will retry", queue=self.name, key=str(key), problem=str(error))
        return delay if error.is_refusal else min(delay, LONGEST_RETRY)
