"""What a job says about super pods."""

from npukube.workloads.shapes import Shape

POLICY = "huawei.com/schedule_policy"
BLOCK_SIZE = "sp-block"

_POLICIES = ("chip2-node16-sp", "chip2-node8-sp", "multilevel")
_ACCELERATOR_TYPES = ("module-a3-16-super-pod", "module-a3-8-super-pod")


def uses_super_pods(shape: Shape) -> bool:
    if policy := shape.annotation(POLICY):
        return policy.lower() in _POLICIES
    return (
        shape.annotation(BLOCK_SIZE) is not None or shape.selector("accelerator-type") in _ACCELERATOR_TYPES
    )


def is_soft(shape: Shape) -> bool:
    """Whether the job would rather have incomplete blocks than wait."""
    return shape.choice("super-pod-affinity") == "soft"


def block_chips(shape: Shape) -> int:
    """The chips of one logical super pod."""
    return shape.number(BLOCK_SIZE) or shape.chips


def pods_per_block(shape: Shape) -> int:
    return max(1, block_chips(shape) // max(task.chips for task in shape.tasks))
