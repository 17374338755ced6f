"""The scheduler's real parts on an API server in memory, with a clock and schedulers that a test drives."""

import asyncio
import base64
import copy
import itertools
import json
from unittest.mock import patch

import msgspec

from npukube.daemon.events import Recorder
from npukube.daemon.links import Links
from npukube.fleet.seating import Seating
from npukube.kube.objects import Key, Pod
from npukube.scheduler import gangs, kube, reminders, volcano
from npukube.scheduler.commits import Commits
from npukube.scheduler.gates import Gates
from npukube.scheduler.preemptions import Preemptions
from npukube.scheduler.settings import Settings
from npukube.scheduler.stragglers import Stragglers
from npukube.scheduler.webhooks import Binding, Review, Webhooks
from tests.clusterd.reports import DEVICE_PREFIX, device_data
from tests.scheduler.memory import MemoryApi, SteppedQueue
from tests.tables.jobs import RESOURCE, kind_of, template

TIMEOUT = 60
SETTINGS = Settings(frozenset({"default-scheduler"}), gang_timeout=TIMEOUT)
# The chip's name, and how many a node has.
MACHINES = {"910a": ("910ProB", 8), "a2": ("910B3", 8), "box16": ("910B2C", 16), "a3": ("Ascend910", 16)}


class World:
    def __init__(self):
        self.api, self.now, self.nodes = MemoryApi(), 1.0, {}
        self._numbers, self._watches = itertools.count(), []

    async def start(self):
        """Or start again, with nothing remembered."""
        await self.stop()
        self.seating = seating = Seating(self.api, Links())
        self.ledger, self._roomy, clock = seating.ledger, set(), lambda: self.now
        self.commits, gates = Commits(seating, clock), Gates(self.api, seating.pods)
        with (
            patch.object(gangs, "WorkQueue", SteppedQueue),
            patch.object(reminders, "WorkQueue", SteppedQueue),
        ):
            self.reminders = reminders.Reminders(seating, gates)
            self.preemptions = Preemptions(seating, self.reminders, clock)
            self.gangs = gangs.Gangs(
                SETTINGS, seating, gates, self.reminders, self.preemptions, Recorder(self.api, "test"), clock
            )
        self.kube = kube.KubeExtender(
            self.api, seating, self.commits, self.reminders, self.preemptions, clock
        )
        self.volcano = volcano.VolcanoExtender(seating, clock)
        stragglers = Stragglers(SETTINGS, seating, gates, Recorder(self.api, "test"), clock)
        self.webhooks = Webhooks(SETTINGS, seating, self.commits, self.volcano, stragglers)
        self.ledger.on_room.append(self._roomy.add)
        self._watches = [asyncio.create_task(informer.run()) for informer in seating.informers]
        await asyncio.sleep(0)
        await self.settle()

    async def stop(self):
        for watch in self._watches:
            watch.cancel()
        await asyncio.gather(*self._watches, return_exceptions=True)

    async def settle(self):
        for _ in range(100):
            has_news, nodes = await self.api.deliver(), set(self._roomy)
            self._roomy.clear()
            self.gangs.room_on(nodes)
            has_worked = await self.gangs.queue.step(self.now)
            self.reminders.room_on(nodes)
            if not (await self.reminders.queue.step(self.now) or has_news or has_worked or self._roomy):
                return
        raise AssertionError("the scheduler keeps itself busy")

    async def wait(self, seconds):
        self.now += seconds
        await self.commits.expire()
        self.preemptions.expire()
        self.reminders.offer_again()
        await self.settle()

    def add_node(self, name, machine, super_pod=-2):
        chip_name, count = MACHINES[machine]
        self.nodes[name] = {"machine": machine, "chips": count, "super_pod": super_pod, "faulty": set()}
        infos = json.dumps({f"Ascend910-{chip}": {"IP": f"10.0.0.{chip}"} for chip in range(count)})
        annotations = {"baseDeviceInfos": infos, "serverType": "A3" if machine == "a3" else ""}
        labels = {"node.kubernetes.io/npu.chip.name": chip_name}
        self.api.put("nodes", {"metadata": {"name": name, "labels": labels, "annotations": annotations}})
        self.report(name)

    def report(self, name, faulty=None):
        """As its plugin does, which counts a pod only once the kubelet has admitted it."""
        node = self.nodes[name]
        node["faulty"] = node["faulty"] if faulty is None else set(faulty)
        running = (
            pod for pod in self.bound() if node_of(pod) == name and pod["status"]["phase"] == "Running"
        )
        free = set(range(node["chips"])).difference(node["faulty"], *map(chips_of, running))
        metadata = {"name": DEVICE_PREFIX + name, "namespace": "kube-system"}
        data = device_data(free, node["faulty"], SuperPodID=node["super_pod"])
        self.api.put("configmaps", {"metadata": metadata, "data": data})

    async def submit(self, job, pods=None):
        """A Deployment or StatefulSet, with its pods."""
        job["metadata"] |= {"namespace": "default", "uid": f"job-{next(self._numbers)}"}
        self.api.put(kind_of(job).plural, job)
        await self.settle()
        return [await self.replica(job) for _ in range(job["spec"]["replicas"] if pods is None else pods)]

    async def replica(self, job, name=None):
        pod, stem = copy.deepcopy(job["spec"]["template"]), job["metadata"]["name"]
        owner = {"apiVersion": "apps/v1", "kind": job["kind"], "name": stem, "uid": job["metadata"]["uid"]}
        if job["kind"] == "Deployment":
            owner |= {"kind": "ReplicaSet", "name": f"{stem}-5d4f"}
        pod["metadata"]["labels"]["pod-template-hash"] = "5d4f"
        pod["metadata"]["ownerReferences"] = [owner | {"controller": True}]
        return await self._create(name or f"{stem}-{next(self._numbers):04}", pod)

    async def lone(self, name, chips, annotations=None, **fields):
        pod = template(chips, **fields)
        pod["metadata"]["annotations"] = dict(annotations or {})
        return await self._create(name, pod)

    async def _create(self, name, pod):
        pod["metadata"] |= {"name": name, "namespace": "default", "uid": f"pod-{next(self._numbers)}"}
        pod["metadata"].setdefault("annotations", {})
        pod["spec"].setdefault("schedulerName", "default-scheduler")
        resources = pod["spec"]["containers"][0]["resources"]
        resources["limits"] = {key: str(count) for key, count in resources.get("limits", {}).items()}
        pod["status"] = {"phase": "Pending"}
        await _review(self.webhooks.pod, Pod, pod)
        self.api.put("pods", pod)
        await self.settle()
        return pod

    def pods(self, prefix=""):
        return [pod for pod in self.api.items("pods") if name_of(pod).startswith(prefix)]

    def bound(self, prefix=""):
        return [pod for pod in self.pods(prefix) if node_of(pod)]

    async def delete(self, pod):
        self.api.delete("pods", name_of(pod))
        if node_of(pod):
            self.report(node_of(pod))
        await self.settle()

    async def filter(self, pod, nodes=None):
        request = {"Pod": pod, "NodeNames": list(nodes or self.nodes)}
        return await self.kube.filter(msgspec.convert(request, kube.FilterRequest))

    async def bind(self, pod, node):
        request = {"PodName": name_of(pod), "PodNamespace": "default", "PodUID": uid_of(pod), "Node": node}
        reply = await self.kube.bind(msgspec.convert(request, kube.BindRequest))
        await self.settle()
        return reply

    async def preempt(self, pod, victims):
        """The nodes on which kube-scheduler may evict those pods."""
        named = {node: {"Pods": [{"UID": uid_of(each)} for each in pods]} for node, pods in victims.items()}
        request = msgspec.convert({"Pod": pod, "NodeNameToMetaVictims": named}, kube.PreemptRequest)
        return set((await self.kube.preempt(request))["NodeNameToMetaVictims"])

    async def schedule(self, pod, nodes=None):
        """As kube-scheduler does. Returns the pod's node."""
        if not is_gated(pod) and (found := (await self.filter(pod, nodes)).get("NodeNames")):
            await self.bind(pod, found[0])
        return node_of(pod)

    async def volcano_cycle(self, pods):
        """Places them all, and returns their Bindings as they leave the webhooks."""
        tasks, placed, bindings = {name: {} for name in self.nodes}, [], []
        for pod in pods:
            task = {"Name": name_of(pod), "Namespace": "default", "UID": uid_of(pod), "Pod": pod}
            nodes = [{"Name": name, "Tasks": there} for name, there in tasks.items()]
            requests = (
                msgspec.convert({"task": task, "node": each}, volcano.PredicateRequest) for each in nodes
            )
            if fits := [
                node
                for node, each in zip(nodes, requests, strict=True)
                if not await self.volcano.predicate(each)
            ]:
                request = msgspec.convert({"task": task, "nodes": fits}, volcano.PrioritizeRequest)
                scores = (await self.volcano.prioritize(request))["nodeScore"]
                best = max(
                    (node["Name"] for node in fits), key=lambda name, scores=scores: scores.get(name, 0)
                )
                tasks[best][uid_of(pod)] = task | {"Status": 2, "NodeName": best}
                placed.append({"metadata": copy.deepcopy(pod["metadata"]), "target": {"name": best}})
        for binding in reversed(placed):
            hooks = self.webhooks.commit, self.webhooks.verify
            if await _review(hooks[0], Binding, binding) and await _review(hooks[1], Binding, binding):
                bindings.append(binding)
        return bindings

    def seen(self, pod) -> Pod:
        return self.seating.pods.objects[Key("default", name_of(pod))]


async def _review(hook, kind, item) -> bool:
    request = {"uid": "1", "object": item, "namespace": "default", "name": name_of(item)}
    response = (await hook(msgspec.convert({"request": request}, Review[kind])))["response"]
    for step in json.loads(base64.b64decode(response.get("patch", "W10="))):
        _, part, key = step["path"].split("/")
        item[part][key] = step["value"]
    return response["allowed"]


def name_of(pod):
    return pod["metadata"]["name"]


def uid_of(pod):
    return pod["metadata"]["uid"]


def node_of(pod):
    return pod["spec"].get("nodeName")


def is_gated(pod):
    return bool(pod["spec"].get("schedulingGates"))


def chips_of(pod):
    """Of a pod or a Binding."""
    return {int(name.rpartition("-")[2]) for name in pod["metadata"]["annotations"][RESOURCE].split(",")}
