"""What a Binding adds to its pod: the annotations of the vendor's scheduler, which both plugins read."""

from npukube.domain.fitting import Devices
from npukube.fleet.briefs import Brief
from npukube.fleet.nodes import NodeView
from npukube.kube.objects import Pod
from npukube.wire import pod as wire
from npukube.wire.devicelist import join_ids
from npukube.wire.node import BaseInfo, read_base_infos
from npukube.workloads.jobs import Kind


def binding_annotations(
    pod: Pod, brief: Brief, view: NodeView, devices: Devices, rank: int | None, block: int | None, now_ns: int
) -> dict[str, str]:
    annotations = {
        resource: join_ids(device.id for device in devices if device.resource == resource)
        for resource in pod.npu_resources
    }
    annotations[wire.PREDICATE_TIME] = str(now_ns)
    annotations[wire.DISTRIBUTED] = "true" if brief.style.is_one_of_several else "false"
    if rank is not None:
        annotations[wire.RANK] = str(rank)
    if block is not None:
        annotations |= {wire.BLOCK: str(block), wire.SUPER_POD: str(view.super_pod_id)}
    # The vendor's plugin may swap the chips of other pods, and does not correct these two if they are there.
    is_certain = brief.shape.ref.kind is Kind.ACJOB or devices == view.hardware.devices
    certain = set()
    if is_certain and not any(device.vnpu for device in devices):
        has_ranks = view.hardware.family.has_roce_port or view.hardware.is_duo
        certain = {wire.REAL_DEVICES, wire.CONFIGURATION} if has_ranks else {wire.REAL_DEVICES}
    # A pod made from another's YAML has the other's, which would be believed. A Binding can only overwrite.
    keys = certain | pod.metadata.annotations.keys()
    if wire.REAL_DEVICES in keys:
        annotations[wire.REAL_DEVICES] = join_ids(device.id for device in devices if not device.vnpu)
    if wire.SLICES in keys:
        annotations[wire.SLICES] = join_ids(device.id for device in devices if device.vnpu)
    if wire.CONFIGURATION in keys:
        annotations[wire.CONFIGURATION] = _configuration(pod, view, devices)
    return annotations


def _configuration(pod: Pod, view: NodeView, devices: Devices) -> str:
    known = read_base_infos(view.node.metadata.annotations)
    ranked = wire.rank_devices({device: known.get(device, BaseInfo("")) for device in devices})
    place = view.super_pod_id, view.server_index
    return wire.configuration(pod.metadata.name, pod.metadata.uid, view.node.internal_ip, place, ranked)
