"""Events on pods that cannot be placed. A scheduler's own say only that a resource is lacking."""

import asyncio
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from npukube.daemon.events import Notice, Recorder, Subject
from npukube.daemon.queue import WorkQueue
from npukube.fleet.seating import Seating, is_pending
from npukube.fleet.survey import why_pending
from npukube.kube.index import Index
from npukube.kube.objects import Key, Pod
from npukube.workloads.jobs import JobRef, job_of

REASON = "NPUsUnavailable"
# What may yet fit is reported only after this, and the counts in it are brought up to date so seldom.
PATIENCE, REVIEW_PERIOD = 3, 30
MOST_PODS = 20
# A look goes through all nodes. After each comes a rest so many times as long, in which pods are placed.
REST = 4

Group = JobRef | Key


@dataclass
class _Wait:
    next_look: float = 0
    is_new: bool = True


class Explainer:
    def __init__(
        self, seating: Seating, recorder: Recorder, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._seating = seating
        self._recorder = recorder
        self._clock = clock
        self._waits: dict[Group, _Wait] = {}
        self._turn = asyncio.Lock()
        self.queue = WorkQueue("explanations", self._explain)
        self._pending = Index(seating.pods, _group_of, self.queue.add)

    async def lead(self) -> None:
        try:
            await self.queue.run(lambda: filter(None, map(_group_of, self._seating.pods.objects.values())))
        finally:
            self._waits.clear()

    async def _explain(self, group: Group) -> float | None:
        if not self._pending[group]:
            self._waits.pop(group, None)
            self._recorder.stand((REASON, group), ())
            return None
        wait = self._waits.setdefault(group, _Wait())
        if (due := wait.next_look - self._clock()) > 0:
            return due
        async with self._turn:
            started = self._clock()
            notices = list(self._notices(group, only_lasting=wait.is_new))
            self._recorder.stand((REASON, group), notices)
            await asyncio.sleep(REST * (self._clock() - started))
        pause = PATIENCE if wait.is_new or not notices else REVIEW_PERIOD
        wait.next_look, wait.is_new = self._clock() + pause, False
        return pause

    def _notices(self, group: Group, only_lasting: bool) -> Iterator[Notice]:
        pods = itertools.islice(self._pending[group].values(), MOST_PODS)
        for _, alike in itertools.groupby(
            pods, lambda pod: (pod.constraints, self._seating.brief(pod).want(pod))
        ):
            first, *_ = same = list(alike)
            refusal = why_pending(self._seating, first)
            if refusal and (refusal.is_lasting or not only_lasting):
                subjects = [Subject("Pod", pod.key, pod.metadata.uid) for pod in same]
                if isinstance(group, JobRef) and (job := self._seating.job(group)):
                    subjects.append(group.kind.subject(job))
                yield from (Notice(subject, REASON, refusal.reason) for subject in subjects)


def _group_of(pod: Pod) -> Group | None:
    return job_of(pod) or pod.key if is_pending(pod) else None
