"""One ledger, and everything that reads or writes it."""

import asyncio
import time
from collections.abc import Iterator
from typing import Any, NoReturn

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from npukube.daemon.cell import Alarm
from npukube.daemon.events import Recorder
from npukube.daemon.links import Links
from npukube.daemon.queue import WorkQueue
from npukube.daemon.tasks import together
from npukube.fleet.seating import Seating, is_pending
from npukube.kube.api import Api
from npukube.kube.objects import Key
from npukube.scheduler.commits import Commits
from npukube.scheduler.explainer import Explainer
from npukube.scheduler.gangs import Gangs
from npukube.scheduler.gates import Gates
from npukube.scheduler.kube import KubeExtender
from npukube.scheduler.preemptions import Preemptions
from npukube.scheduler.reminders import Reminders
from npukube.scheduler.server import Listeners, serve
from npukube.scheduler.settings import COMPONENT, Settings, is_gated
from npukube.scheduler.stragglers import Stragglers
from npukube.scheduler.volcano import VolcanoExtender
from npukube.scheduler.webhooks import Webhooks

# A job's pods end one by one, and those who wait should see all of the room that they leave.
GATHER_ROOM = 0.05
EXPIRY_PERIOD = 1


class Scheduler:
    def __init__(self, settings: Settings, listeners: Listeners, api: Api, links: Links) -> None:
        self._settings = settings
        self._listeners = listeners
        self._seating = seating = Seating(api, links)
        self._recorder = Recorder(api, COMPONENT)
        self._commits = Commits(seating)
        gates = Gates(api, seating.pods)
        self._reminders = Reminders(seating, gates)
        self._preemptions = Preemptions(seating, self._reminders)
        self._gangs = Gangs(settings, seating, gates, self._reminders, self._preemptions, self._recorder)
        self._stragglers = Stragglers(settings, seating, gates, self._recorder)
        self._explainer = Explainer(seating, self._recorder)
        self._kube = KubeExtender(api, seating, self._commits, self._reminders, self._preemptions)
        self._volcano = VolcanoExtender(seating)
        self._webhooks = Webhooks(settings, seating, self._commits, self._volcano, self._stragglers)
        self._roomy: set[str] = set()
        self._room = Alarm()
        seating.ledger.on_room.append(self._on_room)
        self.informers = seating.informers
        self.queues: list[WorkQueue[Any]] = [
            part.queue for part in (self._gangs, self._stragglers, self._reminders, self._explainer)
        ]

    async def lead(self) -> None:
        ledger = self._seating.ledger
        try:
            await together(
                self._reminders.queue.run(self._possibly_refused),
                self._gangs.lead(),
                self._stragglers.lead(),
                self._explainer.lead(),
                self._offer_room(),
                self._expire(),
                self._recorder.run(),
                serve(self._listeners, self._kube, self._volcano, self._webhooks),
            )
        finally:
            ledger.release(uid for uid, hold in ledger.holds.items() if not hold.is_committed)

    def metrics(self) -> Iterator[Metric]:
        ledger = self._seating.ledger
        free = sum(len(site.free) for site in ledger.sites.values())
        held = sum(len(hold.devices) for hold in ledger.holds.values())
        pending = sum(map(is_pending, self._seating.pods.objects.values()))
        yield GaugeMetricFamily(
            "npukube_scheduler_free_devices", "Chips and slices that a pod could get.", free
        )
        yield GaugeMetricFamily("npukube_scheduler_held_devices", "Those held for pods not yet bound.", held)
        yield GaugeMetricFamily("npukube_scheduler_pending_pods", "NPU pods with no node.", pending)
        yield CounterMetricFamily("npukube_scheduler_commits", "Bindings given chips.", self._commits.count)
        timeouts = self._gangs.timeouts + self._stragglers.timeouts
        yield CounterMetricFamily("npukube_scheduler_gang_timeouts", "Gangs taken back.", timeouts)

    def _possibly_refused(self) -> Iterator[Key]:
        """By an earlier leader, or for want of any."""
        for pod in self._seating.pods.objects.values():
            if is_pending(pod) and (self._settings.is_for_kube_scheduler(pod) or is_gated(pod)):
                yield pod.key

    def _on_room(self, node: str) -> None:
        self._roomy.add(node)
        self._room.ring()

    async def _offer_room(self) -> NoReturn:
        while True:
            await self._room.sleep()
            await asyncio.sleep(GATHER_ROOM)
            started, nodes, self._roomy = time.monotonic(), self._roomy, set()
            self._gangs.room_on(nodes)
            await asyncio.sleep(0)  # Gangs choose first: single pods would nibble their room away.
            self._reminders.room_on(nodes)
            await asyncio.sleep(2 * (time.monotonic() - started))

    async def _expire(self) -> NoReturn:
        while True:
            await asyncio.sleep(EXPIRY_PERIOD)
            await self._commits.expire()
            self._preemptions.expire()
            self._reminders.offer_again()
            self._volcano.forget_departed()
