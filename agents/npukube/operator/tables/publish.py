"""Writes a rank table to its ConfigMaps."""

import asyncio
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from npukube.domain.numbers import whole_number
from npukube.kube.api import Api
from npukube.kube.configmaps import write_config_map
from npukube.kube.informer import Informer
from npukube.kube.objects import ConfigMap, Key, Owner, WholeMetadata
from npukube.kube.reads import find
from npukube.wire import tablemap
from npukube.wire.ranktable import INITIALIZING
from npukube.wire.tablemap import Stamp


class Edition(NamedTuple):
    table: bytes
    stamp: Stamp
    parts: tuple[str, ...] = ()

    @property
    def is_complete(self) -> bool:
        return self.table != INITIALIZING

    @property
    def files(self) -> dict[str, bytes]:
        """The table before the version: whoever sees a new version must find the new table."""
        return {
            tablemap.WAIT_FILE: tablemap.WAIT_SCRIPT.encode(),
            tablemap.TABLE_FILE: self.table,
            tablemap.VERSION_FILE: self.stamp.version.encode(),
        }


def map_key(job: Key) -> Key:
    return Key(job.namespace, tablemap.PREFIX + job.name)


def job_key(config_map: ConfigMap) -> Key:
    """Of the table's own ConfigMap, or of a part."""
    name, owner = config_map.metadata.name, config_map.metadata.controller
    is_part = owner and not name.startswith(tablemap.PREFIX)
    return Key(
        config_map.key.namespace, owner.name if owner and is_part else name.removeprefix(tablemap.PREFIX)
    )


async def next_edition(
    table: bytes, uids: Iterable[str], last: Stamp | None, job_uid: str, now: float
) -> Edition:
    """The version is the time of the change, and rises with every change however soon it comes."""
    stamp = tablemap.new_stamp(table, uids, last.version if last else "")
    if last is None or (stamp.sha256, stamp.pods) != (last.sha256, last.pods):
        earlier = whole_number(stamp.version, most_digits=18) or 0
        stamp = replace(stamp, version=str(max(int(now), earlier + 1)))
    is_large = len(table) > tablemap.LARGEST_INLINE
    parts = await asyncio.to_thread(tablemap.split_table, table) if is_large else []
    names = tuple(f"rank-table-{job_uid}-{number}" for number in range(len(parts)))
    return Edition(table, replace(stamp, parts=names), tuple(parts))


class Publisher:
    def __init__(self, api: Api, watched: Informer[ConfigMap]) -> None:
        self._api = api
        self._watched = watched

    def last_stamp(self, job: Key) -> Stamp | None:
        current = self._watched.objects.get(map_key(job))
        return tablemap.stamp_of(current.metadata.annotations, current.data) if current else None

    async def publish(self, job: Key, owner: Owner | None, edition: Edition, awaiting: str = "") -> None:
        """Without an owner, no ConfigMap is made."""
        for name, part in zip(edition.stamp.parts, edition.parts, strict=True):
            if current := await self._current(Key(job.namespace, name), owner):
                await self._write(current, replace(current, binary_data={tablemap.PART_KEY: part}))
        if current := await self._current(map_key(job), owner):
            files = edition.files | ({tablemap.TABLE_FILE: INITIALIZING} if edition.parts else {})
            ours = {tablemap.STAMP: msgspec.json.encode(edition.stamp).decode(), tablemap.AWAITING: awaiting}
            annotations = current.metadata.annotations | ours
            if not awaiting:
                del annotations[tablemap.AWAITING]
            data = current.data | {name: content.decode() for name, content in files.items()}
            metadata = replace(current.metadata, annotations=annotations)
            await self._write(current, replace(current, metadata=metadata, data=data))

    async def _current(self, key: Key, owner: Owner | None) -> ConfigMap | None:
        """The watch has only those with our label, which one that a user made has not got yet."""
        if (watched := self._watched.objects.get(key)) or owner is None:
            return watched
        new = ConfigMap(WholeMetadata(key.name, key.namespace, owner_references=(owner,)))
        return await find(self._api, ConfigMap, "configmaps", key) or new

    async def _write(self, current: ConfigMap, wanted: ConfigMap) -> None:
        labels = wanted.metadata.labels | {tablemap.LABEL: "true"}
        wanted = replace(wanted, metadata=replace(wanted.metadata, labels=labels))
        if wanted != current:
            await write_config_map(self._api, self._watched, wanted)
