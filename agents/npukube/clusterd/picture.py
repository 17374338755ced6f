"""What the cluster-info ConfigMaps should hold. It starts from what they do hold, and does no I/O."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from npukube.clusterd import marks, storage
from npukube.clusterd.digest import Digest, digest
from npukube.clusterd.marks import Silent
from npukube.clusterd.shards import Shards
from npukube.kube.objects import ConfigMap
from npukube.wire.clusterinfo import DEVICES, FAMILIES, NODES, NODES_NAME, SWITCHES, E, Family, family_of
from npukube.wire.entries import NodeEntry
from npukube.wire.reports import BadReportError

Find = Callable[[str], ConfigMap | None]


class Picture:
    def __init__(self, published: Mapping[str, str]) -> None:
        found: dict[Family[Any], dict[str, dict[str, Any]]] = {family: {} for family in FAMILIES}
        for name, text in published.items():
            if family := family_of(name):
                found[family][name] = family.decode(text) or {}
        self._shards: dict[Family[Any], Shards[Any]] = {
            family: Shards(family, found[family]) for family in (DEVICES, SWITCHES)
        }
        self._nodes: dict[str, NodeEntry] = found[NODES].get(NODES_NAME, {})
        self._last_good: dict[Family[Any], dict[str, Any]] = {
            family: {node: marks.as_reported(entry) for node, entry in self._entries(family).items()}
            for family in FAMILIES
        }
        self._digest: Digest | None = None
        # What is wrong with each report that is being ignored.
        self.problems: dict[tuple[Family[Any], str], str] = {}

    def names(self) -> Iterable[str]:
        return [NODES_NAME, *(name for shards in self._shards.values() for name in shards.names)]

    def nodes(self) -> set[str]:
        return {node for family in FAMILIES for node in self._entries(family)}

    def count(self, family: Family[Any]) -> int:
        return len(self._entries(family))

    def silent(self, reporter: str) -> dict[str, str]:
        marked = ((node, entry.silent or {}) for node, entry in self._nodes.items())
        return {node: versions[reporter] for node, versions in marked if reporter in versions}

    @property
    def digest(self) -> Digest:
        self._digest = self._digest or digest(self._nodes)
        return self._digest

    def text(self, name: str) -> str:
        shards = self._shards.get(family_of(name) or NODES)
        return shards.text(name) if shards else self.digest.text

    def update(self, node: str, find: Find, silent: Mapping[str, Silent]) -> set[str]:
        """Returns the ConfigMaps that have changed in more than a time."""
        devices, switches = self._read(DEVICES, node, find), self._read(SWITCHES, node, find)
        if devices:
            if stored := find(storage.PREFIX + node):
                devices = marks.with_storage_faults(devices, storage.decode(stored.data).values())
            devices = marks.following(self._entries(DEVICES).get(node), devices)
        changed = self._put(DEVICES, node, devices) | self._put(SWITCHES, node, switches)
        parts = marks.with_node_marks(node, self._read(NODES, node, find), switches, silent)
        if parts != self._nodes.pop(node, None):
            self._digest = None
            changed.add(NODES_NAME)
        if parts:
            self._nodes[node] = parts
        return changed

    def _entries(self, family: Family[Any]) -> Mapping[str, Any]:
        return self._nodes if family is NODES else self._shards[family].entries

    def _read(self, family: Family[E], node: str, find: Find) -> E | None:
        last_good: dict[str, E] = self._last_good[family]
        self.problems.pop((family, node), None)
        source = find(family.source_prefix + node)
        try:
            entry = family.read(node, source.data) if source else None
        except BadReportError as error:
            self.problems[family, node] = str(error)
            return last_good.get(node)
        if entry:
            last_good[node] = entry
        else:
            last_good.pop(node, None)
        return entry

    def _put(self, family: Family[E], node: str, entry: E | None) -> set[str]:
        can_wait = marks.differs_only_in_time(self._entries(family).get(node), entry)
        changed = self._shards[family].put(node, entry)
        return set() if can_wait and len(changed) == 1 else changed
