"""Nodes on which pods have been evicted for another, which is to get the room that they leave."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from npukube.domain.fitting import Want
from npukube.fleet.seating import Seating, is_pending
from npukube.kube.index import Index
from npukube.kube.objects import Key, Pod
from npukube.scheduler.gates import ADMISSION
from npukube.scheduler.reminders import Reminders

# From the end of the victims, for their node to report the chips free and for the pod to be tried again.
CLAIM_SECONDS = 30


class _Claim(NamedTuple):
    nodes: frozenset[str]
    until: float


class Preemptions:
    """A claim outlasts the nomination, which kube-scheduler clears if it tries the pod too early."""

    def __init__(
        self, seating: Seating, reminders: Reminders, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._ledger = seating.ledger
        self._pods = seating.pods
        self._reminders = reminders
        self._clock = clock
        self._claims: dict[Key, _Claim] = {}
        self._leaving = Index(seating.pods, _node_being_left, lambda _: None)
        seating.pods.handlers.append(self._on_pod)

    def claim(self, key: Key, nodes: Iterable[str]) -> None:
        """Victims may be gone before the nomination says which of several nodes was chosen."""
        earlier = self._claims.get(key)
        self._claims[key] = claim = _Claim(frozenset(nodes), self._clock() + CLAIM_SECONDS)
        if earlier:
            self._ledger.announce_room(earlier.nodes - claim.nodes)

    def closed_to(self, pods: Mapping[Key, Pod]) -> frozenset[str]:
        """As in kube-scheduler, a claim yields only to a higher priority."""
        claims = (
            claim.nodes
            for key, claim in self._claims.items()
            if key not in pods
            and any(pod.spec.priority <= self._pods.objects[key].spec.priority for pod in pods.values())
        )
        return frozenset[str]().union(*claims)

    def awaits_report(self, key: Key, want: Want) -> bool:
        """Whether the pod's victims have gone, and only their node has yet to say so."""
        claim = self._claims.get(key)
        return (
            any(self._ledger.site(node).fits_once_reported(want) for node in claim.nodes) if claim else False
        )

    def expire(self) -> None:
        for key, claim in list(self._claims.items()):
            if self._leaving[node := _nominee(self._pods.objects[key])]:
                self.claim(key, [node])
            elif claim.until < self._clock():
                self._drop(key)
                self._reminders.wake(key)

    def _drop(self, key: Key) -> None:
        if claim := self._claims.pop(key, None):
            self._ledger.announce_room(claim.nodes)

    def _on_pod(self, before: Pod | None, after: Pod | None) -> None:
        if after and is_pending(after):
            if (node := _nominee(after)) and not (before and _nominee(before) == node):
                self.claim(after.key, [node])
        elif before:
            self._drop(before.key)


def _nominee(pod: Pod) -> str:
    """The pods of a gang are nominated by us, and evict nobody."""
    return "" if ADMISSION in pod.metadata.annotations else pod.status.nominated_node_name


def _node_being_left(pod: Pod) -> str | None:
    return pod.spec.node_name if pod.is_leaving and pod.spec.node_name else None
