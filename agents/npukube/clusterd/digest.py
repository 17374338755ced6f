"""The node ConfigMap. The vendor's scheduler reads only one, so past its limit detail must go."""

from collections.abc import Mapping
from typing import NamedTuple

from npukube.wire.clusterinfo import NODES, join, member
from npukube.wire.entries import NodeEntry, severity

# The API server allows 1 MiB of data.
MOST_BYTES = 2**20 - 2**10


class Digest(NamedTuple):
    text: str
    abridged: int = 0
    left_out: int = 0


def digest(entries: Mapping[str, NodeEntry]) -> Digest:
    """Every node's status comes before any node's faults, and in both the worst nodes come first."""
    whole = {node: member(NODES.entry_prefix + node, entries[node]) for node in sorted(entries)}
    if sum(map(len, whole.values())) < MOST_BYTES:
        return Digest(join(whole.values()))
    room, chosen = MOST_BYTES, {}
    for node in sorted(whole, key=lambda node: -severity(entries[node].node_status)):
        brief = _status_only(node, entries[node])
        if len(brief) >= room:
            break
        room -= len(brief)
        chosen[node] = brief
    abridged = len(chosen)
    for node, brief in chosen.items():
        if (extra := len(whole[node]) - len(brief)) < room:
            room -= extra
            chosen[node] = whole[node]
            abridged -= 1
    return Digest(join(text for _, text in sorted(chosen.items())), abridged, len(whole) - len(chosen))


def _status_only(node: str, entry: NodeEntry) -> bytes:
    # Readers strip the prefix if it is there, and need no other field.
    key = NODES.entry_prefix + node if node.startswith(NODES.entry_prefix) else node
    return member(key, {"NodeStatus": entry.node_status})
