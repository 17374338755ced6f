"""Keeps the node-info ConfigMap equal to the standing faults."""

from collections.abc import Callable

from msgspec.structs import replace

from npukube.daemon.cell import Cell
from npukube.kube.api import Api, ApiError, decode
from npukube.kube.configmaps import delete_config_map, write_config_map
from npukube.kube.informer import Informer
from npukube.kube.objects import ConfigMap, Key, Object, Owner, WholeMetadata, timestamp
from npukube.kube.paths import object_path
from npukube.noded.faults import Faults
from npukube.wire import nodeinfo
from npukube.wire.deviceinfo import LABELS

DAEMON_SET = Key(nodeinfo.NAMESPACE, "noded")


class NodeInfoPublisher:
    """It compares with the API server's copy and remembers no write, so one that failed is made again."""

    def __init__(
        self,
        api: Api,
        key: Key,
        watched: Informer[ConfigMap],
        standing: Callable[[], Faults],
        is_complete: Callable[[], bool],
        clock: Callable[[], float],
    ) -> None:
        self._api = api
        self._key = key
        self._watched = watched
        self._standing = standing
        self._is_complete = is_complete
        self._clock = clock
        self.is_current = Cell(False)

    async def reconcile(self) -> bool:
        # Asked first: a check may give its first answer during the write.
        is_complete = self._is_complete()
        try:
            has_written = await self._reconcile()
        except ApiError:
            self.is_current.set(False)
            raise
        self.is_current.set(is_complete)
        return has_written

    async def _reconcile(self) -> bool:
        current = self._watched.object
        if not (faults := self._standing()):
            if current:
                await delete_config_map(self._api, self._watched, current)
            return current is not None
        text = nodeinfo.encode({key: fault.level for key, fault in faults.items()})
        base = current or ConfigMap(
            WholeMetadata(self._key.name, self._key.namespace, owner_references=await self._owners())
        )
        data = dict(base.data)
        # ClusterD takes the time for the fault's, so it moves only with the report.
        if data.get(nodeinfo.REPORT_KEY) != text or nodeinfo.TIME_KEY not in data:
            data |= {nodeinfo.REPORT_KEY: text, nodeinfo.TIME_KEY: timestamp(self._clock())}
        wanted = replace(
            base, metadata=replace(base.metadata, labels=base.metadata.labels | LABELS), data=data
        )
        if wanted != current:
            await write_config_map(self._api, self._watched, wanted)
        return wanted != current

    async def _owners(self) -> tuple[Owner, ...]:
        """So that uninstalling NodeD leaves no node isolated for ever."""
        try:
            owner = decode(await self._api.request("GET", object_path("daemonsets", DAEMON_SET)), Object)
        except ApiError:
            return ()
        return (Owner("apps/v1", "DaemonSet", DAEMON_SET.name, owner.metadata.uid),)
