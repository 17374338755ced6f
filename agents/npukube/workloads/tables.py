"""From a job's pods to its rank table, or to the reason why there is none yet."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from npukube.domain.devices import is_slice_resource, parse_device
from npukube.domain.families import Family
from npukube.domain.ranks import Block, RankedChip, Server, Setting, Table
from npukube.kube.objects import Key, Pod
from npukube.wire import pod as wire
from npukube.wire.tablemap import MOST_PODS
from npukube.workloads.demands import annotated_ids
from npukube.workloads.shapes import Shape, ShapeError, chips_wanted
from npukube.workloads.superpods import is_soft, pods_per_block, uses_super_pods

SERVER_ID = "npukube.io/server-id"
HARDWARE_TYPE = "mind-cluster/hardware-type"

_INPUTS = (wire.CONFIGURATION, wire.REAL_DEVICES, wire.BLOCK, wire.SUPER_POD, HARDWARE_TYPE)


class Awaiting(NamedTuple):
    reason: str
    pod: Key | None = None  # While this pod stays as it is, so does the answer.


class _Member(NamedTuple):
    pod: Pod
    chips: wire.Configuration


def inputs_of(pod: Pod) -> tuple[object, ...]:
    """All of a pod that its entry in the table depends on."""
    annotations = pod.metadata.annotations
    keys = (*_INPUTS, *pod.npu_resources)
    return pod.spec.node_name, pod.status.pod_ip, pod.status.host_ip, *map(annotations.get, keys)


def check_shape(shape: Shape) -> None:
    """Raises ShapeError for a job that can never have a table."""
    if shape.size > MOST_PODS:
        raise ShapeError(f"a rank table can have {MOST_PODS} pods, and this job has {shape.size}")
    slices = [name for task in shape.tasks for name in task.template.npu_resources if is_slice_resource(name)]
    if slices and shape.size > 1:
        raise ShapeError(
            f"a vNPU ({slices[0]}) has no address of its own, so its pod cannot reach other ranks"
        )
    if shape.annotation(SERVER_ID) not in (None, "host-ip", "pod-uid"):
        raise ShapeError(f"annotation {SERVER_ID} must be host-ip or pod-uid")
    if uses_super_pods(shape):
        pods_per_block(shape)


def absentee(shape: Shape, pods: Mapping[Key, Pod]) -> Awaiting:
    """For a job that has too few pods. The last are made last, so the search is short."""
    missing = (key for key in shape.pod_keys_from_last() if key not in pods)
    name = next((f"pod {key.name}" for key in missing), "a pod")
    return Awaiting(f"{name} is missing, has failed or is being deleted; the job needs {shape.size}")


def draft_table(shape: Shape, ranked: Sequence[Pod]) -> Table | Awaiting:
    """Raises ShapeError. The table has yet to be checked against HCCL's rules."""
    members = {}
    # In the order of their random UIDs: as pods get ready, the one named changes only log(n) times.
    for pod in sorted(ranked, key=lambda pod: pod.metadata.uid):
        chips = _chips_of(pod)
        if isinstance(chips, str):
            return Awaiting(f"pod {pod.metadata.name} {chips}", pod.key)
        members[pod.key] = _Member(pod, chips)
    in_order = [members[pod.key] for pod in ranked]
    shares_nodes = len({pod.spec.node_name for pod in ranked}) < len(ranked)
    by_pod = shape.annotation(SERVER_ID) == "pod-uid" or (shares_nodes and not shape.annotation(SERVER_ID))
    ids = [pod.metadata.uid if by_pod else chips.host_ip or pod.status.host_ip for pod, chips in in_order]
    in_super_pods = uses_super_pods(shape)
    servers = _servers(ids, in_order, in_super_pods, _is_mindie(shape))
    return Table(servers, _blocks(shape, ids, in_order) if in_super_pods else None)


def setting_of(shape: Shape, family: Family | None) -> Setting:
    variables = (
        (entry.name, entry.value)
        for task in shape.tasks
        for container in task.template.spec.containers
        for entry in container.env
    )
    return Setting(family, ("HCCL_INTRA_ROCE_ENABLE", "1") in variables, is_soft(shape) or _is_mindie(shape))


def _chips_of(pod: Pod) -> wire.Configuration | str:
    """Or what the pod lacks."""
    if not pod.spec.node_name:
        return "has not been scheduled"
    if not pod.status.pod_ip:
        return f"has no address yet on node {pod.spec.node_name}"
    chips = wire.read_configuration(pod.metadata.annotations.get(wire.CONFIGURATION, "")) or _portless(pod)
    if chips is None or chips.pod_name not in ("", pod.metadata.name):
        return f"has no usable annotation {wire.CONFIGURATION} from the device plugin of {pod.spec.node_name}"
    if len(chips.devices) != chips_wanted(pod):
        return f"asks for {chips_wanted(pod)} chips, and its annotation has {len(chips.devices)}"
    return chips


def _portless(pod: Pod) -> wire.Configuration | None:
    """Chips with no network port get no configuration annotation, but one server needs no address."""
    if any("Ascend910" in resource for resource in pod.npu_resources):
        return None
    names = annotated_ids(pod, wire.REAL_DEVICES) or annotated_ids(pod, min(pod.npu_resources))
    chips = sorted(device.chip for name in names if (device := parse_device(name)))
    return wire.Configuration([wire.RankDevice(str(chip), "") for chip in chips]) if chips else None


def _servers(
    ids: Sequence[str], members: Sequence[_Member], in_super_pods: bool, mindie: bool
) -> list[Server]:
    """Pods that have the same id make one server."""
    servers: dict[str, Server] = {}
    rank = 0
    for server_id, (pod, chips) in zip(ids, members, strict=True):
        ranked = [
            RankedChip(int(each.device_id), each.address, at, each.super_device_id if in_super_pods else None)
            for at, each in enumerate(chips.devices, rank)
        ]
        rank += len(ranked)
        server = servers.get(server_id) or Server(
            server_id,
            (),
            host_ip=chips.host_ip or pod.status.host_ip,
            container_ip=pod.status.pod_ip,
            hardware_type=pod.metadata.annotations.get(HARDWARE_TYPE, "") if mindie else "",
            known_as=f"node {pod.spec.node_name} (pod {pod.metadata.name})",
        )
        servers[server_id] = server._replace(chips=[*server.chips, *ranked])
    return list(servers.values())


def _blocks(shape: Shape, ids: Sequence[str], members: Sequence[_Member]) -> list[Block]:
    size = pods_per_block(shape)
    chosen_in = wire.SUPER_POD if _is_mindie(shape) else wire.BLOCK if is_soft(shape) else ""
    blocks: dict[str, dict[str, _Member]] = {}
    for position, (server_id, member) in enumerate(zip(ids, members, strict=True)):
        block = blocks.setdefault(member.pod.metadata.annotations.get(chosen_in) or str(position // size), {})
        first = next(iter(block.values()), member)
        if first.chips.super_pod_id != member.chips.super_pod_id:
            places = (
                f"pod {pod.metadata.name} is on node {pod.spec.node_name} in super pod {chips.super_pod_id}"
                for pod, chips in (first, member)
            )
            raise ShapeError(f"one block cannot span super pods, but {' and '.join(places)}")
        block[server_id] = member
    return [Block(name, list(block)) for name, block in blocks.items()]


def _is_mindie(shape: Shape) -> bool:
    return {"jobID", "app"} <= shape.job.metadata.labels.keys()
