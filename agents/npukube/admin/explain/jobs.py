"""Why a job's pods do not all run."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec
from msgspec.structs import replace

from npukube.admin.causes import Cause, age
from npukube.admin.objects import Condition, Event, FullPod
from npukube.kube.objects import Loose, seconds_of

# The planning for each waiting pod looks at every node.
MOST_PODS = 20
_BAD_CONDITIONS = ("ReplicaFailure", "Failed", "Suspended")
# The present state says these better.
_RESTATED = ("NPUsUnavailable", "RankTableWaiting", "FailedScheduling")


def causes_of_pods(pods: Sequence[FullPod], causes_of: Callable[[FullPod], Iterable[Cause]]) -> list[Cause]:
    """A cause that several pods have is given once, with the next step for the first."""
    unbound = [pod for pod in pods if not pod.spec.node_name]
    alike: dict[tuple[str, str], tuple[Cause, list[str]]] = {}
    for pod in (*unbound[:MOST_PODS], *(pod for pod in pods if pod.spec.node_name)):
        for cause in causes_of(pod):
            alike.setdefault((cause.reason, cause.message), (cause, []))[1].append(pod.key.name)
    causes = [
        replace(cause, subject=f"pod {first}" + (f" +{len(others)}" if others else ""))
        for cause, (first, *others) in alike.values()
    ]
    if len(unbound) > MOST_PODS or len(causes) > MOST_PODS:
        causes[MOST_PODS:] = [
            Cause("More", f"more pods wait; these are the first {MOST_PODS} pods or causes")
        ]
    return causes


def condition_causes(job: Loose) -> Iterator[Cause]:
    try:
        conditions = msgspec.convert(job.status.get("conditions") or (), tuple[Condition, ...])
    except msgspec.ValidationError:  # Volcano's are of another shape in some versions.
        return
    for each in conditions:
        if each.type in _BAD_CONDITIONS and each.status == "True":
            yield Cause("JobCondition", f"{each.type}: {each.message or each.reason}")


def event_causes(warnings: Iterable[Event], now: float) -> Iterator[Cause]:
    """The latest of each reason."""
    timed = sorted(
        (
            (seconds_of(text), each)
            for each in warnings
            if (text := each.last_timestamp or each.metadata.creation_timestamp)
        ),
        key=lambda pair: pair[0],
    )
    for when, event in {event.reason: (when, event) for when, event in timed}.values():
        if event.reason not in _RESTATED:
            yield Cause("Event", f"{event.reason}, {age(now - when)} ago: {event.message}")
