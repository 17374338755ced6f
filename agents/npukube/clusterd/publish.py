"""Makes one cluster-info ConfigMap equal to the picture, at a pace that no storm can raise."""

import asyncio
import time
from collections.abc import Callable

from msgspec.structs import replace

from npukube.domain.pacing import RateLimit
from npukube.kube.api import Api
from npukube.kube.configmaps import write_config_map
from npukube.kube.informer import Informer
from npukube.kube.objects import ConfigMap, Key, WholeMetadata
from npukube.wire.clusterinfo import LABELS, NAMESPACE

WRITES_PER_SECOND, BURST = 20, 60
# After a write a ConfigMap rests, for longer if it is large. Changes meanwhile are merged.
SHORTEST_REST = 0.05
BYTES_PER_SECOND = 500_000


class Publisher:
    def __init__(self, api: Api, watched: Informer[ConfigMap], text_of: Callable[[str], str]) -> None:
        self._api = api
        self._watched = watched
        self._text_of = text_of
        self._limit = RateLimit(WRITES_PER_SECOND, BURST)
        self._rested_at: dict[str, float] = {}

    async def reconcile(self, name: str) -> None:
        if (rest := self._rested_at.pop(name, 0) - time.monotonic()) > 0:
            await asyncio.sleep(rest)
        if not (wanted := self._to_write(name)):
            return
        # Spending first books a turn, so no shard is starved.
        pause = self._limit.delay(time.monotonic())
        self._limit.spend(time.monotonic())
        if pause:
            await asyncio.sleep(pause)
            if not (wanted := self._to_write(name)):
                return
        self._rested_at[name] = time.monotonic() + SHORTEST_REST + len(wanted.data[name]) / BYTES_PER_SECOND
        await write_config_map(self._api, self._watched, wanted)

    def _to_write(self, name: str) -> ConfigMap | None:
        """An empty shard is kept: on a deletion the vendor's scheduler forgets nodes that have only moved."""
        current = self._watched.objects.get(Key(NAMESPACE, name))
        metadata = current.metadata if current else WholeMetadata(name, NAMESPACE)
        wanted = ConfigMap(replace(metadata, labels=metadata.labels | LABELS), {name: self._text_of(name)})
        return None if wanted == current else wanted
