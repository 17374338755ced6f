"""ClusterD's parts, put together."""

import asyncio
from collections.abc import Iterable
from typing import NoReturn

from prometheus_client import Metric

from npukube.clusterd import metrics
from npukube.clusterd.gathering import Gathering, Settings
from npukube.clusterd.publish import Publisher
from npukube.clusterd.receiver import Receiver
from npukube.clusterd.sources import Sources, node_of
from npukube.daemon.events import Recorder
from npukube.daemon.links import Links
from npukube.daemon.queue import WorkQueue
from npukube.daemon.tasks import together
from npukube.kube.api import Api
from npukube.kube.leases import Lease
from npukube.kube.objects import Object
from npukube.wire.clusterinfo import NODES_NAME

COMPONENT = "npukube-clusterd"
# Reports that differ only in their time are written this often. A large cluster sends many a second.
SWEEP_PERIOD = 50


class Clusterd:
    def __init__(self, settings: Settings, api: Api, links: Links) -> None:
        self._settings = settings
        self._api = api
        self._sources = sources = Sources(api, links)
        self._gathering: Gathering | None = None
        # Links of its own: this is to be logged, and not to make us unready.
        self._report_room = Links().reporter("cluster-info", "room")
        self._queue = WorkQueue("cluster-info", Publisher(api, sources.config_maps, self._text).reconcile)
        self.receiver = Receiver(api, sources)
        self.informers = sources.all
        self.queues = [self._queue]
        sources.nodes.handlers.append(self._node_changed)
        for informer in (sources.device_reports, sources.config_maps, sources.heartbeats):
            informer.handlers.append(self._object_changed)

    async def lead(self) -> None:
        """Another leader may have written since our last term, so each starts from what is published."""
        recorder = Recorder(self._api, COMPONENT)
        self._gathering = gathering = Gathering(self._settings, self._sources, recorder, self._queue.add)
        try:
            await together(
                self._queue.run(self._names), gathering.call_the_roll(), self._sweep(), recorder.run()
            )
        finally:
            self._gathering = None
            self._report_room(None)

    def metrics(self) -> Iterable[Metric]:
        return metrics.collect(self.receiver, self._gathering)

    def _names(self) -> set[str]:
        assert self._gathering
        return {*self._gathering.picture.names(), *self._sources.outputs()}

    def _text(self, name: str) -> str:
        assert self._gathering
        picture = self._gathering.picture
        if name == NODES_NAME:
            self._report_room(f"{name} has no room for every node" if picture.digest.left_out else None)
        return picture.text(name)

    async def _sweep(self) -> NoReturn:
        while True:
            names = sorted(self._names())
            for name in names:
                await asyncio.sleep(SWEEP_PERIOD / len(names))
                self._queue.add(name)

    def _node_changed(self, before: Object | None, after: Object | None) -> None:
        if self._gathering and not (before and after) and (node := before or after):
            self._gathering.hear(node.metadata.name)
            self._gathering.show(node.metadata.name)

    def _object_changed(self, before: Object | None, after: Object | None) -> None:
        if not (self._gathering and (found := after or before)):
            return
        if not (node := node_of(found.metadata.name)):
            self._queue.add(found.metadata.name)
        elif self._gathering.hear(node) or not isinstance(found, Lease):
            self._gathering.show(node)
