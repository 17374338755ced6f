"""One NPU node, from its Node object and its reports."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from npukube.domain.devices import Device, parse_device
from npukube.domain.families import ASCEND_910A
from npukube.domain.fitting import Devices, Hardware, Refusal, Want
from npukube.kube.constraints import Taint
from npukube.kube.objects import Node, Pod
from npukube.wire.cordon import cordons_of, maintenance_of
from npukube.wire.entries import HEALTHY, PRE_SEPARATE, PUBLIC_FAULT, severity
from npukube.wire.node import DUO, DUO_LABEL, family_of_node, read_base_infos
from npukube.wire.nodestate import NodeState

# A plugin reports every 5 minutes at least, so cluster-info that is further behind has no ClusterD.
ABANDONED_AFTER = 600

_CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")
_shared = lru_cache(4096)(lambda value: value)  # Most nodes are alike, and can point to one copy.


class NodeView(NamedTuple):
    node: Node
    hardware: Hardware
    usable: Devices  # Free and healthy according to the node, which may lag behind the scheduler.
    network_unhealthy: Devices
    status: str
    super_pod_id: int
    server_index: int
    unhealthy: Devices = frozenset()  # The end of their pods would not make these usable.

    @property
    def name(self) -> str:
        return self.node.metadata.name

    @property
    def terms(self) -> tuple[object, ...]:
        """All that decides which pods it takes, but for its free chips. A heartbeat changes none of it."""
        place = self.node.metadata.labels, self.node.spec, self.super_pod_id
        return *place, self.hardware, self.network_unhealthy, self.status

    def status_refusal(self, want: Want) -> Refusal | None:
        is_bad = severity(self.status) >= severity(PRE_SEPARATE)
        if is_bad or (want.avoids_sub_healthy and severity(self.status)):
            return Refusal(f"the node status {self.status}")
        return None

    def constraint_refusal(self, pod: Pod) -> Refusal | None:
        """The scheduler's own checks that depend on no other pod. It has the last word on all of them."""
        labels, spec = self.node.metadata.labels, self.node.spec
        for key, wanted in pod.spec.node_selector.items():
            if (found := labels.get(key)) != wanted:
                has = f"no label {key}" if found is None else f"the label {key}={found}"
                return Refusal(f"{has} where the pod selects {wanted}", is_lasting=True)
        if pod.spec.affinity and not pod.spec.affinity.node_affinity.allows(self.name, labels):
            return Refusal("labels that the pod's node affinity rules out", is_lasting=True)
        for taint in (*spec.taints, _CORDON) if spec.unschedulable else spec.taints:
            if taint.effect != "PreferNoSchedule" and not any(
                each.tolerates(taint) for each in pod.spec.tolerations
            ):
                return Refusal(f"the taint {taint.key}")
        return None

    def liking(self, pod: Pod) -> int:
        affinity = pod.spec.affinity
        return affinity.node_affinity.liking(self.name, self.node.metadata.labels) if affinity else 0


def merge_states(gathered: NodeState | None, own: NodeState | None) -> NodeState | None:
    """ClusterD knows of faults that the node does not, and the node is ahead of ClusterD."""
    if gathered is None or own is None or own.update_time > gathered.update_time + ABANDONED_AFTER:
        return own or gathered
    newer = own if own.update_time > gathered.update_time else gathered
    worse = max(gathered, own, key=lambda state: severity(state.status))
    added = tuple(fault for fault in gathered.chip_faults if fault.type == PUBLIC_FAULT and newer is own)
    return newer._replace(
        status=worse.status,
        node_faults=worse.node_faults,
        chip_faults=newer.chip_faults + added,
        silent=gathered.silent,
    )


def hardware_of(node: Node) -> Hardware | None:
    """None until a device plugin has described the node."""
    labels, annotations = node.metadata.labels, node.metadata.annotations
    family, devices = family_of_node(labels, annotations), frozenset(read_base_infos(annotations))
    if not (family and devices):
        return None
    on_cards = family == ASCEND_910A and "card" in labels.get("accelerator-type", "")
    hardware: Hardware = _shared(Hardware(family, devices, labels.get(DUO_LABEL) == DUO, on_cards))
    return hardware


def view_of(node: Node, state: NodeState | None) -> NodeView | None:
    if not (state and state.devices and (hardware := hardware_of(node))):
        return None
    lists = state.devices.values()
    free = _chips(name for each in lists for name in each.free)
    out = _chips(name for each in lists for name in each.unhealthy | each.recovering)
    # ClusterD's own faults reach the lists only for chips that are free.
    out |= _chips(
        each.device for each in state.chip_faults if each.type == PUBLIC_FAULT and "Separate" in each.level
    )
    # From the Node itself, since the vendor's plugin knows nothing of these.
    out |= cordons_of(node.metadata.annotations).keys()
    if maintenance_of(node.metadata.annotations):
        out |= {each.chip for each in hardware.devices}
    cut_off = _chips(name for each in lists for name in each.network_unhealthy)
    # The lists name only chips. One that is split is never free, and its slices are if no pod has them.
    usable = (each for each in hardware.devices if each.chip not in out and (each.vnpu or each.chip in free))
    return NodeView(
        node,
        hardware,
        _shared(frozenset(usable)),
        _shared(frozenset(each for each in hardware.devices if each.chip in cut_off)),
        state.status or HEALTHY,
        state.super_pod_id,
        state.server_index,
        _shared(frozenset(each for each in hardware.devices if each.chip in out)),
    )


def devices_in(names: Iterable[str]) -> frozenset[Device]:
    return frozenset(device for name in names if (device := parse_device(name)))


def _chips(names: Iterable[str]) -> set[int]:
    return {device.chip for device in devices_in(names)}
