"""Which changes of pods can change a verdict. So a job of n pods is gone through a few times, not n times."""

from collections.abc import Callable
from typing import NamedTuple

from npukube.kube.objects import Key, Pod
from npukube.operator.tables.verdicts import Verdict
from npukube.wire.pod import RANK
from npukube.workloads.ranking import member_of
from npukube.workloads.tables import inputs_of


class _Seat(NamedTuple):
    job: Key
    uid: str
    rank: str | None


class _Grounds(NamedTuple):
    """What a verdict rests on."""

    blocker: Key | None
    ranked: frozenset[Key]
    spare: str


class Changes:
    def __init__(self, wake: Callable[[Key], None]) -> None:
        self._wake = wake
        self._grounds: dict[Key, _Grounds] = {}

    def stands(self, job: Key) -> bool:
        """Whether the job's last verdict still holds, as far as its pods go."""
        return job in self._grounds

    def note(self, job: Key, verdict: Verdict) -> None:
        self._grounds[job] = _Grounds(
            verdict.blocker, frozenset(pod.key for pod in verdict.ranked), verdict.spare
        )

    def forget(self, job: Key) -> None:
        self._grounds.pop(job, None)

    def clear(self) -> None:
        self._grounds.clear()

    def on_pod(self, before: Pod | None, after: Pod | None) -> None:
        was, now = _seat(before), _seat(after)
        if was != now:
            for seat, pod, has_left in ((was, before, True), (now, after, False)):
                if seat and pod and self._seat_matters(seat.job, pod.key, has_left):
                    self._upset(seat.job)
        elif now and before and after and self._inputs_matter(now.job, before, after):
            self._upset(now.job)

    def _seat_matters(self, job: Key, pod: Key, has_left: bool) -> bool:
        """Once every rank is taken, the other pods matter only in that one of them is named as waiting."""
        grounds = self._grounds.get(job)
        if grounds is None or not grounds.ranked or pod in grounds.ranked:
            return True
        return pod.name == grounds.spare if has_left else not grounds.spare

    def _inputs_matter(self, job: Key, before: Pod, after: Pod) -> bool:
        """While one pod holds the table up, what the others do changes nothing."""
        grounds = self._grounds.get(job)
        counts = grounds is None or (
            after.key in grounds.ranked if grounds.ranked else grounds.blocker in (None, after.key)
        )
        return counts and inputs_of(before) != inputs_of(after)

    def _upset(self, job: Key) -> None:
        self.forget(job)
        self._wake(job)


def _seat(pod: Pod | None) -> _Seat | None:
    job = member_of(pod) if pod else None
    return _Seat(job.key, pod.metadata.uid, pod.metadata.annotations.get(RANK)) if pod and job else None
