"""Checks of the nodes' reports, and of ClusterD's copy of them."""

from collections.abc import Iterator

from npukube.admin.causes import age
from npukube.admin.doctor.cluster import NAMESPACE, Cluster
from npukube.admin.doctor.findings import Problem
from npukube.fleet.nodes import ABANDONED_AFTER
from npukube.kube.objects import ConfigMap
from npukube.wire import clusterinfo, deviceinfo, nodeinfo
from npukube.wire.nodestate import NodeState
from npukube.wire.reports import BadReportError


def is_stale(cluster: Cluster, state: NodeState) -> bool:
    return cluster.now > state.update_time + ABANDONED_AFTER


def device_reports(cluster: Cluster) -> Iterator[Problem]:
    found = {each.metadata.name: each for each in cluster.device_reports.value}
    fix = "the plugin cannot write to the API server: its log says why"
    for name in cluster.npu_nodes:
        part = f"device-plugin/{name}"
        breaks, needs = (part,), (f"node/{name}", part, "device-plugin")
        if not (report := found.get(deviceinfo.name_for(name))):
            yield Problem("An NPU node has no device report", fix, name, "", breaks, needs)
        elif flaw := _flaw(name, report):
            yield _corrupt(name, report, flaw)._replace(breaks=breaks, needs=needs)
        elif is_stale(cluster, state := cluster.reported[name]):
            detail = f"{age(cluster.now - state.update_time)} old"
            yield Problem(
                "A device report is stale",
                f"{fix}. Or the node's clock is wrong",
                name,
                detail,
                breaks,
                needs,
            )


def node_reports(cluster: Cluster) -> Iterator[Problem]:
    found = {each.metadata.name: each for each in cluster.config_maps.value}
    leases = {each.metadata.name: each for each in cluster.leases.value}
    for name in cluster.npu_nodes:
        needs = f"node/{name}", f"noded/{name}", "noded"
        lease, state = leases.get(nodeinfo.HEARTBEAT_PREFIX + name), cluster.gathered.get(name)
        if lease and (cluster.has_run_out(lease) or (state and "NodeD" in state.silent)):
            yield Problem(
                "A NodeD has stopped renewing its Lease, so ClusterD may keep new pods off the node",
                "start NodeD there. If it was removed on purpose, delete the Lease",
                name,
                f"{lease.key} was renewed at {lease.spec.renew_time}",
                needs=needs,
            )
        elif (report := found.get(nodeinfo.name_for(name))) and (flaw := _flaw(name, report)):
            yield _corrupt(name, report, flaw)._replace(needs=needs)


def cluster_info(cluster: Cluster) -> Iterator[Problem]:
    has_writer = cluster.ours("clusterd") or cluster.vendors("clusterd") or cluster.is_led("clusterd")
    if not (has_writer or cluster.cluster_info):
        return
    fix = "ClusterD's log says why it does not write"
    if not has_writer:
        fix = f"no ClusterD runs. Start one, or delete the cluster-info ConfigMaps in {NAMESPACE}"
    for each in cluster.cluster_info:
        name = each.metadata.name
        if (family := clusterinfo.family_of(name)) and family.decode(each.data.get(name, "")) is None:
            yield Problem("A cluster-info ConfigMap is unreadable", fix, str(each.key), needs=("clusterd",))
            return
    new = {each.metadata.name for each in cluster.device_reports.value if cluster.is_new(each)}
    for name in cluster.npu_nodes:
        own, copy = cluster.reported.get(name), cluster.gathered.get(name)
        if not own or deviceinfo.name_for(name) in new:
            continue
        lag = own.update_time - (copy.update_time if copy else 0)
        if lag > ABANDONED_AFTER:
            detail = f"{age(lag)} behind" if copy and copy.update_time else "it has no entry"
            yield Problem(
                "Cluster-info is behind a node's own report", fix, name, detail, needs=("clusterd",)
            )


def _flaw(node: str, report: ConfigMap) -> str:
    try:
        for family in clusterinfo.FAMILIES:
            if report.metadata.name.startswith(family.source_prefix):
                family.read(node, report.data)
    except BadReportError as error:
        return str(error)
    return ""


def _corrupt(node: str, report: ConfigMap, flaw: str) -> Problem:
    fix = "delete the ConfigMap, which its daemon writes again, and stop whatever else edits it"
    return Problem("A report is corrupt, so schedulers ignore it", fix, node, f"{report.key}: {flaw}")
