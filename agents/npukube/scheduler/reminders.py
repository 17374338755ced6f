"""Wakes pods that we have refused. kube-scheduler knows nothing of chips, and might wait five minutes."""

import sys
import time
from collections.abc import Collection, Iterable

from npukube.daemon.queue import WorkQueue
from npukube.domain.fitting import Devices, Fit
from npukube.fleet.seating import Seating, is_pending
from npukube.kube.api import Api
from npukube.kube.objects import Key, Pod
from npukube.kube.writes import annotate_pod

RETRY = "npukube.io/retry"


class Reminders:
    def __init__(self, api: Api, seating: Seating) -> None:
        self._api = api
        self._seating = seating
        # The nodes that the scheduler had found fit. When another becomes so, it retries by itself.
        self._refused: dict[Key, frozenset[str]] = {}
        self._for_gang: set[Key] = set()
        self.queue = WorkQueue("reminders", self._remind)
        seating.pods.handlers.append(self._on_pod)

    def refused(self, pod: Pod, nodes: Iterable[str], for_gang: bool) -> None:
        if for_gang:
            self._for_gang.add(pod.key)
        elif is_pending(pod):
            self._refused[pod.key] = frozenset(map(sys.intern, nodes))

    def room_on(self, nodes: Collection[str]) -> None:
        """Wakes as many as there is room for, the most urgent first."""
        pods = (
            self._seating.pods.objects[key]
            for key, known in self._refused.items()
            if not known.isdisjoint(nodes)
        )
        left: dict[str, Devices] = {}
        for pod in sorted(pods, key=urgency):
            brief = self._seating.brief(pod)
            for name in () if brief.problem else self._refused[pod.key].intersection(nodes):
                site = self._seating.ledger.site(name)
                free = left.get(name, site.free)
                if isinstance(found := site.offer_from(free, brief.want(pod)), Fit):
                    left[name] = free - found.devices
                    self.wake(pod)
                    break

    def wake(self, pod: Pod) -> None:
        self._refused.pop(pod.key, None)
        self._for_gang.discard(pod.key)
        self.queue.add(pod.key)

    def waits_for_gang(self, pod: Pod) -> bool:
        return pod.key in self._for_gang

    async def _remind(self, key: Key) -> None:
        if (pod := self._seating.pods.objects.get(key)) and is_pending(pod):
            await annotate_pod(self._api, self._seating.pods, pod, {RETRY: str(time.time_ns())})

    def _on_pod(self, before: Pod | None, after: Pod | None) -> None:
        if before and not (after and is_pending(after)):
            self._refused.pop(before.key, None)
            self._for_gang.discard(before.key)


def urgency(pod: Pod) -> tuple[int, str]:
    return -pod.spec.priority, pod.metadata.creation_timestamp or ""
