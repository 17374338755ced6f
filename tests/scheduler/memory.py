"""An API server and work queues in memory, in which a test decides what is late and what is lost."""

import asyncio
import json
from urllib.parse import unquote

from npukube.kube.api import ApiError


class MemoryApi:
    """It knows one namespace of each kind, and only the requests that the scheduler makes."""

    def __init__(self):
        self.objects, self._log, self._news = {}, [], asyncio.Event()
        self._shown = 0  # How much of the log the watches may have.
        self.is_lagging = False
        self.fails = lambda _method, _path: False
        self.delays_bindings, self.in_flight = False, []
        self.on_eviction = lambda _pod: None

    def items(self, plural):
        return list(self.objects.get(plural, {}).values())

    def put(self, plural, item, kind="MODIFIED"):
        item["metadata"]["resourceVersion"] = str(len(self._log) + 1)
        self.objects.setdefault(plural, {})[item["metadata"]["name"]] = item
        line = json.dumps({"type": kind, "object": item}).encode()
        self._log.append((plural, item["metadata"].get("namespace"), line))

    def delete(self, plural, name):
        self.put(plural, self.objects[plural][name], "DELETED")
        del self.objects[plural][name]

    def bind(self, binding):
        metadata = binding["metadata"]
        pod = self.objects["pods"].get(metadata["name"])
        is_open = pod and not (pod["spec"].get("nodeName") or pod["spec"].get("schedulingGates"))
        if is_open and pod["metadata"]["uid"] == metadata["uid"]:
            pod["metadata"]["annotations"] |= metadata["annotations"]
            pod["spec"]["nodeName"] = binding["target"]["name"]
            self.put("pods", pod)

    async def deliver(self) -> bool:
        """Whether the watches had anything to learn."""
        if self.is_lagging or self._shown == len(self._log):
            return False
        self._shown = len(self._log)
        self._news.set()
        self._news.clear()
        await asyncio.sleep(0)
        return True

    async def stream(self, path, query):
        namespace, (plural,) = _parse(path)
        at = int(query["resourceVersion"])
        while True:
            for kind, where, line in self._log[at : self._shown]:
                if kind == plural and namespace in (None, where):
                    yield line
            at = max(at, self._shown)
            await self._news.wait()

    async def request(self, method, path, body=None, _query=None, **_):
        if self.fails(method, path):
            raise ApiError("refused by the test", 500)
        namespace, (plural, *rest) = _parse(path)
        if not rest:
            items = [
                each for each in self.items(plural) if namespace in (None, each["metadata"].get("namespace"))
            ]
            return json.dumps({"metadata": {"resourceVersion": str(len(self._log))}, "items": items}).encode()
        if (item := self.objects.get(plural, {}).get(rest[0])) is None:
            raise ApiError("not found", 404)
        if method == "POST" and self.delays_bindings:
            self.in_flight.append(body)
            raise ApiError("no answer")
        if method == "POST":
            self.bind(body)
        elif method == "DELETE":
            self.on_eviction(item)
            self.delete(plural, rest[0])
        elif method == "PATCH":
            self._patch(item, body)
        return json.dumps(item).encode()

    def _patch(self, pod, patch):
        before = json.dumps(pod)
        annotations = pod["metadata"]["annotations"] | patch["metadata"]["annotations"]
        pod["metadata"]["annotations"] = {key: value for key, value in annotations.items() if value}
        status = pod["status"] | patch.get("status", {})
        pod["status"] = {key: value for key, value in status.items() if value is not None}
        for gate in patch.get("spec", {}).get("schedulingGates", ()):
            gates = pod["spec"]["schedulingGates"]
            pod["spec"]["schedulingGates"] = [each for each in gates if each["name"] != gate["name"]]
        if json.dumps(pod) != before:
            self.put("pods", pod)


class SteppedQueue:
    """Stands in for a WorkQueue. It too runs only the keys that were added, or whose time has come."""

    def __init__(self, _name, reconcile):
        self._reconcile, self._due = reconcile, {}

    def add(self, key):
        self._due[key] = 0

    async def step(self, now) -> bool:
        keys = [key for key, due in self._due.items() if due <= now]
        for key in keys:
            del self._due[key]
            try:
                again = await self._reconcile(key)
            except ApiError:
                again = 1
            if again is not None:
                self._due.setdefault(key, now + again)
        return bool(keys)


def _parse(path):
    parts = [unquote(part) for part in path.split("/")[4 if path.startswith("/apis/") else 3 :]]
    return (parts[1], parts[2:]) if parts[0] == "namespaces" else (None, parts)
