"""What is to be done about a job's pods. One pass over them, with no I/O."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from npukube.domain.numbers import whole_number
from npukube.kube.objects import Key, Pod
from npukube.operator.jobs.ledger import Ledger
from npukube.operator.jobs.manifests import GENERATION, WORLD_SIZE
from npukube.operator.jobs.spec import CONTAINER, Job, RunPolicy, Slot
from npukube.operator.jobs.status import BACKOFF, DEADLINE, INVALID, State, Status

# The shell's 128 + N for signal N: the process was killed, and did not itself give up.
FIRST_SIGNAL_CODE = 128


class Plan(NamedTuple):
    ledger: Ledger
    end: State | None = None
    restart: str = ""  # Why the generation rises now.
    lost: Key | None = None  # A pod whose absence the plan rests on.
    delete: tuple[Pod, ...] = ()
    create: tuple[Slot, ...] = ()
    is_replacing: bool = False
    is_whole: bool = False  # Every pod runs or has succeeded.
    wake: float | None = None  # When the passing of time alone changes the plan.


def plan(job: Job, pods: Mapping[Key, Pod], ledger: Ledger, started: float | None, now: float) -> Plan:
    """`pods` are this job's own."""
    newest = max(map(_generation, pods.values()), default=0)
    if newest > ledger.generation:  # The vendor's operator made them, or the annotation has been dropped.
        ledger = Ledger(ledger.uid, newest)
    slots = {job.key_of(slot): slot for slot in job.slots()}
    staying = {key: pod for key, pod in pods.items() if not pod.is_leaving}
    members = _members(job, slots, staying, ledger)
    failed = [key for key, pod in members.items() if pod.status.phase == "Failed"]
    fatal = [key for key in failed if not _restarts_alone(slots[key], members[key])]
    seen = int(ledger.seen, 16)
    lost = next(
        (key for key, slot in slots.items() if key not in staying and seen >> slot.position & 1), None
    )

    # One fault takes down many pods, so only the first of a generation counts.
    counted = next((key for key in (*fatal, *failed) if _generation(members[key]) == ledger.generation), None)
    restart = _failure(members[counted]) if counted else f"pod {lost.name} was deleted" if lost else ""
    lost = None if counted else lost
    restarts = ledger.generation + bool(restart)
    if fatal and (not job.retries or restarts > job.retries):
        spent = f", and fault-retry-times ({job.retries}) is used up" if job.retries else ""
        return Plan(ledger, State("Failed", "JobFailed", _failure(members[fatal[0]]) + spent))
    if restart and job.restart_limit is not None and restarts > job.restart_limit:
        message = f"{restart}, and the limit of {job.restart_limit} restarts has been reached"
        return Plan(ledger, State("Failed", BACKOFF, message), lost=lost)
    if end := _success(job, slots, members) or _crash_loop(job, slots, members) or _late(job, started, now):
        return Plan(ledger, end)

    if restart:
        ledger = ledger.restarted(now)
    if fatal and job.labels.get("pod-rescheduling") != "on":
        ledger = replace(ledger, oldest=ledger.generation)
    kept = {
        key: pod for key, pod in _members(job, slots, staying, ledger).items() if pod.status.phase != "Failed"
    }
    current = (slots[key].position for key, pod in kept.items() if _generation(pod) == ledger.generation)
    ledger = replace(ledger, seen=format(sum(1 << position for position in current), "x"))
    # New pods must not meet those of the run that they replace.
    is_replacing = any(key in slots and _is_outdated(job, pod, ledger) for key, pod in pods.items())
    pause = min(ledger.restarted_at + ledger.pause - now, ledger.pause)
    deadline = job.policy.active_deadline_seconds
    waits = (pause, deadline and deadline - (0 if started is None else now - started))
    return Plan(
        ledger,
        restart=restart,
        lost=lost,
        delete=tuple(pod for key, pod in pods.items() if key not in kept and _needs_deleting(pod)),
        create=() if is_replacing or pause > 0 else tuple(slots[key] for key in slots if key not in pods),
        is_replacing=is_replacing,
        is_whole=sum(pod.status.phase != "Pending" for pod in kept.values()) == len(slots),
        wake=min((wait for wait in waits if wait and wait > 0), default=None),
    )


