"""Objects with the fields that people need, which the daemons do not keep in memory."""

from npukube.kube.fields import Fields
from npukube.kube.objects import (
    ContainerState,
    ContainerStatus,
    Node,
    NodeStatus,
    Object,
    Pod,
    PodStatus,
)


def component_of(item: Object) -> str:
    """Empty unless it is one of ours."""
    labels = item.metadata.labels
    is_ours = labels.get("app.kubernetes.io/name") == "npukube"
    return labels.get("app.kubernetes.io/component", "") if is_ours else ""


class Condition(Fields, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


class _State(ContainerState, frozen=True):
    waiting: Condition | None = None


class _ContainerStatus(ContainerStatus, frozen=True):
    state: _State = _State()


class _PodStatus(PodStatus, frozen=True):
    message: str = ""
    conditions: tuple[Condition, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()


class FullPod(Pod, frozen=True):
    status: _PodStatus = _PodStatus()

    def condition(self, name: str) -> Condition | None:
        return next((each for each in self.status.conditions if each.type == name), None)

    @property
    def is_ready(self) -> bool:
        return bool((ready := self.condition("Ready")) and ready.status == "True")

    @property
    def obstacle(self) -> str:
        """Such as ImagePullBackOff. Empty if its containers run."""
        waiting = next((each.reason for each in self.waiting.values()), "")
        if not self.spec.node_name and (scheduled := self.condition("PodScheduled")):
            return scheduled.message
        # Between two starts of a container that crashes, its pod is Running and nothing waits.
        exits = (each.state.terminated for each in self.status.container_statuses)
        ended = next((f"exited with {each.exit_code}" for each in exits if each), "")
        return waiting or ended or ("" if self.status.phase == "Running" else self.status.phase)

    @property
    def waiting(self) -> dict[str, Condition]:
        """By container, init containers first."""
        statuses = (*self.status.init_container_statuses, *self.status.container_statuses)
        return {each.name: each.state.waiting for each in statuses if each.state.waiting}


class _NodeStatus(NodeStatus, frozen=True):
    capacity: dict[str, str] = {}
    allocatable: dict[str, str] = {}


class FullNode(Node, frozen=True):
    status: _NodeStatus = _NodeStatus()


class _Phase(Fields, frozen=True):
    phase: str = ""
    conditions: tuple[Condition, ...] | None = None


class _Queued(Fields, frozen=True):
    queue: str = ""


class PodGroup(Object, frozen=True):
    spec: _Queued = _Queued()
    status: _Phase = _Phase()


class Event(Object, frozen=True):
    reason: str = ""
    message: str = ""
    last_timestamp: str | None = None
