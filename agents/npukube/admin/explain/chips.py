"""Why a chip is not offered."""

from collections.abc import Iterator

from msgspec.structs import replace

from npukube.admin.causes import Cause, command, counted, spans
from npukube.admin.errors import AdminError
from npukube.admin.explain.answer import Answer
from npukube.admin.status.model import Chip, NodeMap, State
from npukube.admin.status.text import fault_text, reason_text

_SUMMARIES = {
    State.FREE: "is free",
    State.SPLIT: "is offered only as vNPUs",
    State.NETWORK: "is offered only to jobs of one pod",
}


def explain_node(node: NodeMap, now: float) -> Answer:
    alike: dict[Cause, list[int]] = {}
    for chip in node.chips:
        for cause in chip_causes(node.name, chip, now):
            alike.setdefault(cause, []).append(chip.id)
        if chip.state is State.FREE:
            alike.setdefault(Cause("Free", "free"), []).append(chip.id)
    causes = [replace(cause, subject=f"chip {spans(ids)}") for cause, ids in alike.items()]
    summary = (
        f"has {node.free} of {counted(len(node.chips), 'chip')} free" if node.chips else "has no known chips"
    )
    return Answer(f"node/{node.name}", "", summary, [*_node_causes(node, now), *causes])


def explain_chip(node: NodeMap, number: int, now: float) -> Answer:
    chip = next((each for each in node.chips if each.id == number), None)
    if chip is None and (node.chips or not node.problems):
        has = f"its chips are {spans(each.id for each in node.chips)}" if node.chips else "it reports none"
        raise AdminError(f"node {node.name} has no chip {number}; {has}")
    causes = [*_node_causes(node, now), *(chip_causes(node.name, chip, now) if chip else ())]
    summary = _SUMMARIES.get(chip.state if chip else State.UNKNOWN, "is not offered")
    return Answer(f"chip/{node.name}/{number}", "", summary, causes)


def chip_causes(node: str, chip: Chip, now: float) -> Iterator[Cause]:
    uncordon, describe = (
        command("npukube", "uncordon", node, chip.id),
        command("kubectl", "describe", "node", node),
    )
    for pod in chip.pods:
        namespace, _, name = pod.partition("/")
        yield Cause(
            "InUse", f"pod {pod} has it", command("npukube", "explain", f"pod/{name}", "-n", namespace)
        )
    if chip.slices:
        slices = (
            f"{each.id} is {each.resource} ({', '.join(each.pods) or 'no pod'})" for each in chip.slices
        )
        yield Cause("Split", f"it is split into vNPUs: {'; '.join(slices)}")
    if chip.state is State.ISOLATED:
        yield Cause("Isolated", "it is isolated, by hand or for failing too often", uncordon)
    for fault in (each for each in chip.faults if each.code and not each.network):
        effect = "" if chip.unhealthy else "; the node does not list the chip as unhealthy for it"
        yield Cause("Fault" if chip.unhealthy else "MinorFault", fault_text(fault, now) + effect, describe)
    if chip.state is State.FAULT and not any(each.code and not each.network for each in chip.faults):
        yield Cause("Fault", "the node lists it as unhealthy, with no code", describe)
    if chip.network_fault:
        what = "; ".join(fault_text(each, now) for each in chip.faults if each.network) or "network fault"
        yield Cause("NetworkFault", f"{what}; jobs of several pods avoid it. Check its cable and switch port")
    if chip.cordon:
        yield Cause("Cordoned", reason_text("cordoned", chip.cordon, now), uncordon)
    if chip.state is State.HELD:
        message = "no pod names it, but the node holds it: for a pod that is starting or ending, or a process"
        step = command("kubectl", "get", "events", "-A", "--field-selector", f"involvedObject.name={node}")
        yield Cause("Held", f"{message} outside Kubernetes", step)


def _node_causes(node: NodeMap, now: float) -> Iterator[Cause]:
    if node.maintenance:
        step = command("npukube", "uncordon", node.name, "--maintenance")
        yield Cause("Maintenance", reason_text("the node is in maintenance", node.maintenance, now), step)
    yield from node.problems
