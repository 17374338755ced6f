"""Gangs on kube-scheduler: chips are held for all of a job's pods, and only then are the pods let go."""

import math
import time
import uuid
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from npukube.daemon.events import Notice, Recorder
from npukube.daemon.queue import WorkQueue
from npukube.domain.fitting import Fit, Refusal
from npukube.domain.pacing import backoff
from npukube.fleet.briefs import Brief
from npukube.fleet.ledger import Hold
from npukube.fleet.seating import Seating, is_pending
from npukube.kube.index import Index
from npukube.kube.objects import Loose, Pod
from npukube.kube.writes import for_each
from npukube.scheduler.gates import ADMISSION, Gates
from npukube.scheduler.reminders import Reminders, urgency
from npukube.scheduler.settings import Settings, is_gated
from npukube.workloads.jobs import JobRef, Kind, job_of

FIRST_PAUSE, LONGEST_PAUSE = 5, 300


@dataclass
class _Gang:
    """One admission: the pods that were let go together. After a restart, their annotation tells."""

    id: str = ""
    unbound: dict[str, Pod] = field(default_factory=dict)
    unsent: dict[str, Pod] = field(default_factory=dict)
    progress_at: float | None = None  # None while no admission is under way.
    not_before: float = 0
    pauses: Iterator[float] = field(default_factory=lambda: backoff(FIRST_PAUSE, LONGEST_PAUSE))
    is_examined: bool = False


class Gangs:
    def __init__(
        self,
        settings: Settings,
        seating: Seating,
        gates: Gates,
        reminders: Reminders,
        recorder: Recorder,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._settings = settings
        self._seating = seating
        self._ledger = seating.ledger
        self._gates = gates
        self._reminders = reminders
        self._recorder = recorder
        self._clock = clock
        self._gangs: dict[JobRef, _Gang] = {}
        self.queue = WorkQueue("gangs", self.reconcile)
        self._pending = Index(seating.pods, self._job_of_pending, self.queue.add)
        self._gated = Index(seating.pods, lambda pod: job_of(pod) if is_gated(pod) else None, self.queue.add)
        seating.pods.handlers.append(self._on_pod)
        for kind, jobs in seating.watches.jobs.items():
            jobs.handlers.append(self._job_handler(kind))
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
            self._gangs.pop(ref, None)
            return None
        gang = self._gangs.setdefault(ref, _Gang())
        if self._seating.job(ref) is None:
            await self._seating.watches.jobs[ref.kind].refresh(ref.key)
        brief = self._seating.brief_of_job(ref)
        if not gang.is_examined:
            self._adopt_partial(ref, gang)
        if gang.progress_at is not None and not gang.unbound:
            gang.progress_at = None
        if gang.progress_at is not None and self._clock() >= gang.progress_at + self._settings.gang_timeout:
            await self._give_up(ref, gang)
        if not any(uid in self._ledger.holds for uid in gang.unbound) and self._clock() >= gang.not_before:
            await self._admit(ref, brief, gang)
        await for_each(gang.unsent.values(), lambda pod: self._send(gang, pod))
        if gang.progress_at is not None:
            return max(0, gang.progress_at + self._settings.gang_timeout - self._clock())
        return pause if (pause := gang.not_before - self._clock()) > 0 else None

    async def _admit(self, ref: JobRef, brief: Brief | None, gang: _Gang) -> None:
        # So it is for each new pod but the last, and it must cost nothing to see.
        if brief and len(self._seating.members[ref]) == len(self._pending[ref]) < brief.minimum:
            return
        if not (brief and (count := self._seating.missing(brief))):
            for pod in self._pending[ref].values() if brief and brief.minimum > 1 else ():
                if self._reminders.waits_for_gang(pod):
                    self._reminders.wake(pod)
            await for_each(self._gated[ref].values(), self._gates.open)
            return
        if isinstance(plan := self._seating.plan(brief, count), Refusal):
            return
        pods = {pod.metadata.uid: pod for pod in self._pending[ref].values()}
        if not plan.keys() <= pods.keys():
            return  # Some are another scheduler's.
        for uid, spot in plan.items():
            self._ledger.hold(uid, Hold(pods[uid].key, spot.node, spot.devices, math.inf, spot.block))
        gang.id = gang.id if gang.progress_at is not None else uuid.uuid4().hex[:12]
        gang.unbound = {uid: pods[uid] for uid in plan}
        gang.unsent, gang.progress_at = dict(gang.unbound), self._clock()

    async def _send(self, gang: _Gang, pod: Pod) -> None:
        if hold := self._ledger.holds.get(pod.metadata.uid):
            await self._gates.nominate(pod, hold.node)
            await self._gates.open(self._seating.pods.objects.get(pod.key, pod), gang.id)
            gang.progress_at = self._clock()
        gang.unsent.pop(pod.metadata.uid, None)

    def _adopt_partial(self, ref: JobRef, gang: _Gang) -> None:
        """An earlier leader may have left an admission half bound."""
        gang.is_examined = True
        bound = {_admission(pod) for pod in self._seating.members[ref].values() if pod.spec.node_name}
        if left := [pod for pod in self._pending[ref].values() if _admission(pod) in bound - {""}]:
            gang.id, gang.progress_at = _admission(left[0]), self._clock()
            gang.unbound = {pod.metadata.uid: pod for pod in left}

    async def _give_up(self, ref: JobRef, gang: _Gang) -> None:
        """The pods that were bound go too, and their controller makes them anew."""
        members = self._seating.members[ref].values()
        started = [pod for pod in members if pod.spec.node_name and _admission(pod) == gang.id]
        stuck = list(gang.unbound.values())
        await for_each(started, self._gates.evict)
        await for_each(stuck, lambda pod: self._gates.nominate(pod, None))
        self._ledger.release(uid for uid in gang.unbound if self._ledger.node_of(uid) is None)
        gang.unbound, gang.unsent, gang.progress_at = {}, {}, None
        gang.not_before = self._clock() + next(gang.pauses)
        self.timeouts += 1
        if job := self._seating.job(ref):
            message = (
                f"kube-scheduler did not place pod {stuck[0].key.name} in time; "
                f"its events say why. The gang's chips are released, and {len(started)} bound pods deleted"
            )
            self._recorder.record(Notice(ref.kind.subject(job), "GangTimedOut", message))

    def _job_of_pending(self, pod: Pod) -> JobRef | None:
        is_ours = self._settings.is_for_kube_scheduler(pod) or is_gated(pod)
        return job_of(pod) if is_ours and is_pending(pod) else None

    def _on_pod(self, before: Pod | None, after: Pod | None) -> None:
        if not (before and (ref := job_of(before)) and (gang := self._gangs.get(ref))):
            return
        uid = before.metadata.uid
        if not (after and is_pending(after) and after.metadata.uid == uid):
            gang.unsent.pop(uid, None)
            if gang.unbound.pop(uid, None):
                gang.progress_at = self._clock()
                if self._ledger.node_of(uid) is None:
                    self._ledger.release([uid])

    def _job_handler(self, kind: Kind) -> Callable[[Loose | None, Loose | None], None]:
        def handle(before: Loose | None, after: Loose | None) -> None:
            if (job := after or before) and self._pending[ref := JobRef(kind, job.key)]:
                self.queue.add(ref)

        return handle


def _admission(pod: Pod) -> str:
    return pod.metadata.annotations.get(ADMISSION, "")
