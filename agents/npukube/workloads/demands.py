"""What a pod's spec asks for, in the order in which the kubelet allocates it."""

import re
from typing import NamedTuple

from npukube.domain.injection import VISIBLE_DEVICES
from npukube.kube.objects import Container, Pod
from npukube.wire.devicelist import split_ids

_ANNOTATION_FIELD = re.compile(r"metadata\.annotations\['(.+)'\]")


class Demand(NamedTuple):
    container: Container
    count_wanted: int
    # A plain init container ends before the next one starts, so the kubelet gives its devices out again.
    is_transient: bool


def demands(pod: Pod, resource: str) -> list[Demand]:
    init = [(container, container.restart_policy != "Always") for container in pod.spec.init_containers]
    return [
        Demand(container, count, is_transient)
        for container, is_transient in (*init, *((container, False) for container in pod.spec.containers))
        if (count := container.npu_limits.get(resource))
    ]


def total_demand(pod: Pod, resource: str) -> int:
    """How many devices the kubelet books for the whole pod."""
    lasting = peak = 0
    for demand in demands(pod, resource):
        peak = max(peak, lasting + demand.count_wanted)
        lasting += 0 if demand.is_transient else demand.count_wanted
    return peak


def annotated_ids(pod: Pod, annotation: str) -> list[str]:
    return split_ids(pod.metadata.annotations.get(annotation, ""))


def visible_devices_annotation(container: Container) -> str | None:
    """The annotation from which the container fills ASCEND_VISIBLE_DEVICES. The last entry wins."""
    paths = [
        entry.value_from.field_ref.field_path for entry in container.env if entry.name == VISIBLE_DEVICES
    ]
    match = _ANNOTATION_FIELD.fullmatch(paths[-1]) if paths else None
    return match[1] if match else None
