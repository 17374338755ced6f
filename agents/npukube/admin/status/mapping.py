"""From a node, its report and its pods to the state of each chip."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from npukube.admin.causes import Cause, command
from npukube.admin.objects import FullNode
from npukube.admin.status.agents import UNSERVED
from npukube.admin.status.model import Chip, ChipFault, NodeMap, Reasoned, Slice, State, Total
from npukube.domain.devices import Device, parse_device
from npukube.domain.fitting import topology
from npukube.domain.ids import PhysicalId
from npukube.domain.policy import Level
from npukube.fleet.ledger import devices_of
from npukube.fleet.nodes import devices_in, hardware_of
from npukube.kube.objects import Pod
from npukube.wire.cordon import Cordon, cordons_of, maintenance_of
from npukube.wire.entries import PRE_SEPARATE, PUBLIC_FAULT, severity
from npukube.wire.node import CHIP_NAME_LABEL
from npukube.wire.nodestate import NodeState, state_of

_NODE_FAULT, _NOT_READY, _UNSCHEDULABLE = _BLOCKING = "NodeUnhealthy", "NodeNotReady", "NodeCordoned"
_MOST_NODE_FAULTS = 3


def map_node(node: FullNode, state: NodeState | None, pods: Iterable[Pod], agent: Sequence[Cause]) -> NodeMap:
    state, hardware = state or state_of(None, None, None), hardware_of(node)
    cordons, maintenance = cordons_of(node.metadata.annotations), maintenance_of(node.metadata.annotations)
    problems = [*agent, *_node_problems(node, state)]
    reasons = {each.reason for each in problems}
    lists = state.devices.values()
    free, unhealthy = _chips(each.free for each in lists), _chips(each.unhealthy for each in lists)
    cut_off = _chips(each.network_unhealthy for each in lists)
    recovering = _chips(each.recovering for each in lists)  # Cordoned chips are among these.
    holders: dict[Device, list[str]] = defaultdict(list)
    for pod in pods:
        for device in devices_of(pod):
            holders[device].append(str(pod.key))
    faults: dict[PhysicalId, list[ChipFault]] = defaultdict(list)
    for fault in state.chip_faults:
        if faulty := parse_device(fault.device):
            found = ChipFault(fault.code, fault.level, int(fault.since) or None, "Network" in fault.type)
            # Each slice repeats the faults of its chip.
            faults[faulty.chip] += [] if found in faults[faulty.chip] else [found]
            if fault.type == PUBLIC_FAULT and "Separate" in fault.level:
                unhealthy.add(faulty.chip)
    devices: dict[PhysicalId, list[Device]] = {chip: [] for chip in free | unhealthy | cut_off | recovering}
    for device in sorted(
        holders.keys() | (hardware.devices if hardware else ()), key=lambda each: each.number
    ):
        devices.setdefault(device.chip, []).append(device)

    def state_of_chip(chip: Chip) -> State:
        levels = {each.level for each in chip.faults if not each.network}
        ranked = (
            (State.MAINTENANCE, maintenance),
            (State.UNKNOWN, not reasons.isdisjoint(UNSERVED)),
            (State.ISOLATED, Level.ManuallySeparateNPU.name in levels),
            (State.FAULT, chip.unhealthy),
            (State.CORDONED, chip.cordon),
            (State.USED, chip.pods),
            (State.HELD, chip.id in recovering or not (chip.id in free or chip.slices)),
            (State.BLOCKED, not reasons.isdisjoint(_BLOCKING)),
            (State.SPLIT, chip.slices),
            (State.NETWORK, chip.network_fault),
        )
        return next((each for each, applies in ranked if applies), State.FREE)

    groups, chips = topology(hardware).group_of if hardware else {}, []
    for number, parts in sorted(devices.items()):
        chip = Chip(
            number,
            groups.get(number, number),
            State.UNKNOWN,
            sorted(pod for each in parts if each.vnpu is None for pod in holders[each]),
            [Slice(each.vnpu, each.resource, holders[each]) for each in parts if each.vnpu is not None],
            faults[number],
            number in unhealthy,
            number in cut_off,
            _reasoned(cordons.get(number)),
        )
        chip.state = state_of_chip(chip)
        chips.append(chip)
    model = node.metadata.labels.get(CHIP_NAME_LABEL) or min(state.devices, default="").rpartition("/")[2]
    return NodeMap(node.metadata.name, model, problems, _reasoned(maintenance), chips)


def totals_of(nodes: Iterable[NodeMap]) -> list[Total]:
    totals: dict[str, Total] = {}
    for node in (each for each in nodes if each.chips):
        total = totals.setdefault(node.model, Total(node.model, dict.fromkeys(State, 0)))
        broken = {chip.group for chip in node.chips if chip.state is not State.FREE}
        total.nodes += 1
        total.chips += len(node.chips)
        total.free_nodes += not broken
        for chip in node.chips:
            total.states[chip.state] += 1
            total.fragmented += chip.state is State.FREE and chip.group in broken
            total.slices += len(chip.slices)
            total.free_slices += sum(chip.state is State.SPLIT and not each.pods for each in chip.slices)
    return [total for _, total in sorted(totals.items())]


def _node_problems(node: FullNode, state: NodeState) -> Iterator[Cause]:
    name = node.metadata.name
    describe = command("kubectl", "describe", "node", name)
    if any(each.type == "Ready" and each.status != "True" for each in node.status.conditions):
        yield Cause(_NOT_READY, "the node is not Ready", describe)
    if node.spec.unschedulable:
        yield Cause(_UNSCHEDULABLE, "the whole node is cordoned", command("kubectl", "uncordon", name))
    if severity(state.status):
        parts = [f"{each.type} {each.device} {each.code}" for each in state.node_faults[:_MOST_NODE_FAULTS]]
        reason = _NODE_FAULT if severity(state.status) >= severity(PRE_SEPARATE) else "NodeSubHealthy"
        yield Cause(reason, f"the node is {state.status}{': ' if parts else ''}{', '.join(parts)}", describe)


def _chips(lists: Iterable[Iterable[str]]) -> set[PhysicalId]:
    return {device.chip for names in lists for device in devices_in(names)}


def _reasoned(cordon: Cordon | None) -> Reasoned | None:
    return Reasoned(cordon.reason, int(cordon.since) or None) if cordon else None
