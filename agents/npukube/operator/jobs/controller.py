"""Decides when each AscendJob is gone through."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any, NoReturn

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from npukube.daemon.events import Recorder
from npukube.daemon.links import Links
from npukube.daemon.queue import WorkQueue
from npukube.kube.api import Api
from npukube.kube.informer import Informer
from npukube.kube.objects import Key, Loose
from npukube.operator.jobs.reconcile import Pass
from npukube.operator.jobs.status import STATES, status_of
from npukube.operator.jobs.store import OvertakenError, Store
from npukube.workloads.watches import JobWatches

# A pass costs time for each pod, so a job rests in proportion. Its pods' changes are merged meanwhile.
REST_PER_POD, LONGEST_REST = 0.001, 3
AFTER_BEING_OVERTAKEN = 0.05


class JobController:
    def __init__(
        self,
        api: Api,
        links: Links,
        watches: JobWatches,
        recorder: Recorder,
        gang_scheduling: bool,
        scheduler_name: str = "",
    ) -> None:
        self._recorder = recorder
        self._scheduler_name = scheduler_name
        self._queue = WorkQueue[Key]("ascendjobs", self._reconcile)
        self._store = store = Store(api, links, watches, gang_scheduling, self._queue.add)
        self._volcano: tuple[bool, set[Key]] = (False, set())
        self.queues = [self._queue]
        self.informers: list[Informer[Any]] = [store.services, store.clusterd]
        store.jobs.handlers.append(self._job_changed)
        if gang_scheduling:
            self.informers += [store.groups, store.queues]
            store.groups.listeners.add(self._look_at_volcano)
            store.queues.listeners.add(self._look_at_volcano)

    async def lead(self) -> NoReturn:
        await self._queue.run(lambda: list(self._store.jobs.objects))

    def metrics(self) -> Iterator[Metric]:
        latest = (status_of(job).latest for job in self._store.jobs.objects.values())
        counts = Counter(condition.type if condition else "Created" for condition in latest)
        jobs = GaugeMetricFamily("npukube_ascendjobs", "AscendJobs in each state.", labels=["state"])
        for state in STATES:
            jobs.add_metric([state], counts[state])
        yield jobs

    def _job_changed(self, before: Loose | None, after: Loose | None) -> None:
        # Recording why a job is stuck must not set off the next attempt.
        is_only_status = before and after and before.spec == after.spec and before.status != after.status
        if (job := after or before) and not (is_only_status and job.key in self._queue.failing):
            self._queue.add(job.key)

    def _look_at_volcano(self) -> None:
        volcano = (self._store.groups.is_served, set(self._store.queues.objects))
        if volcano != self._volcano:
            self._volcano = volcano
            for key in self._store.jobs.objects:
                self._queue.add(key)

    async def _reconcile(self, key: Key) -> float | None:
        store = self._store
        source = store.jobs.objects.get(key)
        if source is None or source.metadata.deletion_timestamp:
            return None
        now, pods = time.time(), len(store.pods_of[key])
        try:
            wake = await Pass(store, self._recorder, source, now).run(
                store.groups.is_served, self._scheduler_name
            )
        except OvertakenError:
            return AFTER_BEING_OVERTAKEN
        await asyncio.sleep(min(pods * REST_PER_POD, LONGEST_REST))
        return None if wake is None else max(0, now + wake - time.time())
