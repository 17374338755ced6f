"""The last word on a pod's chips, just before it is bound. Both schedulers end here."""

import time
from collections.abc import Callable

from npukube.domain.fitting import Devices, Refusal
from npukube.fleet.briefs import Brief
from npukube.fleet.ledger import UNKNOWN_NODE, Hold
from npukube.fleet.planning import Spot
from npukube.fleet.seating import Seating
from npukube.kube.api import ApiError
from npukube.kube.objects import Pod
from npukube.scheduler.annotations import binding_annotations

# A Binding is given up after the first, and its chips are kept until the second.
BINDING_SECONDS, COMMIT_SECONDS = 10, 15


def in_flight(hold: Hold) -> Refusal:
    return Refusal(f"an earlier Binding, to {hold.node}, may still arrive")


class Commits:
    def __init__(self, seating: Seating, clock: Callable[[], float] = time.monotonic) -> None:
        self._seating = seating
        self._ledger = seating.ledger
        self._clock = clock
        self.count = 0

    def commit(self, pod: Pod, node: str, advice: Spot | None = None) -> dict[str, str] | Refusal:
        """Holds the chips, and returns the Binding's annotations. Asked again, it gives the same chips."""
        uid, brief = pod.metadata.uid, self._seating.brief(pod)
        hold, view = self._ledger.holds.get(uid), self._ledger.site(node).view
        if view is None or pod.spec.node_name:
            return Refusal(f"the pod is already on {pod.spec.node_name}") if view else UNKNOWN_NODE
        preferred = Spot(hold.node, hold.devices, hold.block) if hold else advice
        found = self._seating.block_refusal(brief, pod, view) or self.chips(pod, brief, node, preferred)
        if isinstance(found, Refusal):
            return found
        rank = self._seating.ranks(brief).of_pod.get(uid)
        block = preferred.block if preferred else None
        if block is None and brief.block_size and rank is not None:
            block = rank // brief.block_size
        until = self._clock() + COMMIT_SECONDS
        self._ledger.hold(uid, Hold(pod.key, node, found, until, block, is_committed=True, rank=rank))
        self.count += 1
        return binding_annotations(pod, brief, view, found, rank, block, time.time_ns())

    def chips(self, pod: Pod, brief: Brief, node: str, preferred: Spot | None) -> Devices | Refusal:
        """The preferred ones if they are still free and healthy, else the best."""
        if brief.problem:
            return Refusal(brief.problem, is_lasting=True)
        site, want = self._ledger.site(node), brief.want(pod)
        free = self._ledger.free_for(pod.metadata.uid, node)
        liked = preferred.devices & free if preferred and preferred.node == node else frozenset()
        if isinstance(found := site.offer_from(liked, want), Refusal):
            found = site.offer_from(free, want)
        if isinstance(found, Refusal):
            return found
        # The chips of an earlier attempt could not be given up, and would not be watched over either.
        hold = self._ledger.holds.get(pod.metadata.uid)
        if hold and hold.is_committed and (hold.node, hold.devices) != (node, found.devices):
            return in_flight(hold)
        return found.devices

    async def expire(self) -> None:
        """A committed hold goes only once the API server has said that its pod is not bound."""
        for uid, hold in [each for each in self._ledger.holds.items() if each[1].until < self._clock()]:
            try:
                if hold.is_committed:
                    await self._seating.pods.refresh(hold.pod)
            except ApiError:
                continue
            if self._ledger.holds.get(uid) is hold:
                self._ledger.expire(uid)
