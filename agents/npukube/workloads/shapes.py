"""The four kinds of job, read into one shape: tasks, each with so many pods of so many chips."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from npukube.domain.devices import RESOURCE_PREFIX
from npukube.domain.numbers import whole_number
from npukube.kube.fields import Fields
from npukube.kube.nesting import TOO_DEEP
from npukube.kube.objects import Key, Loose, Metadata, Pod, PodSpec
from npukube.workloads.demands import total_demand
from npukube.workloads.jobs import JobRef, Kind

OPT_IN_LABEL = "ring-controller.atlas"
SHARED_VOLUME = "ranktable"

_ENDS = ("Succeeded", "Failed", "Completed", "Aborted", "Terminated")


class ShapeError(ValueError):
    """The message names the field."""


class Task(NamedTuple):
    stem: str  # Its pods are named <stem>-<index>. Empty in a Deployment.
    replicas: int
    template: Pod
    chips: int  # For each pod.
    first_index: int


class Place(NamedTuple):
    task: Task
    index_in_task: int
    first_rank: int


class Shape(NamedTuple):
    ref: JobRef
    job: Loose
    tasks: tuple[Task, ...]  # Those that ask for chips, in the order of their ranks.
    has_ended: bool
    min_available: int | None = None  # Of the pods that hold chips.

    @property
    def size(self) -> int:
        """In pods that hold chips."""
        return sum(task.replicas for task in self.tasks)

    @property
    def chips(self) -> int:
        return sum(task.replicas * task.chips for task in self.tasks)

    @property
    def has_shared_directory(self) -> bool:
        return any(each.name == SHARED_VOLUME for task in self.tasks for each in task.template.spec.volumes)

    @property
    def wants_table(self) -> bool:
        has_opted_in = self.label(OPT_IN_LABEL) is not None or self.has_shared_directory
        return self.size > 0 and (self.ref.kind is Kind.ACJOB or has_opted_in)

    def is_same_as(self, other: "Shape") -> bool:
        """But for the job's status."""
        mine, its = (
            (each.job.spec, replace(each.job.metadata, resource_version="")) for each in (self, other)
        )
        return mine == its

    def annotation(self, key: str) -> str | None:
        """The job's own, or else that of a pod template."""
        return next(
            (each.annotations[key].strip() for each in self._metadata if key in each.annotations), None
        )

    def number(self, key: str) -> int | None:
        """An annotation that counts something. Raises ShapeError."""
        if (text := self.annotation(key)) is None:
            return None
        if not (number := whole_number(text)):
            raise ShapeError(f"annotation {key} must be a number above 0, not {text[:40]!r}")
        return number

    def label(self, key: str) -> str | None:
        return next((each.labels[key] for each in self._metadata if key in each.labels), None)

    def choice(self, key: str) -> str | None:
        """A label whose value is one of a few words, in lower case."""
        return (value := self.label(key)) and value.lower()

    def selector(self, key: str) -> str | None:
        selectors = (task.template.spec.node_selector for task in self.tasks)
        return next((selector[key] for selector in selectors if key in selector), None)

    def place_of(self, pod: Pod) -> Place | None:
        """According to the pod's name. Those of a Deployment's pods say nothing."""
        stem, _, index = pod.metadata.name.rpartition("-")
        first_rank = 0
        for task in self.tasks:
            if stem == task.stem and (number := whole_number(index)) is not None:
                return Place(task, number - task.first_index, first_rank)
            first_rank += task.replicas
        return None

    def pod_keys_from_last(self) -> Iterator[Key]:
        for task in reversed(self.tasks):
            for index in reversed(range(task.replicas if task.stem else 0)):
                yield Key(self.ref.key.namespace, f"{task.stem}-{task.first_index + index}")

    @property
    def _metadata(self) -> Iterator[Metadata]:
        yield self.job.metadata
        yield from (task.template.metadata for task in self.tasks)


class _Template(Fields, frozen=True):
    metadata: Metadata = msgspec.field(default_factory=Metadata)
    spec: dict[str, Any] = msgspec.field(default_factory=dict)


class _Replicas(Fields, frozen=True):
    name: str = ""
    replicas: int | None = None
    template: _Template = msgspec.field(default_factory=_Template)


