"""Kubernetes events. They follow a set of standing notices, so a storm cannot queue up."""

import asyncio
import time
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, NoReturn

import structlog

from npukube.daemon.cell import Alarm, Observable, alarm_on
from npukube.daemon.tasks import together
from npukube.domain.pacing import RateLimit, backoff
from npukube.kube.api import Api, ApiError
from npukube.kube.objects import Key, timestamp
from npukube.kube.paths import collection_path

PER_MINUTE = 10
BURST = 40
CLUSTER_PER_SECOND = 20
CLUSTER_BURST = 200
MOST_WAITING = 10_000
LONGEST_MESSAGE = 1024

log = structlog.get_logger()


class Subject(NamedTuple):
    kind: str
    key: Key
    uid: str
    api_version: str = "v1"


def node_subject(name: str) -> Subject:
    # Like the kubelet's own events, which is what `kubectl describe node` looks for.
    return Subject("Node", Key("", name), name)


class Notice(NamedTuple):
    subject: Subject
    reason: str
    message: str
    is_warning: bool = True


class Recorder:
    """Raises one event for each notice, when it appears. One that is gone before its turn is dropped."""

    def __init__(self, api: Api, component: str, node: str = "", limit: RateLimit | None = None) -> None:
        self._api = api
        self._component = component
        self._node = node
        self._limit = limit or RateLimit(CLUSTER_PER_SECOND, CLUSTER_BURST)
        self._standing: dict[Hashable, dict[Notice, None]] = {}
        self._waiting: dict[Notice, None] = {}
        self._added = Alarm()

    def stand(self, topic: Hashable, notices: Iterable[Notice]) -> None:
        """All that is to be said on that topic now."""
        before, now = self._standing.pop(topic, {}), dict.fromkeys(notices)
        if now:
            self._standing[topic] = now
        for notice in before.keys() - now.keys():
            self._waiting.pop(notice, None)
        for notice in now:
            if notice not in before:
                self.record(notice)

    def record(self, notice: Notice) -> None:
        """For something that has happened once."""
        if len(self._waiting) < MOST_WAITING:
            self._waiting[notice] = None
            self._added.ring()

    async def run(self) -> NoReturn:
        try:
            await self._send()
        finally:
            # What stood under one leadership may be over, unnoticed, by the next.
            self._standing.clear()
            self._waiting.clear()

    async def _send(self) -> NoReturn:
        delays = backoff(0.2, 10)
        while True:
            notice = next(iter(self._waiting), None)
            if notice is None:
                await self._added.sleep()
            elif pause := self._limit.delay(time.monotonic()):
                await self._added.sleep(pause)
            elif await _create(self._api, self._component, self._node, notice):
                self._limit.spend(time.monotonic())
                self._waiting.pop(notice, None)
                delays = backoff(0.2, 10)
            else:
                # To the back, since it may be only this one's namespace that fails.
                if notice in self._waiting:
                    self._waiting[notice] = self._waiting.pop(notice)
                await asyncio.sleep(next(delays))


async def announce(
    api: Api, component: str, node: str, standing: Callable[[], Iterable[Notice]], *sources: Observable
) -> None:
    """A node's events."""
    recorder = Recorder(api, component, node, RateLimit(PER_MINUTE / 60, BURST))

    async def follow() -> NoReturn:
        with alarm_on(*sources) as alarm:
            while True:
                recorder.stand(node, standing())
                await alarm.sleep()

    await together(follow(), recorder.run())


async def _create(api: Api, component: str, node: str, notice: Notice) -> bool:
    """False if it is worth trying again."""
    kind, key, uid, api_version = notice.subject
    now = timestamp(time.time())
    event = {
        "metadata": {"generateName": f"{key.name[:50].rstrip('.-')}-"},
        "involvedObject": {"apiVersion": api_version, "kind": kind, **key._asdict(), "uid": uid},
        "type": "Warning" if notice.is_warning else "Normal",
        "reason": notice.reason,
        "message": notice.message[:LONGEST_MESSAGE],
        "source": {"component": component, "host": node},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    try:
        await api.request("POST", collection_path("events", key.namespace or "default"), event)
    except ApiError as error:
        if error.is_refusal:
            log.warning("cannot raise an event", reason=notice.reason, problem=str(error))
        return error.is_refusal
    return True
