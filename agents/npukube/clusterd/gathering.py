"""One term as leader: keeps the picture in step with the sources."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, NoReturn

import structlog

from npukube.clusterd.marks import Silent
from npukube.clusterd.picture import Picture
from npukube.clusterd.silence import Silence
from npukube.clusterd.sources import Sources
from npukube.daemon.events import Notice, Recorder, node_subject
from npukube.kube.api import ApiError
from npukube.kube.informer import Informer
from npukube.kube.leases import Lease
from npukube.kube.objects import Key
from npukube.wire import deviceinfo, nodeinfo
from npukube.wire.clusterinfo import FAMILIES
from npukube.wire.nodeinfo import NodeLevel

ROLL_CALL_PERIOD = 1

log = structlog.get_logger()


class Settings(NamedTuple):
    separate_silent_nodes: bool
    report_timeout: float


class Reporter(NamedTuple):
    name: str
    informer: Informer[Any]
    namespace: str
    prefix: str
    level: NodeLevel
    silence: Silence

    def key(self, node: str) -> Key:
        return Key(self.namespace, self.prefix + node)


class Gathering:
    def __init__(
        self,
        settings: Settings,
        sources: Sources,
        recorder: Recorder,
        changed: Callable[[str], None],
    ) -> None:
        self._settings = settings
        self._sources = sources
        self._recorder = recorder
        self._changed = changed
        self._counted: dict[tuple[str, str], str] = {}
        self.discarded: Counter[str] = Counter()
        self.picture = Picture(sources.outputs())
        noded_level = (
            NodeLevel.PreSeparateFault if settings.separate_silent_nodes else NodeLevel.NotHandleFault
        )
        kinds: list[tuple[str, Informer[Any], str, str, NodeLevel]] = [
            ("NodeD", sources.heartbeats, nodeinfo.NAMESPACE, nodeinfo.HEARTBEAT_PREFIX, noded_level),
            # The kubelet withdraws a dead plugin's chips, which already keeps pods away.
            (
                "DevicePlugin",
                sources.device_reports,
                deviceinfo.NAMESPACE,
                deviceinfo.PREFIX,
                NodeLevel.NotHandleFault,
            ),
        ]
        self.reporters = [Reporter(*kind, Silence(self.picture.silent(kind[0]))) for kind in kinds]
        nodes = sorted(self.picture.nodes() | {key.name for key in sources.nodes.objects})
        for node in nodes:
            self.hear(node)
        for reporter in self.reporters:
            reporter.silence.judge(time.monotonic())
        self._show_all(nodes)

    def hear(self, node: str) -> bool:
        """Whether a reporter that was dead is no longer so."""
        was_silent, now = self._silent(node), time.monotonic()
        for reporter in self.reporters:
            sign = reporter.informer.objects.get(reporter.key(node)) if self._sources.node(node) else None
            stated = sign.spec.lease_duration_seconds if isinstance(sign, Lease) else 0
            version = sign.metadata.resource_version if sign else None
            reporter.silence.hear(node, version, stated or self._settings.report_timeout, now)
        return was_silent != self._silent(node)

    def show(self, node: str) -> None:
        find = self._sources.config_map if self._sources.node(node) else lambda _: None
        silent = self._silent(node)
        for name in self.picture.update(node, find, silent):
            self._changed(name)
        self._recorder.stand(node, self._notices(node, silent))
        for family in FAMILIES:
            counted, source = self._counted.pop((family.name, node), None), find(family.source_prefix + node)
            if source and (problem := self.picture.problems.get((family, node))):
                self._counted[family.name, node] = source.metadata.resource_version
                if counted != source.metadata.resource_version:
                    self.discarded[family.name] += 1
                    log.warning("report discarded", node=node, report=family.name, problem=problem)

    async def call_the_roll(self) -> NoReturn:
        while True:
            await asyncio.sleep(ROLL_CALL_PERIOD)
            for reporter in self.reporters:
                silence, now = reporter.silence, time.monotonic()
                if (suspects := silence.suspects(now)) and not await _watch_is_current(reporter, suspects[0]):
                    silence.excuse(time.monotonic())
                if nodes := silence.judge(now):
                    log.warning(
                        "silent", reporter=reporter.name, nodes=sorted(nodes)[:10],
                        in_all=len(silence.dead), is_widespread=silence.is_widespread,
                    )  # fmt: skip
                    self._show_all(nodes)

    def _show_all(self, nodes: Iterable[str]) -> None:
        for node in nodes:
            self.show(node)

    def _silent(self, node: str) -> dict[str, Silent]:
        return {
            each.name: Silent(version, NodeLevel.NotHandleFault if each.silence.is_widespread else each.level)
            for each in self.reporters
            if (version := each.silence.dead.get(node))
        }

    def _notices(self, node: str, silent: Iterable[str]) -> Iterator[Notice]:
        for reporter in silent:
            yield Notice(node_subject(node), "ReporterSilent", f"{reporter} has stopped reporting.")
        for family in FAMILIES:
            if problem := self.picture.problems.get((family, node)):
                yield Notice(
                    node_subject(node), "BadReport", f"The {family.name} report is ignored: {problem}"
                )


async def _watch_is_current(reporter: Reporter, node: str) -> bool:
    """A watch is as quiet in an outage as over a dead reporter. A read tells them apart."""
    key = reporter.key(node)
    watched = reporter.informer.objects.get(key)
    try:
        await reporter.informer.refresh(key)
    except ApiError:
        return False
    return reporter.informer.objects.get(key) == watched
