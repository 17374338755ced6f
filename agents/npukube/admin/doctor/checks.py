"""Every check, with causes before their symptoms."""

from collections.abc import Callable, Iterable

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

CLUSTER_CHECKS: dict[str, Callable[[Cluster], Iterable[Problem]]] = {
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
    "volcano": scheduling.volcano,
    "waiting-pods": scheduling.waiting_pods,
    "bound-pods": scheduling.bound_pods,
}
