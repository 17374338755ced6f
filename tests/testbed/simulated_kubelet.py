"""Stands in for the kubelet and the plugin of every simulated node. All of it runs on one event loop."""

import asyncio
import itertools
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import IPv4Address

import aiohttp
import msgspec

from npukube.kube.objects import Pod
from npukube.wire import deviceinfo
from tests.testbed import simulated_status as status
from tests.testbed.api import ApiError
from tests.testbed.cluster import Cluster
from tests.testbed.simulated_node import AdmissionError, SimulatedNode

CONFIG_MAPS = f"/api/v1/namespaces/{deviceinfo.NAMESPACE}/configmaps"
BOUND_PODS = "/api/v1/pods?fieldSelector=spec.nodeName!%3D"
_WRITERS = 16
_RETRY = 0.1
_KILLED_BY_SIGTERM = 143
_FIRST_POD_ADDRESS = IPv4Address("10.128.0.1")


def pod_path(pod: dict) -> str:
    return "/api/v1/namespaces/{namespace}/pods/{name}".format_map(pod["metadata"])


class Kubelets:
    def __init__(self, cluster: Cluster, report_pods: bool):
        self.nodes: dict[str, SimulatedNode] = {}
        self.holds: list[str] = []
        self.failures: list[BaseException] = []
        self._report_pods = report_pods
        self._session = aiohttp.ClientSession(
            cluster.server,
            connector=aiohttp.TCPConnector(ssl=cluster.api.tls, limit=_WRITERS + 1),
            headers={"User-Agent": "testbed-simulation"},
            timeout=aiohttp.ClientTimeout(),
            read_bufsize=2**21,  # A watch event is one line.
        )
        self._pods: dict[str, dict] = {}
        self._started: set[str] = set()
        self._stopped: set[str] = set()
        self._last_write: dict[str, asyncio.Task] = {}
        self._reported: dict[str, tuple] = {}
        self._pod_addresses = (str(_FIRST_POD_ADDRESS + number) for number in itertools.count())
        self._in_turn("watch", self._watch)

    async def close(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._session.close()

    async def add(self, node: SimulatedNode, labels: dict) -> None:
        self.nodes[node.name] = node
        self._reported[node.name] = node.snapshot, node.resources()
        await self.request("POST", CONFIG_MAPS, node.device_info())
        await self.request("POST", "/api/v1/nodes", node.node_object(labels))

    async def remove(self, name: str) -> None:
        del self.nodes[name]
        await self._in_turn(name, self.request, "DELETE", f"/api/v1/nodes/{name}")
        await self.request("DELETE", f"{CONFIG_MAPS}/{deviceinfo.name_for(name)}")

    def report(self, node: SimulatedNode) -> asyncio.Task:
        return self._in_turn(node.name, self._report, node)

    def reconsider(self) -> None:
        for pod in self._pods.values():
            self._observe(pod)

    async def set_status(self, pod: dict, fields: dict, annotations: dict | None = None) -> None:
        metadata = {"uid": pod["metadata"]["uid"], "annotations": annotations or {}}
        await self.request("PATCH", f"{pod_path(pod)}/status", {"metadata": metadata, "status": fields})

    async def delete(self, pod: dict) -> None:
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
        await self.request("DELETE", pod_path(pod), options)

    async def request(self, method: str, path: str, body: dict | None = None) -> bytes:
        """Outlasts an outage. That the object has gone, or been replaced by a namesake, is no error."""
        kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        options = {"data": body and msgspec.json.encode(body), "headers": {"Content-Type": kind}}
        while True:
            with suppress(aiohttp.ClientError):
                async with self._session.request(method, path, **options) as response:
                    code, answer = response.status, await response.read()
                is_gone = code in (404, 409) or (code == 422 and b"metadata.uid" in answer)
                if code < 400 or (is_gone and method != "POST"):
                    return answer
                if code < 500 and code != 429:
                    raise ApiError(code, f"{method} {path}: {code} {answer.decode()}")
            await asyncio.sleep(_RETRY)

    async def _watch(self) -> None:
        while True:
            listing = msgspec.json.decode(await self.request("GET", BOUND_PODS))
            for uid in self._pods.keys() - {pod["metadata"]["uid"] for pod in listing["items"]}:
                self._forget(self._pods[uid])
            # Those that have ended come first, since others may have been given their chips.
            for pod in sorted(listing["items"], key=lambda pod: not _has_ended(pod)):
                self._observe(pod)
            watch = f"{BOUND_PODS}&watch=1&resourceVersion={listing['metadata']['resourceVersion']}"
            with suppress(aiohttp.ClientError):
                async with self._session.get(watch, raise_for_status=True) as response:
                    async for line in response.content:
                        if (event := msgspec.json.decode(line))["type"] == "ERROR":
                            break
                        (self._forget if event["type"] == "DELETED" else self._observe)(event["object"])
            await asyncio.sleep(_RETRY)

    def _observe(self, pod: dict) -> None:
        metadata, uid = pod["metadata"], pod["metadata"]["uid"]
        if not (node := self.nodes.get(pod["spec"]["nodeName"])):
            return
        self._pods[uid] = pod
        if _has_ended(pod):
            self._release(pod)
        if uid in self._stopped or any(fnmatchcase(metadata["name"], pattern) for pattern in self.holds):
            return
        if "deletionTimestamp" in metadata:
            self._stopped.add(uid)
            if not _has_ended(pod):
                self._in_turn(uid, self.set_status, pod, status.ended(pod, _KILLED_BY_SIGTERM))
            self._in_turn(uid, self.delete, pod)
        elif uid not in self._started and not _has_ended(pod):
            self._started.add(uid)
            self._start(pod, node)

    def _start(self, pod: dict, node: SimulatedNode) -> None:
        uid = pod["metadata"]["uid"]
        try:
            annotations = node.admit(msgspec.convert(pod, Pod))
        except AdmissionError as error:
            self._in_turn(uid, self.set_status, pod, status.rejected(str(error)))
            return
        address = node.ip if pod["spec"].get("hostNetwork") else next(self._pod_addresses)
        self._in_turn(uid, self.set_status, pod, status.running(pod, node.ip, address), annotations)
        if self._report_pods:
            self.report(node)

    def _forget(self, pod: dict) -> None:
        uid = pod["metadata"]["uid"]
        self._pods.pop(uid, None)
        self._started.discard(uid)
        self._stopped.discard(uid)
        self._release(pod)

    def _release(self, pod: dict) -> None:
        node = self.nodes.get(pod["spec"]["nodeName"])
        if node and node.release(pod["metadata"]["uid"]) and self._report_pods:
            self.report(node)

    async def _report(self, node: SimulatedNode) -> None:
        snapshot, resources = self._reported[node.name]
        if node.snapshot is snapshot:
            return
        self._reported[node.name] = node.snapshot, (current := node.resources())
        await self.request("PATCH", f"{CONFIG_MAPS}/{deviceinfo.name_for(node.name)}", node.device_info())
        if current != resources:
            await self.request("PATCH", f"/api/v1/nodes/{node.name}/status", {"status": current})

    def _in_turn(self, key: str, work, *arguments) -> asyncio.Task:
        """Work under one key is done in order; the rest at the same time."""
        earlier = self._last_write.get(key)

        async def run():
            if earlier:
                await earlier
            try:
                await work(*arguments)
            except Exception as error:
                self.failures.append(error)
            if self._last_write[key] is task:
                del self._last_write[key]

        task = self._last_write[key] = asyncio.create_task(run())
        return task


def _has_ended(pod: dict) -> bool:
    return pod["status"]["phase"] in ("Succeeded", "Failed")
