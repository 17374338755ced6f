"""Simulated NPU nodes on a real control plane. See docs/testing.md."""

import asyncio
import itertools
import threading
from collections.abc import Mapping, Sequence
from contextlib import contextmanager

from npukube.domain.policy import Level
from tests.testbed import simulated_status as status
from tests.testbed.cluster import Cluster
from tests.testbed.simulated_kubelet import BOUND_PODS, Kubelets
from tests.testbed.simulated_node import SimulatedNode
from tests.testbed.waiting import wait_for


class Simulation:
    """For a `Cluster(nodes=0, controllers=True)`. It runs in a thread, until its `with` block ends.

    Without `report_pods`, pods that come and go do not rewrite their node's device-info ConfigMap.
    """

    def __init__(self, cluster: Cluster, report_pods: bool = True):
        self.cluster = cluster
        self._indexes = itertools.count()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="simulation", daemon=True)
        self._thread.start()
        self._kubelets = self._call(Kubelets, cluster, report_pods)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._await(self._kubelets.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        if self._kubelets.failures:
            raise ExceptionGroup("the simulated nodes failed", self._kubelets.failures)

    def add_nodes(
        self,
        count: int,
        profile: str = "910b",
        *,
        labels: Mapping[str, str] | None = None,
        slices: Mapping[int, Sequence[str]] | None = None,
        super_pod: int | None = None,
    ) -> list[str]:
        """Returns their names. `slices` has the vNPU templates of each chip that is split."""
        nodes = [SimulatedNode(next(self._indexes), profile, slices or {}, super_pod) for _ in range(count)]
        self._await_all([self._kubelets.add(node, labels or {}) for node in nodes])
        return [node.name for node in nodes]

    def set_faults(self, name: str, faults: Mapping[int, Mapping[int, Level]]) -> None:
        """Replaces all of the node's faults: by chip, the level of each code."""

        async def change():
            node = self._kubelets.nodes[name]
            node.set_faults(faults)
            await self._kubelets.report(node)

        self._await(change())

    @contextmanager
    def held(self, pattern: str):
        """Pods whose names match this glob neither start nor finish terminating."""
        self._call(self._kubelets.holds.append, pattern)
        try:
            yield
        finally:
            self._call(self._kubelets.holds.remove, pattern)
            self._call(self._kubelets.reconsider)

    def end_pod(self, name: str, exit_code: int = 0, namespace: str = "default") -> None:
        """Once the pod runs, all its containers exit."""

        def running():
            pod = self.cluster.api.find(f"/api/v1/namespaces/{namespace}/pods/{name}")
            return pod and pod["status"]["phase"] == "Running" and pod

        pod = wait_for(running, f"pod {name} to run")
        self._await(self._kubelets.set_status(pod, status.after_exit(pod, exit_code)))

    def clear(self) -> None:
        """Deletes the nodes, their ConfigMaps and the pods on them."""
        names = set(self._kubelets.nodes)
        self._await_all([self._kubelets.remove(name) for name in names])
        pods = [pod for pod in self.cluster.api.items(BOUND_PODS) if pod["spec"]["nodeName"] in names]
        self._await_all([self._kubelets.delete(pod) for pod in pods])

    def _await(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _await_all(self, coroutines) -> None:
        async def gather():
            await asyncio.gather(*coroutines)

        self._await(gather())

    def _call(self, function, *arguments):
        async def call():
            return function(*arguments)

        return self._await(call())
