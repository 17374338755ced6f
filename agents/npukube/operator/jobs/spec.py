"""An AscendJob, read and checked. The cluster's CRD may be the vendor's, which checks next to nothing."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, field

from npukube.domain.devices import RESOURCE_PREFIX, is_npu_resource
from npukube.domain.numbers import whole_number
from npukube.kube.fields import Fields
from npukube.kube.objects import Container, Key, Loose, Pod
from npukube.workloads.jobs import Kind
from npukube.workloads.shapes import Shape, ShapeError, shape_of, template_pod
from npukube.workloads.superpods import BLOCK_SIZE, is_soft

T = TypeVar("T")

CONTAINER = "ascend"
WORKER = "Worker"
LEADERS = {"pytorch": "Master", "tensorflow": "Chief", "mindspore": "Scheduler"}
CORES = RESOURCE_PREFIX + "npu-core"
ANY_CHIP = RESOURCE_PREFIX + "npu"
MOST_REPLICAS = 20_000
MOST_CHIPS_PER_POD = 1000

_Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]


class InvalidJobError(ValueError):
    """The message names the field."""


class SchedulingPolicy(Fields, frozen=True):
    min_available: _Count | None = None
    queue: str = ""
    priority_class: str = ""
    min_resources: dict[str, str | int] | None = None


class RunPolicy(Fields, frozen=True):
    clean_pod_policy: Literal["", "None", "Running", "All"] = "None"
    backoff_limit: _Count | None = None
    ttl_seconds_after_finished: _Count | None = None
    active_deadline_seconds: Annotated[int, Meta(ge=1)] | None = None
    scheduling_policy: SchedulingPolicy = SchedulingPolicy()


class _Replicas(Fields, frozen=True):
    template: dict[str, Any]
    replicas: Annotated[int, Meta(ge=0, le=MOST_REPLICAS)] = 1
    restart_policy: Literal["", "Always", "OnFailure", "Never", "ExitCode"] = ""


class _Spec(Fields, frozen=True):
    replica_specs: Annotated[dict[str, Any], Meta(min_length=1)]
    scheduler_name: str = ""
    success_policy: Literal["", "AllWorkers"] = ""
    run_policy: RunPolicy = field(default_factory=RunPolicy)


class Role(NamedTuple):
    """The pods of one replica type."""

    type: str
    replicas: int
    restart_policy: str
    template: dict[str, Any]
    pod: Pod  # The same template, as far as we read it.
    main: Container

    @property
    def name(self) -> str:
        return self.type.lower()

    @property
    def is_leader(self) -> bool:
        return self.type != WORKER

    @property
    def path(self) -> str:
        return f"spec.replicaSpecs.{self.type}"

    @property
    def chips(self) -> int:
        """Those that the framework can use."""
        return sum(npus_of(self.main).values())

    @property
    def holds_chips(self) -> bool:
        return bool(self.chips or self.pod.npu_resources)


class Slot(NamedTuple):
    """The place of one pod."""

    role: Role
    number: int

    @property
    def position(self) -> int:
        """In the whole job. Scaling does not change it."""
        return 0 if self.role.is_leader else self.number + 1


class Job(NamedTuple):
    source: Loose
    framework: str
    roles: tuple[Role, ...]  # The leader first.
    scheduler_name: str
    success_policy: str
    policy: RunPolicy
    retries: int  # Of the whole job, after any pod's failure.
    block_chips: int  # In one logical super pod.
    has_soft_blocks: bool

    @property
    def labels(self) -> dict[str, str]:
        return self.source.metadata.labels

    @property
    def leader(self) -> Role | None:
        return self.roles[0] if self.roles[0].is_leader else None

    @property
    def size(self) -> int:
        return sum(role.replicas for role in self.roles)

    @property
    def chips(self) -> int:
        return sum(role.replicas * role.chips for role in self.roles)

    @property
    def is_mindie(self) -> bool:
        return "jobID" in self.labels and "app" in self.labels

    @property
    def counts_cores(self) -> bool:
        """Then its limits are not numbers of chips."""
        return any(CORES in npus_of(role.main) for role in self.roles)

    @property
    def world_size(self) -> int:
        """As its pods are told. 0 if they are not."""
        return 0 if self.is_mindie or self.counts_cores or not self.leader else self.chips

    @property
    def restart_limit(self) -> int | None:
        return (self.retries or None) if self.policy.backoff_limit is None else self.policy.backoff_limit

    def slots(self) -> Iterator[Slot]:
        return (Slot(role, number) for role in self.roles for number in range(role.replicas))

    def key_of(self, slot: Slot) -> Key:
        namespace, name = self.source.key
        return Key(namespace, f"{name}-{slot.role.name}-{slot.number}")

    def rank_of(self, slot: Slot) -> int:
        return slot.position if self.leader and self.leader.holds_chips else slot.number


def npus_of(container: Container) -> dict[str, int]:
    """Also the resources that only the vendor's device plugin offers."""
    return {
        name: count
        for name, text in container.resources.limits.items()
        if _is_npu(name) and (count := whole_number(text))
    }


