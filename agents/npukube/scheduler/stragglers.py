"""Gangs that Volcano has bound in part. It decides for all at once, but a Binding can still be refused."""

import hashlib
import time
from collections.abc import Callable

from npukube.daemon.events import Notice, Recorder
from npukube.daemon.queue import WorkQueue
from npukube.fleet.briefs import Brief
from npukube.fleet.seating import Seating, is_pending
from npukube.kube.index import Index
from npukube.kube.objects import Pod
from npukube.kube.writes import for_each
from npukube.scheduler.gates import Gates
from npukube.scheduler.settings import Settings
from npukube.wire.pod import NEEDS_CHIPS
from npukube.workloads.jobs import JobRef, job_of

# Which pods the job had when this one was bound. While it still has the same, it cannot have been running
# and lost one. So a job that waits for a replacement is never taken back, whichever leader looks.
ROSTER = "npukube.io/roster"


class Stragglers:
    def __init__(
        self,
        settings: Settings,
        seating: Seating,
        gates: Gates,
        recorder: Recorder,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._timeout = settings.gang_timeout
        self._seating = seating
        self._gates = gates
        self._recorder = recorder
        self._clock = clock
        self._progress: dict[JobRef, tuple[int, float]] = {}
        self.queue = WorkQueue("stragglers", self._reconcile)
        self._pending = Index(seating.pods, _job_of_pending, self.queue.add)
        self.timeouts = 0

    async def lead(self) -> None:
        try:
            await self.queue.run(
                lambda: filter(None, map(_job_of_pending, self._seating.pods.objects.values()))
            )
        finally:
            self._progress.clear()

    def annotations(self, pod: Pod) -> dict[str, str]:
        """For the pod's Binding."""
        brief = self._seating.brief(pod)
        return {ROSTER: self._roster(brief)} if brief.minimum > 1 else {}

    async def _reconcile(self, ref: JobRef) -> float | None:
        if not (waiting := len(self._pending[ref])):
            self._progress.pop(ref, None)
            return None
        if self._progress.get(ref, (0, 0))[0] != waiting:
            self._progress[ref] = waiting, self._clock()
        if (left := self._progress[ref][1] + self._timeout - self._clock()) > 0:
            return left
        if self._half_bound(ref):
            # Our watch may be behind, and the job running.
            await for_each(self._pending[ref], self._seating.pods.refresh)
        if (bound := self._half_bound(ref)) and (job := self._seating.job(ref)):
            await for_each(bound, self._gates.evict)
            self.timeouts += 1
            message = f"Volcano bound only {len(bound)} of the gang's pods in time. They are deleted"
            self._recorder.record(Notice(ref.kind.subject(job), "GangTimedOut", message))
        self._progress[ref] = waiting, self._clock()
        return self._timeout

    def _half_bound(self, ref: JobRef) -> list[Pod]:
        if (brief := self._seating.brief_of_job(ref)) is None:
            return []
        placed, roster = self._seating.roll(brief).placed, self._roster(brief)
        never_ran = all(pod.metadata.annotations.get(ROSTER) == roster for pod in placed)
        return placed if never_ran and len(placed) < brief.minimum else []

    def _roster(self, brief: Brief) -> str:
        uids = self._seating.ranks(brief).uids.values()
        return hashlib.sha256(f"{brief.minimum} {' '.join(uids)}".encode()).hexdigest()[:16]


def _job_of_pending(pod: Pod) -> JobRef | None:
    return job_of(pod) if NEEDS_CHIPS in pod.metadata.annotations and is_pending(pod) else None