def leftovers(policy: RunPolicy, status: Status, pods: Iterable[Pod]) -> list[Pod]:
    """The pods to delete once a job has ended. A limit that left them running would be no limit."""
    was_stopped = status.end is not None and status.end.reason in (BACKOFF, DEADLINE, INVALID)
    stops_running = was_stopped or policy.clean_pod_policy == "Running"
    return [
        pod
        for pod in pods
        if _needs_deleting(pod)
        and (
            policy.clean_pod_policy == "All"
            or pod.status.phase == "Pending"
            or (stops_running and not pod.has_ended)
        )
    ]


def _needs_deleting(pod: Pod) -> bool:
    """A deletion that our death cut short leaves the pod marked, and with no node no kubelet finishes it."""
    return not (pod.is_leaving and pod.spec.node_name)


def _members(job: Job, slots: Mapping[Key, Slot], pods: Mapping[Key, Pod], ledger: Ledger) -> dict[Key, Pod]:
    return {key: pods[key] for key in slots if key in pods and not _is_outdated(job, pods[key], ledger)}


def _is_outdated(job: Job, pod: Pod, ledger: Ledger) -> bool:
    """A process that was told another world size cannot join the others."""
    told = pod.metadata.annotations.get(WORLD_SIZE)
    return _generation(pod) < ledger.oldest or told not in (None, str(job.world_size))


def _generation(pod: Pod) -> int:
    return whole_number(pod.metadata.labels.get(GENERATION, "")) or 0


def _exit_code(pod: Pod) -> int | None:
    ends = (each.state.terminated for each in pod.status.container_statuses if each.name == CONTAINER)
    return next((end.exit_code for end in ends if end), None)


def _restarts_alone(slot: Slot, pod: Pod) -> bool:
    """With no exit code, it was the node that ended the pod or refused it."""
    code = _exit_code(pod)
    return slot.role.restart_policy == "ExitCode" and (code is None or code >= FIRST_SIGNAL_CODE)


def _failure(pod: Pod) -> str:
    code, reason = _exit_code(pod), pod.status.reason
    how = f" with exit code {code}" if code else ""
    return f"pod {pod.metadata.name} failed{how}{f' ({reason})' if reason else ''}"


def _success(job: Job, slots: Mapping[Key, Slot], members: Mapping[Key, Pod]) -> State | None:
    # A leader with chips trains like any worker, and may still be saving the model.
    is_spared = job.success_policy == "AllWorkers" and len(slots) > 1 and not job.roles[0].holds_chips
    for key, slot in slots.items():
        enough = ("Succeeded", "Running") if is_spared and slot.role.is_leader else ("Succeeded",)
        if key not in members or members[key].status.phase not in enough:
            return None
    which = "workers" if job.success_policy else "pods"
    return State("Succeeded", "JobSucceeded", f"all {which} have succeeded") if slots else None


def _crash_loop(job: Job, slots: Mapping[Key, Slot], members: Mapping[Key, Pod]) -> State | None:
    """Under OnFailure it is the kubelet that restarts, and counts."""
    if (limit := job.policy.backoff_limit) is None:
        return None
    for key, pod in members.items():
        if slots[key].role.restart_policy == "OnFailure":
            for each in (*pod.status.init_container_statuses, *pod.status.container_statuses):
                if each.restart_count > limit:
                    message = f"container {each.name} of pod {key.name} has restarted more than {limit} times"
                    return State("Failed", BACKOFF, message)
    return None


def _late(job: Job, started: float | None, now: float) -> State | None:
    deadline = job.policy.active_deadline_seconds
    if deadline is None or started is None or now < started + deadline:
        return None
    return State("Failed", DEADLINE, f"the job has run for its activeDeadlineSeconds ({deadline})")