def run_policy_of(source: Loose) -> RunPolicy:
    """For a job that has ended, perhaps because another part of it is invalid."""
    try:
        return _read(source.spec.get("runPolicy") or {}, RunPolicy, "spec.runPolicy")
    except InvalidJobError:
        return RunPolicy()


def read_job(source: Loose) -> Job:
    spec, metadata = _read(source.spec, _Spec, "spec"), source.metadata
    framework = metadata.labels.get("framework", "")
    if framework not in LEADERS:
        raise InvalidJobError(f"metadata.labels.framework: must be one of {', '.join(LEADERS)}")
    types = (LEADERS[framework], WORKER)
    for name in spec.replica_specs:
        if name not in types:
            raise InvalidJobError(f"spec.replicaSpecs.{name[:63]}: {framework} has {' and '.join(types)}")
    roles = tuple(_read_role(name, spec.replica_specs[name]) for name in types if name in spec.replica_specs)
    shape = _shape(source)
    block = shape.annotation(BLOCK_SIZE)
    job = Job(
        source,
        framework,
        roles,
        spec.scheduler_name,
        spec.success_policy,
        spec.run_policy,
        _number(metadata.labels.get("fault-retry-times", "0"), "metadata.labels.fault-retry-times"),
        _number("0" if block is None else block, f"metadata.annotations.{BLOCK_SIZE}"),
        is_soft(shape),
    )
    if job.leader and job.leader.replicas != 1:
        raise InvalidJobError(f"{job.leader.path}.replicas: must be 1")
    if not job.leader and (framework != "mindspore" or (job.chips > 1 and not job.counts_cores)):
        exception = ", unless the job asks for one chip at most" if framework == "mindspore" else ""
        raise InvalidJobError(f"spec.replicaSpecs.{types[0]}: is required{exception}")
    return job


def _shape(source: Loose) -> Shape:
    """As the scheduler and the rank table see the job: its variables must agree with them."""
    try:
        return shape_of(Kind.ACJOB, Loose(source.metadata, source.spec))
    except ShapeError as error:
        raise InvalidJobError(f"spec: {error}") from None


def _read_role(name: str, raw: object) -> Role:
    path = f"spec.replicaSpecs.{name}"
    replicas = _read(raw, _Replicas, path)
    try:
        template, pod = template_pod(replicas.template)
    except msgspec.ValidationError as error:
        raise InvalidJobError(f"{path}.template: {error}") from None
    path += ".template.spec.containers"
    containers = template.get("spec", {}).get("containers") or ()
    for container, whole in zip(pod.spec.containers, containers, strict=True):
        for resource, text in container.resources.limits.items():
            if _is_npu(resource) and _number(text, f"{path}: the limit of {resource}") > MOST_CHIPS_PER_POD:
                raise InvalidJobError(f"{path}: the limit of {resource} is above {MOST_CHIPS_PER_POD}")
        if container.name == CONTAINER and whole.get("image"):
            return Role(name, replicas.replicas, replicas.restart_policy or "Never", template, pod, container)
    raise InvalidJobError(f"{path}: needs one named {CONTAINER}, with an image")


def _is_npu(resource: str) -> bool:
    return is_npu_resource(resource) or resource in (ANY_CHIP, CORES)


def _number(text: str, path: str) -> int:
    if (number := whole_number(text)) is None:
        raise InvalidJobError(f"{path}: {text[:40]!r} is not a whole number from 0 to 999,999,999")
    return number


def _read(raw: object, kind: type[T], path: str) -> T:
    try:
        return msgspec.convert(raw, kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        raise InvalidJobError(f"{path}{place.rstrip('`')}: {problem}") from None
