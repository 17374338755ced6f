"""One attempt to start a gang."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass, field

from npukube.kube.objects import Pod
from npukube.scheduler.gates import ADMISSION


@dataclass
class Admission:
    """The pods that were let go together. They carry its id, by which a later leader can tell."""

    progress_at: float
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    uids: set[str] = field(default_factory=set)
    unbound: dict[str, Pod] = field(default_factory=dict)
    unsent: dict[str, Pod] = field(default_factory=dict)


def half_bound(members: Collection[Pod], now: float) -> Admission | None:
    """One that an earlier leader has left."""
    started = {_id_on(pod) for pod in members if pod.spec.node_name} - {""}
    waiting = (pod for pod in members if not pod.spec.node_name and _id_on(pod) in started)
    if (first := next(waiting, None)) is None:
        return None
    pods = {pod.metadata.uid: pod for pod in members if _id_on(pod) == _id_on(first)}
    unbound = {uid: pod for uid, pod in pods.items() if not pod.spec.node_name}
    return Admission(now, _id_on(first), set(pods), unbound)


def _id_on(pod: Pod) -> str:
    return pod.metadata.annotations.get(ADMISSION, "")
