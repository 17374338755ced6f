"""Everything that ClusterD watches."""

from typing import Any

from npukube.clusterd import storage
from npukube.daemon.cell import until
from npukube.daemon.links import Links
from npukube.kube.api import Api
from npukube.kube.informer import Informer, selector
from npukube.kube.leases import Lease
from npukube.kube.objects import ConfigMap, Key, Object
from npukube.wire import clusterinfo, deviceinfo, nodeinfo


class Sources:
    def __init__(self, api: Api, links: Links) -> None:
        self.nodes = Informer(api, Object, "nodes", links.watching("nodes"))
        self.device_reports = Informer(
            api, ConfigMap, "configmaps", links.watching("device reports"),
            namespace=deviceinfo.NAMESPACE, labels=selector(deviceinfo.LABELS),
            keep=lambda found: found.metadata.name.startswith(deviceinfo.PREFIX),
        )  # fmt: skip
        # Not by label: an output that has lost its label must still be seen, to be repaired.
        self.config_maps = Informer(
            api, ConfigMap, "configmaps", links.watching("ConfigMaps"),
            namespace=clusterinfo.NAMESPACE, keep=_concerns_us,
        )  # fmt: skip
        self.heartbeats = Informer(
            api, Lease, "leases", links.watching("heartbeats"),
            namespace=nodeinfo.NAMESPACE, labels=selector(nodeinfo.HEARTBEAT_LABELS),
            keep=lambda found: found.metadata.name.startswith(nodeinfo.HEARTBEAT_PREFIX),
        )  # fmt: skip
        self.all: tuple[Informer[Any], ...] = (
            self.nodes,
            self.device_reports,
            self.config_maps,
            self.heartbeats,
        )

    async def synced(self) -> None:
        await until(lambda: all(each.synced for each in self.all), *self.all)

    def node(self, name: str) -> Object | None:
        return self.nodes.objects.get(Key("", name))

    def config_map(self, name: str) -> ConfigMap | None:
        if name.startswith(deviceinfo.PREFIX):
            return self.device_reports.objects.get(Key(deviceinfo.NAMESPACE, name))
        return self.config_maps.objects.get(Key(clusterinfo.NAMESPACE, name))

    def outputs(self) -> dict[str, str]:
        named = ((key.name, found) for key, found in self.config_maps.objects.items())
        return {name: found.data.get(name, "") for name, found in named if clusterinfo.family_of(name)}


def node_of(name: str) -> str:
    """The node that a ConfigMap or a Lease of that name is about. Empty if none."""
    prefixes = deviceinfo.PREFIX, nodeinfo.PREFIX, nodeinfo.HEARTBEAT_PREFIX, storage.PREFIX
    return next((name.removeprefix(prefix) for prefix in prefixes if name.startswith(prefix)), "")


def _concerns_us(found: ConfigMap) -> bool:
    name = found.metadata.name
    if name.startswith(nodeinfo.PREFIX):
        return deviceinfo.LABELS.items() <= found.metadata.labels.items()
    return name.startswith(storage.PREFIX) or clusterinfo.family_of(name) is not None
