"""A job's status, in the fields that the vendor's CRD has too."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from npukube.kube.fields import Fields
from npukube.kube.objects import Loose, Pod, timestamp

INVALID = "JobValidFailed"
BACKOFF = "BackoffLimitExceeded"
DEADLINE = "DeadlineExceeded"
LONGEST_MESSAGE = 1024

STATES = ("Created", "Running", "Restarting", "Succeeded", "Failed")
_ACTIVE, _ENDS = ("Running", "Restarting"), ("Succeeded", "Failed")


class State(NamedTuple):
    type: str
    reason: str
    message: str


class Condition(Fields, frozen=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_update_time: str | None = None
    last_transition_time: str | None = None


class Counts(Fields, frozen=True):
    active: int = 0
    succeeded: int = 0
    failed: int = 0
    label_selector: dict[str, Any] | None = None


class Status(Fields, frozen=True):
    # The vendor's CRD requires these two, so they have no default that would be left out.
    conditions: tuple[Condition, ...]
    replica_statuses: dict[str, Counts]
    start_time: str | None = None
    completion_time: str | None = None
    last_reconcile_time: str | None = None

    @property
    def latest(self) -> Condition | None:
        return self.conditions[-1] if self.conditions else None

    @property
    def end(self) -> Condition | None:
        return next((each for each in self.conditions if each.type in _ENDS and each.status == "True"), None)


def status_of(source: Loose) -> Status:
    return msgspec.convert({"conditions": (), "replicaStatuses": {}} | source.status, Status)


def entering(status: Status, state: State, now: float) -> Status:
    """The state goes last, where `kubectl get` looks for it."""
    time, message = timestamp(now), state.message[:LONGEST_MESSAGE]
    last = status.latest
    if last and (last.type, last.status, last.reason, last.message) == (
        state.type,
        "True",
        state.reason,
        message,
    ):
        return status
    others, since = [], time
    for each in status.conditions:
        if each.type == state.type:
            since = each.last_transition_time or time if each.status == "True" else time
        elif each.type not in _ACTIVE:
            others.append(each)
        elif state.type in _ENDS:
            others.append(replace(each, status="False", last_update_time=time, last_transition_time=time))
    return replace(
        status,
        conditions=(*others, Condition(state.type, "True", state.reason, message, time, since)),
        completion_time=time if state.type in _ENDS else None,
    )


def progress(status: Status, restarts: int, is_replacing: bool, is_whole: bool) -> State:
    """The state of a job that has not ended. Its pods must have been counted already."""
    before = status.latest.type if status.latest else ""
    if not is_whole and (restarts or is_replacing or before == "Restarting"):
        cause = f"restart {restarts}" if restarts else "a change of size"
        return State("Restarting", "JobRestarting", f"pods are being replaced after {cause}")
    if before in _ACTIVE or any(each.active or each.succeeded for each in status.replica_statuses.values()):
        return State("Running", "JobRunning", "the job is running")
    return State("Created", "JobCreated", "waiting for the pods to start")


def counting(status: Status, selectors: dict[str, dict[str, str]], pods: Iterable[Pod]) -> Status:
    """`selectors` has the labels of each replica type."""
    phases = _phases(pods)
    counts = {
        name: Counts(
            active=phases[name.lower(), "Running"],
            succeeded=phases[name.lower(), "Succeeded"],
            failed=phases[name.lower(), "Failed"],
            label_selector={"matchLabels": labels},
        )
        for name, labels in selectors.items()
    }
    return replace(status, replica_statuses=counts)


def winding_down(status: Status, pods: Iterable[Pod]) -> Status:
    """After the end, pods that are cleaned up stay counted as they ended."""
    phases = _phases(pods)
    counts = {
        name: replace(
            before,
            active=phases[name.lower(), "Running"],
            succeeded=max(before.succeeded, phases[name.lower(), "Succeeded"]),
            failed=max(before.failed, phases[name.lower(), "Failed"]),
        )
        for name, before in status.replica_statuses.items()
    }
    return replace(status, replica_statuses=counts)


def _phases(pods: Iterable[Pod]) -> Counter[tuple[str | None, str]]:
    """How a deleted pod's processes end says nothing about the job."""
    staying = (pod for pod in pods if not pod.is_leaving)
    return Counter((pod.metadata.labels.get("replica-type"), pod.status.phase) for pod in staying)