class _Ordinals(Fields, frozen=True):
    start: int = 0


class _Minimum(Fields, frozen=True):
    min_available: int | None = None


class _RunPolicy(Fields, frozen=True):
    scheduling_policy: _Minimum = _Minimum()


class _Spec(_Replicas, frozen=True):
    min_available: int | None = None
    run_policy: _RunPolicy = _RunPolicy()
    ordinals: _Ordinals = _Ordinals()
    replica_specs: dict[str, _Replicas] = msgspec.field(default_factory=dict)
    tasks: tuple[_Replicas, ...] = ()


class _State(Fields, frozen=True):
    type: str = ""
    status: str = ""
    phase: str = ""


class _Status(Fields, frozen=True):
    state: _State = _State()
    conditions: tuple[_State, ...] = ()


def shape_of(kind: Kind, job: Loose) -> Shape:
    tasks, chipless = [], 0
    try:
        spec, status = msgspec.convert(_without_nulls(job.spec), _Spec), msgspec.convert(job.status, _Status)
        for stem, each, default in _tasks(kind, job.metadata.name, spec):
            replicas, template = default if each.replicas is None else each.replicas, _as_pod(each.template)
            if replicas > 0 and (chips := chips_wanted(template)):
                tasks.append(Task(stem, replicas, template, chips, spec.ordinals.start))
            else:
                chipless += max(0, replicas)
    except msgspec.ValidationError as error:
        raise ShapeError(str(error)) from error
    states = (status.state.phase, *(each.type for each in status.conditions if each.status == "True"))
    has_ended = kind.runs_to_an_end and any(state in _ENDS for state in states)
    minimum = spec.min_available or spec.run_policy.scheduling_policy.min_available
    return Shape(JobRef(kind, job.key), job, tuple(tasks), has_ended, minimum and max(1, minimum - chipless))


def template_pod(template: Mapping[str, Any]) -> tuple[dict[str, Any], Pod]:
    """The whole template, and the part of it that we read. Raises msgspec's ValidationError."""
    whole = _without_nulls(template)
    return whole, _as_pod(msgspec.convert(whole, _Template))


def chips_wanted(pod: Pod) -> int:
    return sum(total_demand(pod, resource) for resource in pod.npu_resources)


def may_use_npus(job: Loose) -> bool:
    """A cheap look, which lets a watch forget most of a cluster's workloads."""
    return RESOURCE_PREFIX.encode() in msgspec.json.encode(job.spec)


def _tasks(kind: Kind, name: str, spec: _Spec) -> list[tuple[str, _Replicas, int]]:
    """With the stem of its pods' names, and the number of replicas that it has if it names none."""
    match kind:
        case Kind.ACJOB:
            leader_first = sorted(spec.replica_specs, key=lambda role: role == "Worker")
            return [(f"{name}-{role.lower()}", spec.replica_specs[role], 1) for role in leader_first]
        case Kind.VCJOB:
            return [(f"{name}-{task.name}", task, 0) for task in spec.tasks]
        case _:
            return [(name if kind is Kind.STATEFUL_SET else "", spec, 1)]


def _as_pod(template: _Template) -> Pod:
    spec = dict(template.spec)
    for kind in ("initContainers", "containers"):
        containers = msgspec.convert(spec.get(kind) or [], list[dict[str, Any]])
        spec[kind] = [{**each, "resources": {"limits": _limits(each)}} for each in containers]
    return Pod(template.metadata, msgspec.convert(spec, PodSpec))


def _limits(container: Mapping[str, Any]) -> dict[str, str]:
    """A custom resource keeps a quantity as it was typed, which may be a number."""
    resources = msgspec.convert(container.get("resources") or {}, dict[str, Any])
    limits = msgspec.convert(resources.get("limits") or {}, dict[str, str | int | float])
    return {name: str(quantity) for name, quantity in limits.items()}


def _without_nulls(value: Any) -> Any:
    """A YAML key with nothing below it means "absent" to the API server, but a custom resource keeps it."""
    if value == TOO_DEEP:
        raise msgspec.ValidationError(f"a value is {TOO_DEEP}")
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value
