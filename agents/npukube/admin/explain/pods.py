"""Why a pod does not run."""

from collections.abc import Iterator

from npukube.admin.causes import Cause, age, command
from npukube.admin.objects import FullPod, PodGroup
from npukube.fleet.ledger import devices_of
from npukube.fleet.nodes import devices_in
from npukube.fleet.seating import Seating
from npukube.fleet.survey import why_pending
from npukube.kube.objects import Pod, seconds_of
from npukube.wire.pod import GATE

# A scheduler that runs has marked or bound a pod well within so many seconds.
PATIENCE = 10


def summary_of(pod: FullPod) -> str:
    where = f" on {pod.spec.node_name}" if pod.spec.node_name else ""
    devices = "" if pod.has_ended else ", ".join(each.id for each in sorted(devices_of(pod)))
    phase = "Terminating" if pod.is_leaving else pod.status.phase
    return f"{'has' if pod.has_ended else 'is'} {phase}{where}" + (
        f" with {devices}" if where and devices else ""
    )


def pod_causes(pod: FullPod, seating: Seating | None, group: PodGroup | None, now: float) -> Iterator[Cause]:
    """Without a seating, only what the pod says of itself."""
    node, describe = pod.spec.node_name, _kubectl("describe", pod)
    explain_node = command("npukube", "explain", f"node/{node}")
    if pod.status.phase == "Failed":
        said = ": ".join(filter(None, (pod.status.reason, pod.status.message)))
        if pod.status.reason == "UnexpectedAdmissionError" or pod.status.reason.startswith("OutOf"):
            yield Cause("KubeletRejected", f"the kubelet of {node} rejected it: {said}", explain_node)
        else:
            yield Cause("Failed", said or "a container has failed", describe)
    if pod.has_ended or pod.is_leaving:
        return
    if not node:
        yield from _unbound(pod, seating, group, now)
        return
    if not pod.was_admitted:
        yield Cause("NotAdmitted", f"the kubelet of {node} has not taken it up", explain_node)
    for name, waiting in pod.waiting.items():
        said = ": ".join(filter(None, (waiting.reason, waiting.message)))
        yield Cause("ContainerWaiting", f"container {name} waits: {said}", describe)
    state, chips = seating.nodes.state(node) if seating else None, {each.chip for each in devices_of(pod)}
    for fault in state.chip_faults if state else ():
        for chip in chips.intersection(each.chip for each in devices_in([fault.device])):
            message = f"chip {chip} of {node} has the fault {fault.code} {fault.level}"
            yield Cause("ChipFault", message, command("npukube", "explain", "chip", node, chip))


def group_cause(group: PodGroup) -> Cause | None:
    said = (
        each
        for each in group.status.conditions or ()
        if (each.type, each.status) == ("Unschedulable", "True")
    )
    message = next((f": {each.message}" for each in said), "")
    name, step = (
        group.key.name,
        command("kubectl", "describe", "podgroup", group.key.name, "-n", group.key.namespace),
    )
    if group.status.phase in ("", "Pending"):
        what = f"Volcano has not admitted PodGroup {name} to queue {group.spec.queue or 'default'}"
        return Cause("PodGroupNotAdmitted", what + message, step)
    is_stuck = message and group.status.phase != "Running"
    return (
        Cause("PodGroupUnschedulable", f"Volcano says of PodGroup {name}{message}", step)
        if is_stuck
        else None
    )


def no_room(seating: Seating, pod: Pod, reason: str) -> Cause:
    """Points to the node that is nearest to taking the pod."""
    room = {
        name: sum(each.resource in pod.npu_resources for each in site.free)
        for name, site in sorted(seating.ledger.sites.items())
        if site.view
        and any(each.resource in pod.npu_resources for each in site.view.hardware.devices)
        and not site.view.constraint_refusal(pod)
    }
    words = ("explain", f"node/{max(room, key=room.__getitem__)}") if room else ("status",)
    return Cause("NPUsUnavailable", reason, command("npukube", *words))


def _unbound(pod: FullPod, seating: Seating | None, group: PodGroup | None, now: float) -> Iterator[Cause]:
    refusal = why_pending(seating, pod) if seating and pod.npu_resources else None
    if seating and refusal:
        yield no_room(seating, pod, refusal.reason)
    for gate in pod.spec.scheduling_gates:
        if gate.name != GATE:
            yield Cause("Gated", f"it has the scheduling gate {gate.name}, which only its owner lifts")
        elif refusal or not seating or len(pod.spec.scheduling_gates) > 1:
            yield Cause("GangGated", "it is gated until all pods of its gang can start")
        else:
            message = (
                "it is gated although its gang fits: npukube scheduler is down, or pauses after a timeout"
            )
            yield Cause("GangGated", message, command("npukube", "doctor"))
    if group and (cause := group_cause(group)):
        yield cause
    scheduler, scheduled = pod.spec.scheduler_name, pod.condition("PodScheduled")
    if pod.spec.scheduling_gates or (group and group.status.conditions and not scheduled):
        return
    if scheduled:
        said = scheduled.message or scheduled.reason
        yield Cause(
            "SchedulerSays", f"{scheduler} says: {said}", "" if refusal else _kubectl("describe", pod)
        )
        return
    created = pod.metadata.creation_timestamp
    waited = now - seconds_of(created) if created else 0
    if waited < PATIENCE:
        yield Cause("New", f"scheduler {scheduler} has yet to look at it; it is {age(waited)} old")
    else:
        message = f"nothing has looked at it for {age(waited)}: no scheduler named {scheduler} seems to run"
        yield Cause("NoScheduler", message, command("npukube", "doctor"))


def _kubectl(verb: str, pod: Pod) -> str:
    return command("kubectl", verb, "pod", pod.key.name, "-n", pod.key.namespace)
