"""Which nodes have NPUs, and whether a device plugin serves them."""

import re
from collections.abc import Iterator, Sequence

from npukube.admin.causes import Cause, age, command
from npukube.admin.objects import FullNode, FullPod, component_of
from npukube.domain.devices import is_npu_resource
from npukube.fleet.nodes import ABANDONED_AFTER
from npukube.kube.objects import Loose, Object, Pod
from npukube.wire import deviceinfo
from npukube.wire.node import CHIP_NAME_LABEL
from npukube.wire.nodestate import NodeState

# After these, what the node last reported is not to be trusted.
NO_AGENT, STALE, NOT_REGISTERED = UNSERVED = "NoAgent", "StaleReport", "NotRegistered"
_PLUGIN = "DevicePlugin"  # ClusterD's name for that reporter.
_DOCTOR = command("npukube", "doctor")
# Node Feature Discovery's. The class matters: Huawei's vendor id is on its NICs and BMCs too.
_PCI_LABEL = re.compile(r"feature\.node\.kubernetes\.io/pci-1200_19e5(_\w+)?\.present")


def is_plugin(item: Object) -> bool:
    """Our DaemonSet or the vendor's, or a pod of either."""
    return component_of(item) == "device-plugin" or item.metadata.name.startswith("ascend-device-plugin")


def node_meant_for(pod: Pod) -> str:
    """A DaemonSet's pod that is not bound yet has its node in its affinity."""
    terms = pod.spec.affinity and pod.spec.affinity.node_affinity.required
    names = (
        name
        for term in (terms.node_selector_terms if terms else ())
        for each in term.match_fields
        for name in each.values
    )
    return pod.spec.node_name or next(names, "")


def sign_of_npus(node: FullNode) -> str:
    """Empty if the Node shows none."""
    for name, count in node.status.capacity.items():
        if is_npu_resource(name) and count != "0":
            return f"the capacity {name}"
    for key, value in node.metadata.labels.items():
        is_by_hand = key == "accelerator" and value.startswith("huawei-Ascend")
        if is_by_hand or key == CHIP_NAME_LABEL or ("19e5" in key and _PCI_LABEL.fullmatch(key)):
            return f"the label {key}"
    return ""


def agent_problems(
    node: FullNode, state: NodeState | None, pods: Sequence[FullPod], sets: Sequence[Loose], now: float
) -> Iterator[Cause]:
    """`pods` are the plugin's on this node, and `sets` its DaemonSets."""
    absence = "" if pods else _why_no_pod(node, sets)
    if not (state and state.devices):
        if sign := sign_of_npus(node):
            message = f"no agent: it has {sign}, but reports no chips{absence}"
            yield Cause(NO_AGENT, message, _DOCTOR)
    elif (silence := now - state.update_time) > ABANDONED_AFTER:
        yield Cause(STALE, f"no agent: the device plugin last reported {age(silence)} ago{absence}", _DOCTOR)
    elif _PLUGIN in state.silent:
        yield Cause(STALE, f"no agent: ClusterD finds the device plugin silent{absence}", _DOCTOR)
    elif any(lists.free for lists in state.devices.values()) and not _offers_npus(node):
        message = f"no agent: chips are reported free, but the kubelet offers none{absence}"
        yield Cause(NOT_REGISTERED, message, _DOCTOR)
    if pods and not any(pod.is_ready for pod in pods):
        key, how = pods[0].key, pods[0].obstacle or "Running"
        step = command("kubectl", "describe", "pod", key.name, "-n", key.namespace)
        yield Cause("AgentNotReady", f"the device plugin's pod is not ready ({how})", step)
    for reporter in sorted(state.silent - {_PLUGIN} if state else ()):
        yield Cause("ReporterSilent", f"ClusterD finds that {reporter} has stopped reporting", _DOCTOR)


def daemon_set_problems(sets: Sequence[Loose]) -> Iterator[Cause]:
    """For a DaemonSet without any pod, since the nodes that it has missed may show no sign of their NPUs."""
    if any(each.status.get("currentNumberScheduled") for each in sets):
        return
    for each in sets:
        wanted = ",".join(f"{key}={value}" for key, value in _selector(each).items())
        is_picky = wanted and not each.status.get("desiredNumberScheduled")
        why = f": it needs nodes with {wanted}" if is_picky else ""
        step = command("kubectl", "describe", "daemonset", each.key.name, "-n", each.key.namespace)
        yield Cause("NoAgentPods", f"DaemonSet {each.key} has no pod on any node{why}", step)


def no_nodes() -> Cause:
    message = "no node has NPU capacity, an NPU label or a device plugin's report"
    return Cause("NoNPUNodes", message, command("kubectl", "get", "daemonsets", "-n", deviceinfo.NAMESPACE))


def _why_no_pod(node: FullNode, sets: Sequence[Loose]) -> str:
    lacking = [
        (
            each,
            [
                f"{key}={value}"
                for key, value in _selector(each).items()
                if node.metadata.labels.get(key) != value
            ],
        )
        for each in sets
    ]
    nearest, labels = min(lacking, key=lambda pair: len(pair[1]), default=(None, []))
    if nearest and labels:
        return f"; DaemonSet {nearest.key} needs the label {','.join(labels)}"
    return "; it has no plugin pod"


def _selector(daemon_set: Loose) -> dict[str, str]:
    return dict(daemon_set.spec["template"]["spec"].get("nodeSelector", {}))


def _offers_npus(node: FullNode) -> bool:
    return any(is_npu_resource(name) and count != "0" for name, count in node.status.allocatable.items())
