"""Which pod has which rank."""

from collections.abc import Iterable, Mapping

from npukube.domain.numbers import whole_number
from npukube.kube.objects import Key, Pod
from npukube.wire.pod import RANK
from npukube.workloads.jobs import JobRef, belongs_to, job_of
from npukube.workloads.shapes import Shape


def member_of(pod: Pod) -> JobRef | None:
    """The job in which the pod can have a rank. One that has done its work keeps it."""
    job = job_of(pod)
    if job is None or not pod.npu_resources or pod.is_leaving:
        return None
    is_done = pod.status.phase == "Succeeded" and job.kind.runs_to_an_end
    return job if is_done or not pod.has_ended else None


def annotated_rank(pod: Pod) -> int | None:
    return whole_number(pod.metadata.annotations.get(RANK, ""))


def assign_ranks(shape: Shape, pods: Iterable[Pod]) -> dict[int, Pod]:
    """Ranks from 0 up to the job's size, each once. A surplus pod, as in a rollout, gets none.

    A pod keeps the rank in its annotation, else gets the one that its name implies, else the lowest free.
    Pods that already run have the first pick.
    """
    waiting = sorted(
        (pod for pod in pods if _is_to_stay(shape, pod)),
        key=lambda pod: (not pod.spec.node_name, pod.metadata.creation_timestamp or "", pod.metadata.name),
    )
    size = shape.size
    ranked: dict[int, Pod] = {}
    is_settled = {annotated_rank(pod) for pod in waiting}.issuperset(range(size))
    for wish in (_recorded_rank if is_settled else _chosen_rank, _implied_rank):
        left = []
        for pod in waiting:
            rank = wish(shape, pod)
            if rank is None or not 0 <= rank < size or ranked.setdefault(rank, pod) is not pod:
                left.append(pod)
        waiting = left
    free = (rank for rank in range(size) if rank not in ranked)
    return dict(sorted([*ranked.items(), *zip(free, waiting, strict=False)], key=lambda item: item[0]))


def spare_pod(shape: Shape, pods: Mapping[Key, Pod], ranked: Iterable[Pod]) -> str:
    """The name of one that waits for a rank, or nothing. One whose rank has been scaled away does not."""
    spare = (pods[key] for key in pods.keys() - {pod.key for pod in ranked})
    waiting = (pod for pod in spare if _is_to_stay(shape, pod) and (annotated_rank(pod) or 0) < shape.size)
    return min((pod.metadata.name for pod in waiting), default="")


def _is_to_stay(shape: Shape, pod: Pod) -> bool:
    """A pod that is named beyond the end of its task is about to be scaled away."""
    place = shape.place_of(pod)
    is_beyond = place is not None and not 0 <= place.index_in_task < place.task.replicas
    return belongs_to(pod, shape.job.metadata.uid) and not is_beyond


def _recorded_rank(_: Shape, pod: Pod) -> int | None:
    return annotated_rank(pod)


def _chosen_rank(shape: Shape, pod: Pod) -> int | None:
    rank, place = annotated_rank(pod), shape.place_of(pod)
    # The vendor's scheduler counts each task from 0, which says nothing about the job.
    return _implied_rank(shape, pod) if place and rank == place.index_in_task else rank


def _implied_rank(shape: Shape, pod: Pod) -> int | None:
    place = shape.place_of(pod)
    return place.first_rank + place.index_in_task if place else None
