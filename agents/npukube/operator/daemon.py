"""The operator's two controllers, on one set of watches."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from prometheus_client import Metric

from npukube.daemon.events import Recorder
from npukube.daemon.links import Links
from npukube.daemon.tasks import together
from npukube.kube.api import Api
from npukube.kube.informer import Informer
from npukube.operator.jobs.controller import JobController
from npukube.operator.tables.controller import TableController
from npukube.workloads.watches import JobWatches

COMPONENT = "npukube-operator"


class Settings(NamedTuple):
    gang_scheduling: bool
    shared_directory: Path
    scheduler_name: str = ""


class Operator:
    def __init__(self, settings: Settings, api: Api, links: Links) -> None:
        watches = JobWatches(api, links)
        self._recorder = Recorder(api, COMPONENT)
        self._jobs = JobController(
            api, links, watches, self._recorder, settings.gang_scheduling, settings.scheduler_name
        )
        self._tables = TableController(api, links, watches, self._recorder, settings.shared_directory)
        self.informers: list[Informer[Any]] = [
            *watches.informers,
            *self._jobs.informers,
            *self._tables.informers,
        ]
        self.queues = [*self._jobs.queues, *self._tables.queues]

    async def lead(self) -> None:
        await together(self._jobs.lead(), self._tables.lead(), self._recorder.run())

    def metrics(self) -> Iterator[Metric]:
        yield from self._jobs.metrics()
        yield from self._tables.metrics()
