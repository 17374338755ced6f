"""Pods that mount a table's ConfigMap themselves. The kubelet refreshes it only when it syncs the pod."""

from collections.abc import Iterable

from npukube.kube.objects import Pod
from npukube.operator.tables.publish import Edition, map_key
from npukube.workloads.shapes import Shape

SEEN_VERSION = "npukube.io/rank-table-version"
# The kubelet may hear of the pod before it hears of the ConfigMap, so it is told a second time.
REPEAT_AFTER = 2
TOO_LARGE = (
    "the table is too large for the ConfigMap that the pods mount. "
    "Remove that volume: the device plugin then mounts the table, whatever its size"
)


def mounts_config_map(shape: Shape) -> bool:
    name = map_key(shape.ref.key).name
    volumes = (volume for task in shape.tasks for volume in task.template.spec.volumes)
    return any(volume.config_map and volume.config_map.name == name for volume in volumes)


def nudges(pods: Iterable[Pod], edition: Edition, age: float) -> list[tuple[Pod, dict[str, str]]]:
    last = f"{edition.stamp.version}.2"
    mark = last if age >= REPEAT_AFTER else edition.stamp.version
    return [
        (pod, {SEEN_VERSION: mark})
        for pod in pods
        if pod.spec.node_name and not pod.has_ended
        if (seen := pod.metadata.annotations.get(SEEN_VERSION)) not in (mark, last)
        # One that has never had a table has nothing to lose.
        if seen or (edition.is_complete and not edition.parts)
    ]
