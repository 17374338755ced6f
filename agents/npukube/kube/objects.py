"""The fields that we read of the API's objects. Everything else is skipped on decoding."""

import time
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import field

from npukube.domain.devices import is_npu_resource
from npukube.domain.numbers import whole_number
from npukube.kube.constraints import Affinity, Taint, Toleration
from npukube.kube.fields import Fields
from npukube.kube.nesting import cut


def timestamp(seconds: float) -> str:
    """As the API writes times. These sort as text."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def seconds_of(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


class Key(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Owner(Fields, frozen=True):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False
    block_owner_deletion: bool = False


class Metadata(Fields, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[Owner, ...] = ()
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None

    @property
    def controller(self) -> Owner | None:
        return next((owner for owner in self.owner_references if owner.controller), None)


class Object(Fields, frozen=True):
    metadata: Metadata

    @property
    def key(self) -> Key:
        return Key(self.metadata.namespace, self.metadata.name)


class Loose(Object, frozen=True):
    """For objects whose schema is not in our hands: one that is malformed must not break the watch of all."""

    spec: dict[str, Any] = {}
    status: dict[str, Any] = {}

    def __post_init__(self) -> None:
        cut(self.spec)
        cut(self.status)


class FieldRef(Fields, frozen=True):
    field_path: str = ""


class EnvSource(Fields, frozen=True):
    field_ref: FieldRef = FieldRef()


class EnvVar(Fields, frozen=True):
    name: str
    value: str = ""
    value_from: EnvSource = EnvSource()


class Resources(Fields, frozen=True):
    limits: dict[str, str] = {}


class VolumeMount(Fields, frozen=True):
    mount_path: str


class Container(Fields, frozen=True, dict=True):
    name: str
    resources: Resources = field(default_factory=Resources)
    env: tuple[EnvVar, ...] = ()
    volume_mounts: tuple[VolumeMount, ...] = ()
    restart_policy: str = ""

    @cached_property
    def npu_limits(self) -> dict[str, int]:
        """The API server writes whole numbers below 1,000 as plain digits. No node has more."""
        limits = self.resources.limits
        counts = {name: whole_number(text) for name, text in limits.items() if is_npu_resource(name)}
        return {name: count or 1000 for name, count in counts.items() if count != 0}


class Named(Fields, frozen=True):
    name: str = ""


class Volume(Named, frozen=True):
    config_map: Named | None = None


class PodSpec(Fields, frozen=True):
    node_name: str = ""
    node_selector: dict[str, str] = {}
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()
    priority: int = 0
    scheduler_name: str = ""
    scheduling_gates: tuple[Named, ...] = ()
    volumes: tuple[Volume, ...] = ()
    init_containers: tuple[Container, ...] = ()
    containers: tuple[Container, ...] = ()


class Exit(Fields, frozen=True):
    exit_code: int = 0


class ContainerState(Fields, frozen=True):
    terminated: Exit | None = None


class ContainerStatus(Named, frozen=True):
    restart_count: int = 0
    state: ContainerState = ContainerState()


class PodStatus(Fields, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    pod_ip: str = field(default="", name="podIP")
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    start_time: str | None = None
    host_ip: str = field(default="", name="hostIP")
    nominated_node_name: str = ""


class Pod(Object, frozen=True, dict=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @cached_property
    def npu_resources(self) -> frozenset[str]:
        containers = (*self.spec.init_containers, *self.spec.containers)
        return frozenset(name for container in containers for name in container.npu_limits)

    @property
    def has_ended(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def constraints(self) -> tuple[object, ...]:
        """Pods that agree in these may go to the same nodes."""
        return self.spec.node_selector, self.spec.affinity, self.spec.tolerations

    @property
    def is_leaving(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def was_admitted(self) -> bool:
        return self.status.start_time is not None or self.status.phase != "Pending"

    @property
    def kubelet_uid(self) -> str:
        """The kubelet knows a static pod by another UID than its mirror's."""
        return self.metadata.annotations.get("kubernetes.io/config.mirror", self.metadata.uid)


class NodeAddress(Fields, frozen=True):
    type: str
    address: str


class NodeCondition(Fields, frozen=True):
    type: str
    status: str = ""
    reason: str = ""
    message: str = ""
    last_heartbeat_time: str | None = None


class NodeStatus(Fields, frozen=True):
    conditions: tuple[NodeCondition, ...] = ()
    addresses: tuple[NodeAddress, ...] = ()


class NodeSpec(Fields, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class Node(Object, frozen=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def internal_ip(self) -> str:
        return next((entry.address for entry in self.status.addresses if entry.type == "InternalIP"), "")


class WholeMetadata(Metadata, frozen=True):
    finalizers: tuple[str, ...] = ()


class ConfigMap(Object, frozen=True):
    """Has every field that a user can set, so that it can be put back: the vendor's role cannot patch one."""

    metadata: WholeMetadata
    data: dict[str, str] = {}
    binary_data: dict[str, str] = {}

    def not_text(self, key: str) -> str | None:
        """`kubectl create configmap --from-file` moves a UTF-16 file to binaryData, and says nothing."""
        return "it is in binaryData: save the file as UTF-8" if key in self.binary_data else None
