"""Reads the cluster for a report, once or for as long as it is watched."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncGenerator, Sequence
from http import HTTPStatus
from typing import Any

from npukube.admin.causes import Cause
from npukube.admin.names import could_exist, no_such_node
from npukube.admin.objects import FullNode, FullPod
from npukube.admin.reading import load_all
from npukube.admin.status import agents
from npukube.admin.status.mapping import map_node, totals_of
from npukube.admin.status.model import Report
from npukube.daemon.links import Links
from npukube.fleet.watches import NodeWatches
from npukube.kube.api import Api, ApiError
from npukube.kube.informer import Informer
from npukube.kube.objects import Key, Loose

# A watch draws at most so often, and at least so often, since ages move on by themselves.
SHORTEST_PAUSE, LONGEST_PAUSE = 0.5, 5


class Survey:
    def __init__(self, api: Api, names: Sequence[str] = (), labels: str = "") -> None:
        self._names, self._labels, self._links = names, labels, Links()
        self._reports = NodeWatches(api, self._links)
        self._nodes = Informer(api, FullNode, "nodes", self._links.watching("nodes"), labels=labels)
        self._pods = Informer(
            api,
            FullPod,
            "pods",
            self._links.watching("pods"),
            node=names[0] if len(names) == 1 and could_exist(names[0]) else "",
            keep=lambda pod: (pod.npu_resources or agents.is_plugin(pod)) and not pod.has_ended,
        )
        self._sets = Informer(api, Loose, "daemonsets", lambda _: None, keep=agents.is_plugin)
        reports = (each for each in self._reports.informers if each is not self._reports.nodes)
        self._informers: list[Informer[Any]] = [self._nodes, self._pods, *reports]

    async def load(self) -> None:
        await load_all(self._informers)
        try:
            await self._sets.load()
            self._informers.append(self._sets)
        except ApiError as error:  # They only add detail.
            if error.status != HTTPStatus.FORBIDDEN:
                raise
        for name in self._names:
            if Key("", name) not in self._nodes.objects:
                among = f" among those with {self._labels}" if self._labels else ""
                raise no_such_node(name, (key.name for key in self._nodes.objects), among)

    async def changes(self) -> AsyncGenerator[None]:
        """Yields at once, and then whenever the report may be another."""
        changed = asyncio.Event()
        for informer in self._informers:
            informer.listeners.add(changed.set)
        tasks = [asyncio.create_task(informer.run()) for informer in self._informers]
        try:
            while True:
                changed.clear()
                yield
                await asyncio.sleep(SHORTEST_PAUSE)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), LONGEST_PAUSE)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def report(self, now: float) -> Report:
        holders: dict[str, list[FullPod]] = defaultdict(list)
        plugins: dict[str, list[FullPod]] = defaultdict(list)
        for pod in self._pods.objects.values():
            if pod.npu_resources:
                holders[pod.spec.node_name].append(pod)
            else:
                plugins[agents.node_meant_for(pod)].append(pod)
        sets, maps = list(self._sets.objects.values()), []
        for (_, name), node in sorted(self._nodes.objects.items()):
            if self._names and name not in self._names:
                continue
            state = self._reports.state(name)
            found = list(agents.agent_problems(node, state, plugins[name], sets, now))
            if found or self._names or (state and state.devices):
                maps.append(map_node(node, state, holders[name], found))
        problems = list(agents.daemon_set_problems(sets))
        if not maps:
            none_selected = Cause("NoNPUNodes", f"no NPU node matches {self._labels}")
            problems.append(none_selected if self._labels else agents.no_nodes())
        if lost := self._links.problems()["api-server"]:
            problems.append(Cause("WatchLost", f"this may be out of date: {lost[0]}"))
        return Report(totals_of(maps), problems, maps)
