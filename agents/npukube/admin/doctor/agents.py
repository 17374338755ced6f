"""Checks that each NPU node has working agents, and that its kubelet offers what they report."""

from collections import Counter
from collections.abc import Iterator

from npukube.admin.doctor.cluster import Cluster, is_vendors_plugin
from npukube.admin.doctor.findings import Problem
from npukube.admin.doctor.objects import Pod
from npukube.admin.doctor.reports import is_stale
from npukube.admin.objects import FullNode, component_of
from npukube.admin.status.agents import node_meant_for
from npukube.fleet.nodes import devices_in
from npukube.wire.node import read_base_infos
from npukube.wire.nodestate import NodeState

ON_THE_NODE = "run `npukube doctor --local` on the node"
BOTH_PLUGINS = "Our device plugin and the vendor's both run on a node"
ONE_PLUGIN = "stop one of them there; ours takes over once the vendor's has gone"


def nodes(cluster: Cluster) -> Iterator[Problem]:
    if not cluster.all_npu_nodes:
        yield Problem(
            "No node is known to have NPUs",
            f"install the chart. If it is installed, {ON_THE_NODE}",
            "the cluster",
            is_warning=True,
        )
    for name, node in cluster.npu_nodes.items():
        if not _is_ready(node):
            yield Problem(
                "An NPU node is not Ready",
                "bring its kubelet back; `kubectl describe node` has the reason",
                name,
                "".join(each.message for each in node.status.conditions if each.type == "Ready"),
                breaks=(f"node/{name}",),
            )


def agents(cluster: Cluster) -> Iterator[Problem]:
    by_node: dict[str, list[Pod]] = {}
    for pod in cluster.pods.value:
        if _agent(pod) and not pod.is_leaving:
            by_node.setdefault(node_meant_for(pod), []).append(pod)
    # Not only NPU nodes: one whose driver has never loaded has nothing that marks it as such.
    for node in filter(cluster.concerns, cluster.nodes.value):
        name = node.metadata.name
        pods = by_node.get(name, [])
        plugins = {is_vendors_plugin(pod) for pod in pods if _agent(pod) == "device-plugin"}
        part, needs = (f"device-plugin/{name}",), (f"node/{name}",)
        if len(plugins) == 2:
            yield Problem(BOTH_PLUGINS, ONE_PLUGIN, name, breaks=part, needs=needs)
            pods = [pod for pod in pods if _agent(pod) != "device-plugin"]
        elif not plugins and name in cluster.npu_nodes and not _is_served_without_a_pod(cluster, node):
            taints = ", ".join(each.key for each in node.spec.taints)
            yield Problem(
                "An NPU node has no device plugin",
                "install the chart, or widen its nodeSelector, affinity and tolerations to this node",
                name,
                taints and f"it has the taints {taints}",
                breaks=part,
                needs=needs,
            )
        if name in cluster.npu_nodes or _is_ready(node):
            working = {_agent(pod) for pod in pods if pod.is_ready}
            stuck = (pod for pod in pods if not pod.is_ready and not cluster.is_new(pod))
            yield from (_not_ready(pod, _agent(pod) in working) for pod in stuck)


def registration(cluster: Cluster) -> Iterator[Problem]:
    for name, node in cluster.npu_nodes.items():
        if (state := cluster.reported.get(name)) and (gaps := list(_gaps(node, state))):
            yield Problem(
                "A kubelet offers fewer devices than its node's plugin reports",
                f"the plugin is not registered with it: {ON_THE_NODE}",
                name,
                "; ".join(gaps),
                needs=(f"node/{name}", f"device-plugin/{name}", "device-plugin"),
            )


def _agent(pod: Pod) -> str:
    component = "device-plugin" if is_vendors_plugin(pod) else component_of(pod)
    return component if component in ("device-plugin", "noded") else ""


def _is_ready(node: FullNode) -> bool:
    return any(each.type == "Ready" and each.status == "True" for each in node.status.conditions)


def _not_ready(pod: Pod, has_stand_in: bool) -> Problem:
    agent, node = _agent(pod), node_meant_for(pod)
    cause, fix = (
        f"A {agent} pod does not start",
        "`kubectl describe pod` and `kubectl logs --previous` say why",
    )
    if not pod.obstacle:
        cause = f"A {agent} pod runs but is not ready"
        fix = "its log names the link that is down" + f"; or {ON_THE_NODE}" * (agent == "device-plugin")
    detail = f"pod {pod.key} {pod.obstacle}".strip()
    breaks = () if has_stand_in else (f"{agent}/{node}",)
    return Problem(cause, fix, node, detail, breaks, needs=(f"node/{node}", agent))


def _is_served_without_a_pod(cluster: Cluster, node: FullNode) -> bool:
    """The plugin may run on the host."""
    state = cluster.reported.get(node.metadata.name)
    return bool(state and not is_stale(cluster, state) and not any(_gaps(node, state)))


def _count(quantity: str) -> int:
    """The API server writes whole numbers below 1,000 as plain digits. No node has more."""
    return int(quantity) if quantity.isdecimal() else 1000


def _gaps(node: FullNode, state: NodeState) -> Iterator[str]:
    """More is no fault: a chip can be shared, and a takeover keeps the old plugin's ids for a while."""
    if "huawei.com/npu-core" in node.status.capacity:
        return  # The vendor's dynamic vNPUs, which are counted in cores.
    free = Counter({resource: len(lists.free) for resource, lists in state.devices.items()})
    listed = (name for lists in state.devices.values() for name in lists.free | lists.unhealthy)
    devices = read_base_infos(node.metadata.annotations) or devices_in(listed)
    for resource, count in sorted(Counter(device.resource for device in devices).items()):
        capacity, allocatable = (
            _count(each.get(resource, "0")) for each in (node.status.capacity, node.status.allocatable)
        )
        if capacity < count:
            yield f"{resource} has capacity {capacity}, and {count} are reported"
        elif allocatable < free[resource]:
            yield f"{resource} has {allocatable} allocatable, and {free[resource]} are reported free"
