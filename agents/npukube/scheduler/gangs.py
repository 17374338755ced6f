"""Gangs on kube-scheduler: chips are held for all of a job's pods, and only then are the pods let go."""

import math
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import partial

from npukube.daemon.events import Notice, Recorder
from npukube.daemon.queue import WorkQueue
from npukube.domain.fitting import Fit, Refusal
from npukube.domain.pacing import backoff
from npukube.fleet.ledger import Hold
from npukube.fleet.seating import Seating, is_pending
from npukube.kube.index import Index
from npukube.kube.objects import Key, Loose, Pod
from npukube.kube.writes import for_each
from npukube.scheduler.admissions import Admission, half_bound
from npukube.scheduler.gates import Gates
from npukube.scheduler.preemptions import Preemptions
from npukube.scheduler.reminders import Reminders, urgency
from npukube.scheduler.settings import Settings, is_gated
from npukube.wire.pod import GATE
from npukube.workloads.jobs import JobRef, Kind, job_of
from npukube.workloads.ranking import member_of

FIRST_PAUSE, LONGEST_PAUSE = 5, 300


@dataclass
class _Gang:
    admission: Admission | None
    not_before: float = 0
    pauses: Iterator[float] = field(default_factory=lambda: backoff(FIRST_PAUSE, LONGEST_PAUSE))
    shunned: frozenset[str] = frozenset()  # Nodes that kube-scheduler did not take in earlier attempts.


