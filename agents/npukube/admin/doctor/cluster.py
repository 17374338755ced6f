"""All that is known of a cluster at one moment."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from npukube.admin.doctor.findings import Fact
from npukube.admin.doctor.objects import Pod, Webhook, Workload
from npukube.admin.doctor.rules import Permission
from npukube.admin.objects import FullNode, component_of
from npukube.admin.status.agents import is_plugin, sign_of_npus
from npukube.kube.leases import Lease
from npukube.kube.objects import ConfigMap, Key, Object, seconds_of
from npukube.wire import clusterinfo, deviceinfo
from npukube.wire.cordon import maintenance_of
from npukube.wire.nodestate import NodeState, NodeStates

NAMESPACE = clusterinfo.NAMESPACE
VENDORS_DEPLOYMENTS = {"clusterd": "clusterd", "operator": "ascend-operator-manager"}
# Seconds that anything may take to start or to be noticed. It also covers clocks that differ a little.
GRACE = 60


@dataclass(frozen=True)
class Cluster:
    now: float
    named: Collection[str]  # If there are any, findings about other nodes are left out.
    nodes: Fact[list[FullNode]]
    pods: Fact[list[Pod]]  # Ours, the vendor's plugin and those with NPUs, unless they have ended.
    deployments: Fact[list[Workload]]  # With at least one replica.
    device_reports: Fact[list[ConfigMap]]
    config_maps: Fact[list[ConfigMap]]  # NodeD's reports, and cluster-info.
    leases: Fact[list[Lease]]
    webhooks: Fact[list[Webhook]]  # Ours.
    served: Fact[set[Key]]  # Those of their Services that have a ready endpoint.
    job_resources: Fact[set[str]]  # What the AscendJobs' API group serves.
    denied: Fact[Mapping[tuple[str, Key], list[Permission]]]  # By component and account.
    volcano_configs: Fact[list[ConfigMap]]

    @cached_property
    def all_npu_nodes(self) -> list[FullNode]:
        reported = {each.metadata.name for each in self.device_reports.otherwise([])}
        return [
            node
            for node in self.nodes.value
            if sign_of_npus(node) or deviceinfo.name_for(node.metadata.name) in reported
        ]

    @cached_property
    def npu_nodes(self) -> dict[str, FullNode]:
        return {node.metadata.name: node for node in self.all_npu_nodes if self.concerns(node)}

    def concerns(self, node: FullNode) -> bool:
        """A node in maintenance is meant not to work."""
        is_named = not self.named or node.metadata.name in self.named
        return is_named and not maintenance_of(node.metadata.annotations)

    @cached_property
    def reported(self) -> dict[str, NodeState]:
        return _states(self.device_reports.value)

    @cached_property
    def cluster_info(self) -> list[ConfigMap]:
        return [each for each in self.config_maps.value if clusterinfo.family_of(each.metadata.name)]

    @cached_property
    def gathered(self) -> dict[str, NodeState]:
        return _states(self.cluster_info)

    def ours(self, component: str) -> Workload | None:
        return next((each for each in self.deployments.value if component_of(each) == component), None)

    def vendors(self, component: str) -> Workload | None:
        key = Key(NAMESPACE, VENDORS_DEPLOYMENTS[component])
        return next((each for each in self.deployments.value if each.key == key), None)

    def lease(self, component: str) -> Lease | None:
        name = f"npukube-{component}"
        return next((each for each in self.leases.value if each.metadata.name == name), None)

    def is_led(self, component: str) -> bool:
        lease = self.lease(component)
        if not (lease and (holder := lease.spec.holder_identity)) or self.has_run_out(lease):
            return False
        # Helm removes a daemon's role with its pod, which then cannot give up the Lease.
        was_a_pod = holder.startswith(f"npukube-{component}-") and "_" not in holder
        return not was_a_pod or bool(self.ours(component))

    def has_run_out(self, lease: Lease) -> bool:
        renewed = seconds_of(lease.spec.renew_time) if lease.spec.renew_time else 0
        return self.now > renewed + lease.spec.lease_duration_seconds + GRACE

    def is_new(self, item: Object) -> bool:
        return self.now < created(item) + GRACE


def created(item: Object) -> float:
    return seconds_of(made) if (made := item.metadata.creation_timestamp) else 0


def is_vendors_plugin(pod: Object) -> bool:
    return is_plugin(pod) and not component_of(pod)


def is_volcano(deployment: Workload) -> bool:
    return deployment.metadata.labels.get("app") == "volcano-scheduler"


def _states(config_maps: list[ConfigMap]) -> dict[str, NodeState]:
    states = NodeStates()
    for each in config_maps:
        states.take(each.metadata.name, each.data)
    return {node: state for node in states.nodes() if (state := states.get(node))}
