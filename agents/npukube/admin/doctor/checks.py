"""Every check, with causes before their symptoms."""

from collections.abc import Callable, Iterable
from functools import partial

from npukube.admin.doctor import agents, daemons, hardware, local, reports, scheduling
from npukube.admin.doctor.cluster import Cluster
from npukube.admin.doctor.findings import Problem
from npukube.admin.doctor.machine import Machine

LOCAL_CHECKS: dict[str, Callable[[Machine], Iterable[Problem]]] = {
    "driver": local.driver,
    "device-nodes": local.nodes,
    "mount-lists": local.mount_lists,
    "kubelet": local.kubelet,
    "plugin": local.plugin,
    "runtime": local.runtime,
    "addresses": local.addresses,
}


def cluster_checks(marks: scheduling.Marks) -> dict[str, Callable[[Cluster], Iterable[Problem]]]:
    return {
        "permissions": daemons.permissions,
        "crd": daemons.crd,
        "writers": daemons.writers,
        "leaders": daemons.leaders,
        "nodes": agents.nodes,
        "agents": agents.agents,
        "device-reports": reports.device_reports,
        "node-reports": reports.node_reports,
        "registration": agents.registration,
        "cluster-info": reports.cluster_info,
        "addresses": hardware.addresses,
        "labels": hardware.labels,
        "webhooks": scheduling.webhooks,
        "volcano": partial(scheduling.volcano, marks),
        "waiting-pods": partial(scheduling.waiting_pods, marks),
        "bound-pods": scheduling.bound_pods,
    }
