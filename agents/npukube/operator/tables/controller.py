"""Keeps each job's rank table true to its pods."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from pathlib import Path

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from npukube.daemon.events import Recorder
from npukube.daemon.links import Links
from npukube.daemon.queue import WorkQueue
from npukube.daemon.tasks import together
from npukube.kube.api import Api, ApiError
from npukube.kube.index import Index
from npukube.kube.informer import Informer
from npukube.kube.objects import ConfigMap, Key, Loose, Node, Pod
from npukube.kube.reads import find
from npukube.kube.writes import annotate_pod, for_each
from npukube.operator.tables import mounts
from npukube.operator.tables.changes import Changes
from npukube.operator.tables.publish import Edition, Publisher, job_key, next_edition
from npukube.operator.tables.shared import SharedDirectories, Wanted
from npukube.operator.tables.verdicts import Verdict, checked, judge, notices
from npukube.wire import tablemap
from npukube.wire.node import family_of_node
from npukube.wire.pod import RANK
from npukube.wire.ranktable import INITIALIZING
from npukube.workloads.ranking import member_of
from npukube.workloads.shapes import Shape, ShapeError, shape_of
from npukube.workloads.watches import JobWatches

# Pods take a moment to start, and that is no news.
PATIENCE = 3
# The recorder is shared with the controller of AscendJobs, which has the same keys.
_TOPIC = "rank table"


@dataclass
class _State:
    """What was last worked out for a job. All of it can be worked out again."""

    shape: Shape
    verdict: Verdict
    edition: Edition
    verdict_at: float = field(default_factory=time.monotonic)
    published_at: float | None = None
    is_nudged: bool = False


class TableController:
    """Its keys are job names, since jobs of different kinds that share a name compete for one ConfigMap."""

    def __init__(self, api: Api, links: Links, watches: JobWatches, recorder: Recorder, shared: Path) -> None:
        self._api = api
        self._watches = watches
        self._recorder = recorder
        self._maps = Informer(
            api, ConfigMap, "configmaps", links.watching("rank tables"), labels=tablemap.LABEL
        )
        self._publisher = Publisher(api, self._maps)
        self._shared = SharedDirectories(shared, recorder, self._for_shared_directory)
        self._queue = WorkQueue("rank-tables", self._reconcile)
        self._members = Index(watches.pods, member_of, lambda _: None)
        self._states: dict[Key, _State] = {}
        self._changes = Changes(self._queue.add)
        watches.pods.handlers.append(self._changes.on_pod)
        self._maps.handlers.append(self._on_config_map)
        for jobs in watches.jobs.values():
            jobs.handlers.append(self._on_job)
        self.informers = [self._maps]
        self.queues = [self._queue, self._shared.queue]

    async def lead(self) -> None:
        def every_job() -> set[Key]:
            jobs = {key for informer in self._watches.jobs.values() for key in informer.objects}
            return jobs.union(map(job_key, self._maps.objects.values()))

        try:
            await together(self._shared.queue.run(tuple), self._queue.run(every_job))
        finally:
            self._states.clear()
            self._changes.clear()

    def metrics(self) -> Iterator[Metric]:
        tables = GaugeMetricFamily(
            "npukube_rank_tables", "Jobs, by the state of their table.", labels=["state"]
        )
        states = [state.verdict.state for state in self._states.values()]
        for name in ("completed", "waiting", "refused"):
            tables.add_metric([name], states.count(name))
        yield tables

    def _on_job(self, before: Loose | None, after: Loose | None) -> None:
        for job in filter(None, (before, after)):
            self._queue.add(job.key)

    def _on_config_map(self, before: ConfigMap | None, after: ConfigMap | None) -> None:
        for config_map in filter(None, (before, after)):
            self._queue.add(job_key(config_map))

    async def _reconcile(self, key: Key) -> float | None:
        shapes = list(self._shapes(key))
        running = sorted((shape for shape in shapes if not shape.has_ended), key=_age)
        if not running:
            # The table of a job that has ended stays for whoever looks into it.
            await self._forget(key, withdraw=not shapes)
            return None
        shape, *rivals = running
        state = await self._update(key, shape)
        verdict, now = state.verdict, time.monotonic()
        patience = state.verdict_at + PATIENCE - now if verdict.state == "waiting" else 0
        reason = verdict.reason if patience <= 0 else ""
        if shape.has_shared_directory:
            self._shared.queue.add(key)
        # Side by side: the shared directory needs the ranks even if the ConfigMap is refused.
        steps = (partial(self._publish, state, reason, rivals), partial(self._give_ranks, verdict))
        await for_each(steps, lambda step: step())
        return min((wait for wait in (patience, await self._nudge(state)) if wait > 0), default=None)

    def _shapes(self, key: Key) -> Iterator[Shape]:
        for kind, jobs in self._watches.jobs.items():
            # An AscendJob that cannot be read says so in its own status.
            with suppress(ShapeError, RecursionError):
                if (job := jobs.objects.get(key)) and (shape := shape_of(kind, job)).wants_table:
                    yield shape

    async def _update(self, key: Key, shape: Shape) -> _State:
        before = self._states.get(key)
        if before and self._changes.stands(key) and before.shape.is_same_as(shape):
            return before
        self._states.pop(key, None)
        if before and before.shape.has_shared_directory and not shape.has_shared_directory:
            self._shared.withdraw(key)
        verdict = judge(shape, self._members[shape.ref])
        self._changes.note(key, verdict)
        verdict, table = await self._checked(shape, verdict)
        uids = [pod.metadata.uid for pod in verdict.ranked] if verdict.state == "completed" else []
        last = before.edition.stamp if before else self._publisher.last_stamp(key)
        edition = await next_edition(table, uids, last, shape.job.metadata.uid, time.time())
        state = _State(shape, verdict._replace(ranked=()), edition)
        if before and before.verdict.reason == verdict.reason:
            state.verdict_at = before.verdict_at
        if before and before.edition.stamp == edition.stamp:
            state.published_at, state.is_nudged = before.published_at, before.is_nudged
        self._states[key] = state
        return state

    async def _checked(self, shape: Shape, verdict: Verdict) -> tuple[Verdict, bytes]:
        if verdict.table is None:
            return verdict, INITIALIZING
        family = None
        if verdict.table.has_unequal_servers:
            node = await find(self._api, Node, "nodes", Key("", verdict.ranked[0].spec.node_name))
            family = family_of_node(node.metadata.labels, node.metadata.annotations) if node else None
        return checked(shape, verdict, family)

    async def _publish(self, state: _State, reason: str, rivals: Sequence[Shape]) -> None:
        (kind, key), job = state.shape.ref, state.shape.job
        awaiting = "" if state.edition.is_complete else reason
        # A ConfigMap made now would hold up a deletion that waits for the job's dependents.
        owner = None if job.metadata.deletion_timestamp else kind.owner(job)
        problems = []
        try:
            await self._publisher.publish(key, owner, state.edition, awaiting)
            state.published_at = state.published_at or time.monotonic()
        except ApiError as error:
            if error.is_refusal and error.status != HTTPStatus.NOT_FOUND:
                problems.append(str(error))
            raise
        finally:
            if state.edition.parts and mounts.mounts_config_map(state.shape):
                problems.append(mounts.TOO_LARGE)
            if state.edition.is_complete and state.published_at is None:
                reason = ""
            self._recorder.stand((_TOPIC, key), notices(state.shape, state.verdict, reason, rivals, problems))

    async def _give_ranks(self, verdict: Verdict) -> None:
        await for_each(verdict.new_ranks, lambda each: self._annotate(each[0], {RANK: str(each[1])}))

    async def _nudge(self, state: _State) -> float:
        """Returns the seconds until it is to be done again, or 0."""
        if state.is_nudged or state.published_at is None or not mounts.mounts_config_map(state.shape):
            return 0
        age = time.monotonic() - state.published_at
        nudges = mounts.nudges(self._members[state.shape.ref].values(), state.edition, age)
        await for_each(nudges, lambda each: self._annotate(*each))
        state.is_nudged = age >= mounts.REPEAT_AFTER
        return max(0, mounts.REPEAT_AFTER - age)

    async def _annotate(self, pod: Pod, annotations: Mapping[str, str]) -> None:
        await annotate_pod(self._api, self._watches.pods, pod, annotations)

    async def _forget(self, key: Key, withdraw: bool) -> None:
        self._states.pop(key, None)
        self._changes.forget(key)
        self._recorder.stand((_TOPIC, key), ())
        if withdraw:
            self._shared.withdraw(key)
        # A ConfigMap that a user made outlives the job, and the next job of that name must not believe it.
        if withdraw and (last := self._publisher.last_stamp(key)) and last.pods:
            await self._publisher.publish(
                key, None, await next_edition(INITIALIZING, (), last, "", time.time())
            )

    def _for_shared_directory(self, key: Key) -> Wanted | None:
        state = self._states.get(key)
        if state is None or not state.shape.has_shared_directory:
            return None
        return state.shape.ref.kind.subject(state.shape.job), state.edition.files


def _age(shape: Shape) -> str:
    return shape.job.metadata.creation_timestamp or ""
