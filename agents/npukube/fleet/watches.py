"""The watches of nodes and of their reports."""

from collections.abc import Callable
from functools import partial
from typing import Any

from npukube.daemon.links import Links
from npukube.fleet.nodes import merge_states
from npukube.kube.api import Api
from npukube.kube.informer import Informer, selector
from npukube.kube.objects import ConfigMap, Key, Node
from npukube.wire import clusterinfo, deviceinfo, nodeinfo
from npukube.wire.nodestate import NodeState, NodeStates


class NodeWatches:
    """Reads both cluster-info and the nodes' own ConfigMaps, so that it needs no ClusterD."""

    def __init__(self, api: Api, links: Links, changed: Callable[[str], None] = lambda _: None) -> None:
        self._changed = changed
        self._gathered, self._own = NodeStates(), NodeStates()
        self.nodes = Informer(api, Node, "nodes", links.watching("nodes"))
        self.nodes.handlers.append(self._on_node)
        self.informers: list[Informer[Any]] = [self.nodes]
        for what, namespace, labels, states in (
            ("device reports", deviceinfo.NAMESPACE, deviceinfo.LABELS, self._own),
            ("node reports", nodeinfo.NAMESPACE, deviceinfo.LABELS, self._own),
            ("cluster-info ConfigMaps", clusterinfo.NAMESPACE, clusterinfo.LABELS, self._gathered),
        ):
            reports = Informer(
                api,
                ConfigMap,
                "configmaps",
                links.watching(what),
                namespace=namespace,
                labels=selector(labels),
            )
            reports.handlers.append(partial(self._on_report, states))
            self.informers.append(reports)

    def node(self, name: str) -> Node | None:
        return self.nodes.objects.get(Key("", name))

    def state(self, name: str) -> NodeState | None:
        return merge_states(self._gathered.get(name), self._own.get(name))

    def _on_node(self, before: Node | None, after: Node | None) -> None:
        if node := after or before:
            self._changed(node.metadata.name)

    def _on_report(self, states: NodeStates, before: ConfigMap | None, after: ConfigMap | None) -> None:
        if report := after or before:
            for name in states.take(report.metadata.name, after.data if after else None):
                self._changed(name)
