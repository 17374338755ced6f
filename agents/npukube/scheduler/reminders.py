"""Wakes pods that we have refused. kube-scheduler knows nothing of chips, and might wait five minutes."""

import sys
from collections import defaultdict
from collections.abc import Collection, Iterable

from npukube.daemon.queue import WorkQueue
from npukube.domain.fitting import Devices, Refusal, Want
from npukube.fleet.seating import Seating, is_pending
from npukube.kube.objects import Key, Pod
from npukube.scheduler.gates import Gates
from npukube.scheduler.settings import is_gated
from npukube.workloads.jobs import JobRef, job_of


class Reminders:
    def __init__(self, seating: Seating, gates: Gates) -> None:
        self._seating = seating
        self._gates = gates
        # The nodes that the scheduler had found fit. When another becomes so, it retries by itself.
        self._refused: dict[Key, frozenset[str]] = {}
        self._last_nodes: frozenset[str] = frozenset()
        self._for_job: dict[JobRef, set[Key]] = {}
        self._offered: set[str] = set()
        self.queue = WorkQueue("reminders", self.remind)
        seating.pods.handlers.append(self._on_pod)
        seating.ledger.on_expiry.append(self.wake)

    def refused_by(self, pod: Pod, nodes: Iterable[str]) -> None:
        # Pods that are refused in a row share one copy, or memory would grow with pods times nodes.
        if (known := frozenset(map(sys.intern, nodes))) != self._last_nodes:
            self._last_nodes = known
        if is_pending(pod):
            self._refused[pod.key] = self._last_nodes

    def refused_for_its_job(self, pod: Pod) -> None:
        if is_pending(pod) and (ref := job_of(pod)):
            self._for_job.setdefault(ref, set()).add(pod.key)

    def job_is_free(self, ref: JobRef) -> None:
        """Its pods wait for each other no longer."""
        for key in list(self._for_job.get(ref, ())):
            if not self._seating.brief(pod := self._seating.pods.objects[key]).problem:
                self._forget(pod)
                self.queue.add(key)

    def room_on(self, nodes: Collection[str]) -> None:
        """Wakes as many as there is room for, the most urgent first."""
        keys = (key for key, known in self._refused.items() if not known.isdisjoint(nodes))
        left: dict[str, Devices] = {}
        # Room only shrinks here, so no node is asked twice for what it has refused.
        hopeful: defaultdict[Want, set[str]] = defaultdict(lambda: set(nodes))
        for pod in sorted((self._seating.pods.objects[key] for key in keys), key=urgency):
            brief = self._seating.brief(pod)
            want = brief.want(pod)
            for name in self._refused[pod.key] & hopeful[want]:
                site = self._seating.ledger.site(name)
                free = left.get(name, site.free)
                if isinstance(found := site.offer_from(free, want), Refusal):
                    hopeful[want].remove(name)
                elif site.view and not self._seating.block_refusal(brief, pod, site.view):
                    left[name] = free - found.devices
                    self.wake(pod.key)
                    break
        self._offered |= left.keys()

    def offer_again(self) -> None:
        """A pod that was woken may have gone elsewhere, and left its room to the next."""
        nodes, self._offered = self._offered, set()
        if nodes:
            self.room_on(nodes)

    async def remind(self, key: Key) -> None:
        pod = self._seating.pods.objects.get(key)
        if pod and is_pending(pod) and (_is_stranded(pod) or not is_gated(pod)):
            await self._gates.open(pod)

    def wake(self, key: Key) -> None:
        if self._refused.pop(key, None) is not None:
            self.queue.add(key)

    def _forget(self, pod: Pod) -> None:
        self._refused.pop(pod.key, None)
        if (ref := job_of(pod)) and (keys := self._for_job.get(ref)):
            keys.discard(pod.key)
            if not keys:
                del self._for_job[ref]

    def _on_pod(self, before: Pod | None, after: Pod | None) -> None:
        if after and _is_stranded(after):
            self.queue.add(after.key)
        if before and not (after and is_pending(after) and job_of(after) == job_of(before)):
            self._forget(before)


def urgency(pod: Pod) -> tuple[int, str]:
    return -pod.spec.priority, pod.metadata.creation_timestamp or ""


def _is_stranded(pod: Pod) -> bool:
    """Orphaned, or made from a gated pod's YAML: no gang will lift its gate."""
    return is_gated(pod) and job_of(pod) is None
