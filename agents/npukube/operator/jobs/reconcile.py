"""One pass over one job."""

from collections.abc import Mapping
from functools import partial

from msgspec.structs import replace

from npukube.daemon.events import Notice, Recorder
from npukube.kube.objects import Key, Loose, Pod, seconds_of, timestamp
from npukube.kube.writes import for_each
from npukube.operator.jobs import supply
from npukube.operator.jobs.ledger import ledger_of
from npukube.operator.jobs.manifests import Placement, role_labels
from npukube.operator.jobs.plan import Plan, leftovers, plan
from npukube.operator.jobs.podgroup import group_key
from npukube.operator.jobs.spec import InvalidJobError, Job, read_job, run_policy_of
from npukube.operator.jobs.status import (
    INVALID,
    State,
    Status,
    counting,
    entering,
    progress,
    status_of,
    winding_down,
)
from npukube.operator.jobs.store import OvertakenError, Store, is_owned
from npukube.wire.pod import POD_GROUP
from npukube.workloads.jobs import Kind

_GOOD_NEWS = ("JobCreated", "JobRunning", "JobSucceeded", "PodGroupNotInitialized", "PodGroupPending")


class Pass:
    def __init__(self, store: Store, recorder: Recorder, source: Loose, now: float) -> None:
        self._store = store
        self._recorder = recorder
        self._source = source
        self._now = now
        self._status = status_of(source)

    async def run(self, has_volcano: bool, scheduler_name: str) -> float | None:
        """Returns the seconds after which the job needs another pass, even if nothing changes."""
        if not self._status.end:
            try:
                job, pods = read_job(self._source), self._store.own_pods(self._source)
                # A job that began before Volcano was installed goes on without it.
                is_gang = has_volcano and all(POD_GROUP in pod.metadata.annotations for pod in pods.values())
                placement = Placement(group_key(self._source).name if is_gang else "", scheduler_name)
                wake = await self._advance(job, pods, placement)
            except InvalidJobError as error:
                await self._enter(self._status, State("Failed", INVALID, str(error)))
            else:
                if not self._status.end:
                    return wake
        return await self._clean_up()

    async def _advance(self, job: Job, pods: Mapping[Key, Pod], placement: Placement) -> float | None:
        started, ledger = self._status.start_time, ledger_of(self._source)
        steps = plan(job, pods, ledger, seconds_of(started) if started else None, self._now)
        if steps.lost and steps.lost not in pods:
            await self._confirm_loss(steps.lost)
        status = counting(
            self._status, {role.type: role_labels(job, role) for role in job.roles}, pods.values()
        )
        if steps.end:
            await self._enter(status, steps.end)
            return None
        if steps.ledger != ledger:
            self._source = await self._store.write_ledger(self._source, steps.ledger)
        if steps.restart:
            self._record("JobRestarting", f"restart {steps.ledger.generation}: {steps.restart}")
        state = progress(status, steps.ledger.generation, steps.is_replacing, steps.is_whole)
        if not status.conditions:  # Creating the pods may take a while.
            await self._enter(status, state)
            status = self._status
        await for_each(steps.delete, self._store.delete_pod)
        try:
            if placement.group:
                await supply.sync_group(self._store, job)
                if steps.create:
                    supply.check_admitted(self._store, job)
            status = replace(status, start_time=started or timestamp(self._now))
            await self._supply(job, steps, placement)
        except supply.BlockedError as blocked:
            await self._enter(status, State(state.type, blocked.reason, str(blocked)))
            if blocked.failure:
                raise blocked.failure from None
        else:
            await self._enter(status, state)
        return steps.wake

    async def _supply(self, job: Job, steps: Plan, placement: Placement) -> None:
        addresses = await supply.sync_service(self._store, job)
        await supply.create_pods(
            self._store, job, steps.create, steps.ledger.generation, addresses, placement
        )

    async def _confirm_loss(self, key: Key) -> None:
        """Just after a change of leader, the watch of pods may be behind that of jobs."""
        await self._store.pods.refresh(key)
        if key in self._store.own_pods(self._source):
            raise OvertakenError

    async def _clean_up(self) -> float | None:
        store, source, policy = self._store, self._source, run_policy_of(self._source)
        await for_each(leftovers(policy, self._status, store.own_pods(source).values()), store.delete_pod)
        pods = store.own_pods(source)
        groups = (group for group in store.groups_of[source.key].values() if is_owned(group, source))
        await for_each(groups, partial(store.delete, "podgroups"))
        # The Service goes with the pod whose name it has.
        services = (
            service
            for key, service in store.services_of[source.key].items()
            if is_owned(service, source) and (key not in pods or pods[key].is_leaving)
        )
        await for_each(services, partial(store.delete, "services"))
        await self._write(winding_down(self._status, pods.values()))
        if policy.ttl_seconds_after_finished is None:
            return None
        end = self._status.end
        ended = self._status.completion_time or (end and end.last_transition_time)
        left = (seconds_of(ended) if ended else 0) + policy.ttl_seconds_after_finished - self._now
        if left > 0:
            return left
        # With the version, a TTL that has just been raised is respected.
        await store.delete(Kind.ACJOB.plural, source, resourceVersion=self._source.metadata.resource_version)
        return None

    async def _enter(self, status: Status, state: State) -> None:
        before = self._status.latest
        await self._write(entering(status, state, self._now))
        # A restart has had its own event, which names the cause.
        if (not before or before.reason != state.reason) and state.reason != "JobRestarting":
            self._record(state.reason, state.message)

    async def _write(self, status: Status) -> None:
        if status != self._status:
            self._source = await self._store.write_status(self._source, status, self._now)
            self._status = status

    def _record(self, reason: str, message: str) -> None:
        self._recorder.record(
            Notice(Kind.ACJOB.subject(self._source), reason, message, reason not in _GOOD_NEWS)
        )
