"""Fetches a rank table that is too large for its ConfigMap, and so comes in parts."""

import asyncio
import time
from collections.abc import Iterator
from typing import NamedTuple

from npukube.domain.pacing import backoff
from npukube.kube.api import Api, ApiError
from npukube.kube.objects import ConfigMap, Key
from npukube.kube.reads import find
from npukube.wire import tablemap

# Every node of the job fetches megabytes for each try.
FIRST_REFETCH, LONGEST_REFETCH = 1, 60


class _Failure(NamedTuple):
    stamp: tablemap.Stamp
    problem: str
    delays: Iterator[float]
    retry_at: float


class TableParts:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._failures: dict[Key, _Failure] = {}

    async def fetch(self, key: Key, stamp: tablemap.Stamp) -> bytes:
        """Raises ApiError, and for a while after that raises it again without asking."""
        failed = last if (last := self._failures.get(key)) and last.stamp == stamp else None
        if failed and time.monotonic() < failed.retry_at:
            raise ApiError(failed.problem)
        try:
            return await self._join(key.namespace, stamp)
        except ApiError as error:
            delays = failed.delays if failed else backoff(FIRST_REFETCH, LONGEST_REFETCH)
            self._failures[key] = _Failure(stamp, str(error), delays, time.monotonic() + next(delays))
            raise

    def forget(self, key: Key) -> None:
        self._failures.pop(key, None)

    async def _join(self, namespace: str, stamp: tablemap.Stamp) -> bytes:
        found = [await find(self._api, ConfigMap, "configmaps", Key(namespace, name)) for name in stamp.parts]
        parts = [part.binary_data.get(tablemap.PART_KEY, "") for part in found if part]
        if (table := await asyncio.to_thread(tablemap.join_table, parts, stamp)) is None:
            raise ApiError("its parts are missing, or those of another version")
        return table
