"""Follows the Node's cordons and maintenance switch, and keeps them for a start without the API server."""

import asyncio
from typing import NoReturn

import msgspec

from npukube.daemon.cell import Cell, alarm_on
from npukube.daemon.links import Report
from npukube.daemon.store import Store
from npukube.deviceplugin.settings import Settings
from npukube.deviceplugin.snapshot import Picture, Snapshot
from npukube.domain.chips import ChipIds, ChipSpec
from npukube.domain.ids import PhysicalId, VnpuId
from npukube.domain.vnpus import Vnpu
from npukube.host import maintenance
from npukube.kube.api import ApiError
from npukube.kube.informer import Informer
from npukube.kube.objects import ConfigMap, Key, Node
from npukube.wire import cordon
from npukube.wire.cordon import Cordon

RETRY = 1


class KnownChip(msgspec.Struct, frozen=True):
    ids: ChipIds
    spec: ChipSpec | None
    numa_node: int | None
    vnpus: tuple[Vnpu, ...]
    leased: frozenset[VnpuId] = frozenset()


class Saved(msgspec.Struct, frozen=True):
    cordons: dict[PhysicalId, Cordon] = {}
    maintenance: Cordon | None = None
    # What the node had when maintenance began. They stay in its capacity while the driver is away.
    chips: tuple[KnownChip, ...] = ()


class Cordons:
    def __init__(
        self, settings: Settings, picture: Picture, node: Informer[Node], info: Informer[ConfigMap]
    ) -> None:
        self._key = Key("", settings.node_name)
        self._picture = picture
        self._node = node
        self._info = info
        self._store = Store(settings.state_dir / maintenance.SAVED_FILE, Saved, version=1)
        self.saved = Cell(self._store.load() or Saved())
        self.without_driver = self.saved.value.maintenance is not None
        picture.update(cordons=self.saved.value.cordons, maintenance=self.saved.value.maintenance)
        node.listeners.add(self._on_node)

    def needs_restart(self) -> bool:
        """Only what is on disk counts, since the next process goes by that."""
        return self.without_driver != (self.saved.value.maintenance is not None)

    async def run(self, report_disk: Report, report_api: Report) -> NoReturn:
        with alarm_on(self._node, self._info) as alarm:
            while True:
                asked = (
                    self._info.object.metadata.annotations.get(cordon.ASKED, "") if self._info.object else ""
                )
                problem = await self._reread_node() if asked != self._picture.value.answered else None
                report_api(problem)
                report_disk(unsaved := await self._save())
                if not (problem or unsaved):
                    self._picture.update(answered=asked)
                await alarm.sleep(RETRY if problem or unsaved else None)

    def _on_node(self) -> None:
        if node := self._node.object:
            annotations = node.metadata.annotations
            self._picture.update(
                cordons=cordon.cordons_of(annotations), maintenance=cordon.maintenance_of(annotations)
            )

    async def _reread_node(self) -> str | None:
        """The vendor's role cannot watch the Node, and even a watch may be behind the question."""
        try:
            await self._node.refresh(self._key)
        except ApiError as error:
            return str(error)
        return None

    async def _save(self) -> str | None:
        snapshot, before = self._picture.value, self.saved.value
        if (snapshot.cordons, snapshot.maintenance) == (before.cordons, before.maintenance):
            return None
        chips = before.chips if self.without_driver else _known_chips(snapshot)
        wanted = Saved(dict(snapshot.cordons), snapshot.maintenance, chips if snapshot.maintenance else ())
        try:
            await asyncio.to_thread(self._store.save, wanted)
        except OSError as error:
            return f"cannot save the cordons: {error}"
        self.saved.set(wanted)
        return None


def _known_chips(snapshot: Snapshot) -> tuple[KnownChip, ...]:
    return tuple(
        KnownChip(chip.ids, chip.spec, chip.numa_node, chip.vnpus, chip.leased)
        for chip in snapshot.chips.values()
    )
