"""A job's pods and its Service, as they are sent to the API server."""

from typing import Any, NamedTuple

import msgspec

from npukube.domain.devices import is_slice_resource
from npukube.domain.injection import VISIBLE_DEVICES
from npukube.kube.fields import Fields
from npukube.kube.objects import Container, Key, Loose
from npukube.operator.jobs.spec import CONTAINER, InvalidJobError, Job, Role, Slot, npus_of
from npukube.operator.jobs.variables import Addresses, annotation_field, entry, variables
from npukube.wire.pod import POD_GROUP, RANK
from npukube.workloads.demands import visible_devices_annotation
from npukube.workloads.jobs import Kind

Json = dict[str, Any]

VOLCANO = "volcano"
DEFAULT_SCHEDULER = "default-scheduler"
PORT_NAME, DEFAULT_PORT = "ascendjob-port", 2222

_KUBEFLOW = "training.kubeflow.org/"
OPERATOR_LABEL, OPERATOR = _KUBEFLOW + "operator-name", "ascendjob-controller"
GENERATION = "version"
WORLD_SIZE = "npukube.io/world-size"


class Placement(NamedTuple):
    group: str = ""  # The job's PodGroup, if it has one.
    scheduler_name: str = ""  # Stands in for Volcano otherwise.


class _Port(Fields, frozen=True):
    container_port: int
    name: str = ""
    protocol: str = "TCP"


def owned_metadata(source: Loose, key: Key, labels: dict[str, str]) -> Json:
    owner = msgspec.structs.replace(Kind.ACJOB.owner(source), block_owner_deletion=True)
    return {**key._asdict(), "labels": labels, "ownerReferences": [msgspec.to_builtins(owner)]}


def role_labels(job: Job, role: Role) -> dict[str, str]:
    return {OPERATOR_LABEL: OPERATOR, "group-name": "mindxdl.gitee.com"} | _in_both_spellings(
        {"job-name": job.source.metadata.name, "replica-type": role.name}
    )


def leader_port(leader: Role) -> int:
    return next(port.container_port for port in _ports(leader) if port.name == PORT_NAME)


def service(job: Job, leader: Role) -> Json:
    slot = Slot(leader, 0)
    # A Service with several ports must name them all.
    ports = [
        {
            "name": port.name or f"{port.protocol.lower()}-{port.container_port}",
            "port": port.container_port,
            "protocol": port.protocol,
        }
        for port in {(port.container_port, port.protocol): port for port in _ports(leader)}.values()
    ]
    return {
        "metadata": owned_metadata(job.source, job.key_of(slot), _slot_labels(job, slot)),
        # A leader may not be ready before its workers have reached it.
        "spec": {"selector": _slot_labels(job, slot), "ports": ports, "publishNotReadyAddresses": True},
    }


def pod(job: Job, slot: Slot, generation: int, addresses: Addresses, placement: Placement) -> Json:
    """Shares its unchanged parts with the template."""
    role, template = slot.role, slot.role.pod
    labels = template.metadata.labels | _slot_labels(job, slot) | {GENERATION: str(generation)}
    if role.is_leader:
        labels[_KUBEFLOW + "job-role"] = "master"
    annotations = template.metadata.annotations | {
        RANK: str(job.rank_of(slot)),
        WORLD_SIZE: str(job.world_size),
        **({POD_GROUP: placement.group, "volcano.sh/task-spec": role.name} if placement.group else {}),
    }
    scheduler = _scheduler(job, role, placement)
    is_volcano = bool(placement.group) and scheduler not in (DEFAULT_SCHEDULER, placement.scheduler_name)
    added = variables(job, slot, addresses, is_volcano or scheduler == placement.scheduler_name)
    if is_volcano and job.leader and not job.is_mindie and (resource := _only_resource(role)):
        added[VISIBLE_DEVICES] = annotation_field(resource)

    def container(whole: Json, read: Container) -> Json:
        env = whole.get("env", [])
        # Where nobody may write the annotation, its empty value would override the device plugin's answer.
        if not is_volcano and visible_devices_annotation(read) in npus_of(read):
            env = [each for each in env if each["name"] != VISIBLE_DEVICES]
        if read is not role.main:
            return whole | {"env": env}
        if any(each["name"] == VISIBLE_DEVICES for each in env):
            added.pop(VISIBLE_DEVICES, None)
        env = [*env, *(entry(name, value) for name, value in added.items())]
        return whole | {"env": env} | ({"ports": _raw_ports(role)} if role.is_leader else {})

    spec = role.template["spec"]
    finalizers = role.template.get("metadata", {}).get("finalizers", [])
    return {
        "metadata": owned_metadata(job.source, job.key_of(slot), labels)
        | {"annotations": annotations, "finalizers": finalizers},
        "spec": spec
        | {
            "initContainers": [
                *map(container, spec.get("initContainers") or (), template.spec.init_containers)
            ],
            "containers": [*map(container, spec["containers"], template.spec.containers)],
            "restartPolicy": "Never" if role.restart_policy == "ExitCode" else role.restart_policy,
            "schedulerName": scheduler,
        },
    }


def _scheduler(job: Job, role: Role, placement: Placement) -> str:
    # One scheduler places a whole gang, so a template that names none follows the other.
    names = (*(each.pod.spec.scheduler_name for each in (role, *job.roles)), job.scheduler_name)
    named = next(filter(None, names), VOLCANO)
    return named if placement.group or named != VOLCANO else placement.scheduler_name or DEFAULT_SCHEDULER


def _only_resource(role: Role) -> str | None:
    """The scheduler's annotation names all the pod's chips, so the container must have them all."""
    spec, resources = role.pod.spec, list(npus_of(role.main))
    others = (each for each in (*spec.init_containers, *spec.containers) if each is not role.main)
    is_alone = len(resources) == 1 and not any(map(npus_of, others))
    return resources[0] if is_alone and not is_slice_resource(resources[0]) else None


def _raw_ports(leader: Role) -> list[Json]:
    main = next(each for each in leader.template["spec"]["containers"] if each["name"] == CONTAINER)
    try:
        ports = msgspec.convert(main.get("ports", []), list[Json])
    except msgspec.ValidationError as error:
        raise _bad_ports(leader, error) from None
    if any(port.get("name") == PORT_NAME for port in ports):
        return ports
    return [*ports, {"name": PORT_NAME, "containerPort": DEFAULT_PORT}]


def _ports(leader: Role) -> list[_Port]:
    try:
        return msgspec.convert(_raw_ports(leader), list[_Port])
    except msgspec.ValidationError as error:
        raise _bad_ports(leader, error) from None


def _bad_ports(leader: Role, error: Exception) -> InvalidJobError:
    return InvalidJobError(f"{leader.path}.template.spec.containers: the ports of {CONTAINER}: {error}")


def _slot_labels(job: Job, slot: Slot) -> dict[str, str]:
    return role_labels(job, slot.role) | _in_both_spellings({"replica-index": str(slot.number)})


def _in_both_spellings(labels: dict[str, str]) -> dict[str, str]:
    return labels | {_KUBEFLOW + name: value for name, value in labels.items()}
