"""Which node is in which shard. A node stays where it is, so a change concerns one ConfigMap."""

from collections.abc import Iterable, Mapping
from itertools import count
from typing import Generic

from npukube.wire.clusterinfo import E, Family, join, member

# About 40 KiB of healthy nodes: quick to write, and for every scheduler to read again.
MOST_NODES = 100
MOST_BYTES = 800 * 2**10


class Shards(Generic[E]):
    def __init__(self, family: Family[E], published: Mapping[str, Mapping[str, E]]) -> None:
        """Goes on from what is published. Shards that are too full, like the vendor's, are split."""
        self._family = family
        self._members: dict[str, dict[str, bytes]] = {name: {} for name in published}
        self._homes: dict[str, str] = {}
        self.entries: dict[str, E] = {}
        for name, entries in sorted(published.items()):
            for node, entry in entries.items():
                if node not in self.entries or entry.update_time > self.entries[node].update_time:
                    self._homes[node], self.entries[node] = name, entry
        homes, self._homes = self._homes, {}
        encoded = {node: member(family.entry_prefix + node, entry) for node, entry in self.entries.items()}
        for node, name in homes.items():
            if self._has_room(name, encoded[node]):
                self._place(node, name, encoded.pop(node))
        for node, text in encoded.items():
            self._place(node, self._first_with_room(text), text)

    @property
    def names(self) -> Iterable[str]:
        return self._members.keys()

    def text(self, name: str) -> str:
        return join(text for _, text in sorted(self._members.get(name, {}).items()))

    def put(self, node: str, entry: E | None) -> set[str]:
        """Returns the shards that have changed. A node moves only if it outgrows its shard."""
        if self.entries.get(node) == entry:
            return set()
        if home := self._homes.pop(node, ""):
            del self._members[home][node], self.entries[node]
        if entry is None:
            return {home}
        text = member(self._family.entry_prefix + node, entry)
        name = home if home and self._has_room(home, text) else self._first_with_room(text)
        self._place(node, name, text)
        self.entries[node] = entry
        return {home, name} - {""}

    def _place(self, node: str, name: str, text: bytes) -> None:
        self._members.setdefault(name, {})[node] = text
        self._homes[node] = name

    def _has_room(self, name: str, text: bytes) -> bool:
        members = self._members.get(name)
        if not members:
            return True
        return len(members) < MOST_NODES and sum(map(len, members.values())) + len(text) < MOST_BYTES

    def _first_with_room(self, text: bytes) -> str:
        return next(name for name in map(self._family.shard_name, count()) if self._has_room(name, text))
