"""What a job asks of the scheduler, from the vendor's annotations and labels. None is required."""

from typing import NamedTuple

from npukube.domain.devices import is_slice_resource
from npukube.domain.fitting import Want
from npukube.kube.objects import Loose, Pod
from npukube.wire.tablemap import MOST_PODS
from npukube.workloads.demands import total_demand
from npukube.workloads.jobs import JobRef, Kind
from npukube.workloads.shapes import Shape, ShapeError, Task, chips_wanted, shape_of
from npukube.workloads.superpods import BLOCK_SIZE, POLICY, block_chips, is_soft, uses_super_pods

_MINIMUMS = ("huawei.com/schedule_minAvailable", "scheduling.volcano.sh/group-min-member")


class Brief(NamedTuple):
    shape: Shape
    style: Want  # Without the counts, which are each pod's own.
    minimum: int = 1  # Pods that start together or not at all.
    block_size: int = 0  # In pods. 0 outside super pods.
    is_soft: bool = False
    problem: str = ""  # Why no cluster could run it.

    @property
    def has_ranks(self) -> bool:
        return self.shape.wants_table or self.minimum > 1 or self.block_size > 0

    def wants(self) -> set[Want]:
        return {self.want(task.template) for task in self.shape.tasks}

    def want(self, pod: Pod) -> Want:
        counts = tuple((resource, total_demand(pod, resource)) for resource in sorted(pod.npu_resources))
        return self.style._replace(counts=counts)


def brief_of(kind: Kind, job: Loose) -> Brief | None:
    """None if it cannot be read, or has no pod with chips."""
    try:
        shape = shape_of(kind, job)
    except ShapeError:
        return None
    return _brief(shape) if shape.size else None


def brief_of_lone(pod: Pod) -> Brief:
    """For a pod of no job that we know. Another operator's may well need the network."""
    task = Task("", 1, pod, chips_wanted(pod), 0)
    brief = _brief(
        Shape(JobRef(Kind.DEPLOYMENT, pod.key), Loose(pod.metadata), (task,), has_ended=False), True
    )
    return brief._replace(style=brief.style._replace(needs_network=pod.metadata.controller is not None))


def _brief(shape: Shape, is_lone: bool = False) -> Brief:
    style = Want(
        (),
        takes_any_size=(shape.annotation(POLICY) or "").lower() == "chip4-node8",
        needs_duo=shape.choice("duo") == "true",
        needs_one_card=shape.choice("npu-310-strategy") == "card",
        needs_whole_cards=shape.choice("duo") == shape.choice("distributed") == "true",
        avoids_sub_healthy=shape.choice("subHealthyStrategy") not in (None, "ignore"),
    )
    try:
        _check_slices(shape)
        minimum, block_size = (1, 0) if is_lone else (_minimum(shape), _block_size(shape))
        if (minimum > 1 or block_size or shape.wants_table) and shape.size > MOST_PODS:
            raise ShapeError(f"a job with ranks can have {MOST_PODS} pods, and this one has {shape.size}")
    except ShapeError as error:
        return Brief(shape, style, problem=str(error))
    # The replicas of a plain Deployment have nothing to do with each other.
    is_joint = shape.size > 1 and (shape.ref.kind.runs_to_an_end or shape.wants_table or minimum > 1)
    style = style._replace(
        is_one_of_several=is_joint or block_size > 0,
        # Within one block, traffic stays on the super pod's own links.
        needs_network=shape.size > block_size if block_size and not is_soft(shape) else is_joint,
        needs_whole_node=block_size > 0,
    )
    return Brief(shape, style, shape.size if block_size else minimum, block_size, is_soft(shape))


def _starts_one_by_one(shape: Shape) -> bool:
    """Each pod is made only when the one before is ready."""
    return shape.ref.kind is Kind.STATEFUL_SET and shape.job.spec.get("podManagementPolicy") != "Parallel"


def _minimum(shape: Shape) -> int:
    if _starts_one_by_one(shape):
        return 1
    for key in _MINIMUMS:
        if (number := shape.number(key)) is not None:
            return min(number, shape.size)
    if not shape.ref.kind.runs_to_an_end:
        return shape.size if shape.wants_table else 1
    return min(shape.min_available or shape.size, shape.size)


def _block_size(shape: Shape) -> int:
    if not uses_super_pods(shape):
        return 0
    chips, sizes = block_chips(shape), {task.chips for task in shape.tasks}
    if len(sizes) > 1:
        raise ShapeError("the pods of a super-pod job must all ask for the same number of chips")
    if chips % min(sizes) or shape.chips % chips:
        counts = f"a multiple of each pod's {min(sizes)} chips, and divide the job's {shape.chips}"
        raise ShapeError(f"annotation {BLOCK_SIZE} is {chips}, but must be {counts}")
    if shape.size > 1 and _starts_one_by_one(shape):
        raise ShapeError(
            "the pods of a super-pod job start together, so podManagementPolicy must be Parallel"
        )
    return chips // min(sizes) if shape.size > 1 else 0


def _check_slices(shape: Shape) -> None:
    for task in shape.tasks:
        for container in (*task.template.spec.init_containers, *task.template.spec.containers):
            limits = container.npu_limits
            if any(map(is_slice_resource, limits)) and sum(limits.values()) > 1:
                raise ShapeError(f"container {container.name} can have one vNPU and no other NPU")