class Gangs:
    def __init__(
        self,
        settings: Settings,
        seating: Seating,
        gates: Gates,
        reminders: Reminders,
        preemptions: Preemptions,
        recorder: Recorder,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._settings = settings
        self._seating = seating
        self._ledger = seating.ledger
        self._gates = gates
        self._reminders = reminders
        self._preemptions = preemptions
        self._recorder = recorder
        self._clock = clock
        self._gangs: dict[JobRef, _Gang] = {}
        self.queue = WorkQueue("gangs", self.reconcile)
        self._pending = Index(seating.pods, self._job_of_pending, self.queue.add)
        self._gated = Index(seating.pods, lambda pod: job_of(pod) if is_gated(pod) else None, self.queue.add)
        seating.pods.handlers.append(self._on_pod)
        seating.ledger.on_expiry.append(self._on_expiry)
        for kind, jobs in seating.watches.jobs.items():
            jobs.handlers.append(partial(self._on_job, kind))
        self.timeouts = 0

    async def lead(self) -> None:
        pending = sorted(filter(is_pending, self._seating.pods.objects.values()), key=urgency)
        try:
            await self.queue.run(lambda: filter(None, map(self._job_of_pending, pending)))
        finally:
            self._gangs.clear()

    def room_on(self, nodes: Collection[str]) -> None:
        firsts = {ref: pod for ref in self._gangs if (pod := next(iter(self._pending[ref].values()), None))}
        for ref, pod in sorted(firsts.items(), key=lambda item: urgency(item[1])):
            wants = self._seating.brief(pod).wants()
            if any(isinstance(self._ledger.site(name).offer(want), Fit) for name in nodes for want in wants):
                self.queue.add(ref)

    async def reconcile(self, ref: JobRef) -> float | None:
        if not self._pending[ref]:
            if gang := self._gangs.pop(ref, None):
                self._release(gang)  # Its pods had our gate, but wait for another scheduler.
            return None
        if (gang := self._gangs.get(ref)) is None:
            gang = self._gangs[ref] = _Gang(half_bound(self._seating.members[ref].values(), self._clock()))
        if self._seating.job(ref) is None:
            await self._seating.watches.jobs[ref.kind].refresh(ref.key)
        if gang.admission and self._time_left(gang.admission) <= 0:
            # Our watch may be behind, and the job running.
            await for_each(gang.admission.unbound.values(), lambda pod: self._seating.pods.refresh(pod.key))
        if gang.admission and not gang.admission.unbound:
            gang.admission = None
        if gang.admission and self._time_left(gang.admission) <= 0:
            await self._give_up(ref, gang, gang.admission)
        if not any(self._held(gang)) and self._clock() >= gang.not_before:
            await self._admit(ref, gang)
        if admission := gang.admission:
            # All are marked before any can be bound, so that a later leader knows the whole admission.
            await for_each(admission.unsent, partial(self._nominate, admission))
            await for_each(admission.unsent, partial(self._let_go, admission))
            return max(0, self._time_left(admission))
        return pause if (pause := gang.not_before - self._clock()) > 0 else None

    async def _admit(self, ref: JobRef, gang: _Gang) -> None:
        brief = self._seating.brief_of_job(ref)
        # So it is for each new pod but the last, and it must cost nothing to see.
        if brief and len(self._seating.members[ref]) == len(self._pending[ref]) < brief.minimum:
            return
        if not (brief and (count := self._seating.missing(brief))):
            self._reminders.job_is_free(ref)
            await for_each(self._gated[ref].values(), self._gates.open)
            return
        claimed = self._preemptions.closed_to(self._pending[ref])
        plan = self._seating.plan(brief, count, claimed | gang.shunned)
        if isinstance(plan, Refusal) and gang.shunned:
            plan, gang.shunned = self._seating.plan(brief, count, claimed), frozenset()
        pods = {pod.metadata.uid: pod for pod in self._pending[ref].values() if _has_no_other_gate(pod)}
        # Nothing is held while some wait for another scheduler, or at the gate of a queue manager.
        if isinstance(plan, Refusal) or not plan.keys() <= pods.keys():
            return
        gang.admission = admission = gang.admission or Admission(self._clock())
        for uid, spot in plan.items():
            self._ledger.hold(uid, Hold(pods[uid].key, spot.node, spot.devices, math.inf, spot.block))
            admission.uids.add(uid)
            admission.unbound[uid] = admission.unsent[uid] = pods[uid]

    async def _nominate(self, admission: Admission, uid: str) -> None:
        if (pod := admission.unsent.get(uid)) and (hold := self._ledger.holds.get(uid)):
            await self._gates.nominate(pod, hold.node, admission.id)

    async def _let_go(self, admission: Admission, uid: str) -> None:
        if pod := admission.unsent.get(uid):
            await self._gates.open(self._seating.pods.objects.get(pod.key, pod))
            admission.unsent.pop(uid, None)
            admission.progress_at = self._clock()

    async def _give_up(self, ref: JobRef, gang: _Gang, admission: Admission) -> None:
        stuck, brief = list(admission.unbound.values()), self._seating.brief_of_job(ref)
        gang.shunned |= {self._ledger.holds[uid].node for uid in self._held(gang)}
        # Other pods may have made up the number, or the number may have been lowered.
        if not brief or sum(bool(pod.spec.node_name) for pod in self._members(ref)) >= brief.minimum:
            self._release(gang)
            gang.admission = None
            return
        try:
            deleted = await self._take_back(ref, admission)
        finally:
            self._release(gang)
        gang.admission, gang.not_before = None, self._clock() + next(gang.pauses)
        self.timeouts += 1
        message = (
            f"kube-scheduler did not place pod {stuck[0].key.name} in time; "
            f"its events say why. The gang's chips are released, and {deleted} bound pods deleted"
        )
        self._recorder.record(Notice(ref.kind.subject(brief.shape.job), "GangTimedOut", message))
        await for_each(admission.unbound.values(), lambda pod: self._gates.nominate(pod, None, None))

    async def _take_back(self, ref: JobRef, admission: Admission) -> int:
        """Deletes those that are bound, or are being bound meanwhile. Their controller makes them anew."""
        left = set(admission.uids)
        while placed := {uid for uid in left if self._ledger.node_of(uid)}:
            await for_each(
                (pod for pod in self._members(ref) if pod.metadata.uid in placed), self._gates.evict
            )
            left -= placed
        return len(admission.uids) - len(left)

    def _members(self, ref: JobRef) -> Collection[Pod]:
        return self._seating.members[ref].values()

    def _time_left(self, admission: Admission) -> float:
        return admission.progress_at + self._settings.gang_timeout - self._clock()

    def _held(self, gang: _Gang) -> Iterator[str]:
        """The pods that have a hold and no Binding on its way."""
        for uid in gang.admission.unbound if gang.admission else ():
            if (hold := self._ledger.holds.get(uid)) and not hold.is_committed:
                yield uid

    def _release(self, gang: _Gang) -> None:
        self._ledger.release(self._held(gang))
        if gang.admission:
            gang.admission.unsent.clear()

    def _job_of_pending(self, pod: Pod) -> JobRef | None:
        is_ours = self._settings.is_for_kube_scheduler(pod) or is_gated(pod)
        return job_of(pod) if is_ours and is_pending(pod) else None

    def _on_pod(self, before: Pod | None, after: Pod | None) -> None:
        if not (before and (ref := member_of(before)) and (gang := self._gangs.get(ref))):
            return
        uid = before.metadata.uid
        has_left = not (after and after.metadata.uid == uid and member_of(after) == ref)
        if has_left:
            # The holds are no longer those of a whole gang. It is planned anew, or holds nothing.
            self._release(gang)
            self.queue.add(ref)
        if (admission := gang.admission) and (has_left or (after and not is_pending(after))):
            admission.unsent.pop(uid, None)
            if admission.unbound.pop(uid, None):
                admission.progress_at = self._clock()

    def _on_expiry(self, key: Key) -> None:
        pod = self._seating.pods.objects.get(key)
        if pod and (ref := job_of(pod)) and (gang := self._gangs.get(ref)):
            self._release(gang)
            self.queue.add(ref)

    def _on_job(self, kind: Kind, before: Loose | None, after: Loose | None) -> None:
        if (job := after or before) and self._pending[ref := JobRef(kind, job.key)]:
            self.queue.add(ref)


def _has_no_other_gate(pod: Pod) -> bool:
    return all(gate.name == GATE for gate in pod.spec.scheduling_gates)
