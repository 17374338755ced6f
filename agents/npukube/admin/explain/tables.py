"""What a job's hccl.json waits for."""

from collections.abc import Mapping

from msgspec import Struct

from npukube.admin.causes import Cause, command
from npukube.kube.objects import ConfigMap, Key, Pod
from npukube.wire import gojson, tablemap
from npukube.workloads.ranking import assign_ranks
from npukube.workloads.shapes import Shape, ShapeError
from npukube.workloads.tables import Awaiting, absentee, check_shape, draft_table


class _Table(Struct):
    status: str = ""


def table_cause(shape: Shape, pods: Mapping[Key, Pod], config_map: ConfigMap | None) -> Cause | None:
    """None if it is complete. The vendor's operator gives no reason, so then we work one out."""
    annotations, data = (config_map.metadata.annotations, config_map.data) if config_map else ({}, {})
    table, stamp = (
        gojson.decode(data.get(tablemap.TABLE_FILE, ""), _Table),
        tablemap.stamp_of(annotations, data),
    )
    if (table and table.status == "completed") or (stamp and stamp.parts):
        return None
    try:
        check_shape(shape)
        ranks = assign_ranks(shape, pods.values())
        found = (
            draft_table(shape, list(ranks.values())) if len(ranks) == shape.size else absentee(shape, pods)
        )
    except ShapeError as error:
        return Cause("RankTableRefused", str(error), subject=tablemap.TABLE_FILE)
    if isinstance(found, Awaiting):
        pod = found.pod
        step = command("npukube", "explain", f"pod/{pod.name}", "-n", pod.namespace) if pod else ""
        return Cause("RankTableWaiting", found.reason, step, tablemap.TABLE_FILE)
    if said := annotations.get(tablemap.AWAITING):
        return Cause("RankTableWaiting", f"the operator says: {said}", subject=tablemap.TABLE_FILE)
    name = tablemap.PREFIX + shape.ref.key.name
    message = f"every pod has its chips and address, but no operator has written it to ConfigMap {name}"
    return Cause("RankTableNotWritten", message, command("npukube", "doctor"), tablemap.TABLE_FILE)
