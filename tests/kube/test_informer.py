import asyncio
import json

import pytest

from npukube.daemon.cell import until
from npukube.kube.api import ApiError
from npukube.kube.informer import Informer
from npukube.kube.objects import Key, Pod

KEY = Key("ns", "a")


def pod(version, name="a", node="node1"):
    metadata = {"namespace": "ns", "name": name, "resourceVersion": str(version)}
    return {"metadata": metadata, "spec": {"nodeName": node}}


class ScriptedApi:
    """Orders of events that a real server produces only by chance."""

    def __init__(self):
        self.listed = {"metadata": {"resourceVersion": "10"}, "items": [pod(5)]}
        self.lines = asyncio.Queue()

    async def request(self, method, path, body=None, query=None):
        if query is None:
            raise ApiError("not found", 404)
        return json.dumps(self.listed).encode()

    async def stream(self, path, query):
        while True:
            yield await self.lines.get()

    def send(self, kind, body):
        self.lines.put_nowait(json.dumps({"type": kind, "object": body}).encode())


@pytest.fixture
async def running():
    api = ScriptedApi()
    informer = Informer(api, Pod, "pods", lambda problem: None, node="node1")
    task = asyncio.create_task(informer.run())
    await informer.tried.wait()
    yield api, informer
    task.cancel()


async def caught_up(api, informer):
    api.send("ADDED", pod(99, "marker"))
    assert await until(lambda: Key("ns", "marker") in informer.objects, informer, timeout=20)


async def test_a_late_event_does_not_undo_our_own_write(running):
    api, informer = running
    informer.absorb(json.dumps(pod(12)).encode())
    api.send("MODIFIED", pod(11))
    await caught_up(api, informer)
    assert informer.objects[KEY].metadata.resource_version == "12"


async def test_a_late_answer_does_not_bring_a_deleted_object_back(running):
    api, informer = running
    api.send("DELETED", pod(13))
    await caught_up(api, informer)
    informer.absorb(json.dumps(pod(12)).encode())
    assert KEY not in informer.objects


@pytest.mark.parametrize("line", [b'{"type":"ERROR","object":{"code":410}}', b'{"type":"ADDED","obj'])
async def test_an_expired_or_torn_watch_lists_again(running, line):
    api, informer = running
    api.listed = {"metadata": {"resourceVersion": "3"}, "items": [pod(2, "b")]}
    api.lines.put_nowait(line)
    assert await until(lambda: informer.objects.keys() == {Key("ns", "b")}, informer, timeout=20)


async def test_a_namesake_on_another_node_is_not_ours(running):
    _, informer = running
    informer.absorb(json.dumps(pod(12, node="node2")).encode())
    assert informer.objects == {}


async def test_a_proxys_page_is_a_failed_request(running):
    with pytest.raises(ApiError, match="unreadable answer"):
        running[1].absorb(b"<html>Back soon</html>")


async def test_a_fresh_read_drops_what_is_gone(running):
    _, informer = running
    await informer.refresh(KEY)
    assert informer.objects == {}


async def test_a_new_list_hands_on_each_difference_once_even_past_a_handler_that_fails(running):
    api, informer = running
    for version, name in enumerate(("same", "changed"), 11):
        api.send("ADDED", pod(version, name))
    assert await until(lambda: len(informer.objects) == 3, informer, timeout=20)
    changes = []
    informer.handlers += [
        lambda *_: 1 / 0,
        lambda *pair: changes.append(
            [each and f"{each.key.name}@{each.metadata.resource_version}" for each in pair]
        ),
    ]
    items = [pod(11, "same"), pod(20, "changed"), pod(21, "new")]
    api.listed = {"metadata": {"resourceVersion": "30"}, "items": items}
    api.send("ERROR", {"code": 410})
    assert await until(lambda: changes, informer, timeout=20)
    assert changes == [["a@5", None], ["changed@12", "changed@20"], [None, "new@21"]]


async def test_a_slow_list_does_not_undo_what_was_read_meanwhile(running):
    api, informer = running
    listing = api.request

    async def slow(*arguments, **query):
        for item in (pod(30), pod(31, "new"), pod(15, "deleted")):
            informer.absorb(json.dumps(item).encode())
        return await listing(*arguments, **query)

    informer.absorb(json.dumps(pod(99, "lost-in-a-restore")).encode())
    api.request, api.listed["metadata"]["resourceVersion"] = slow, "20"
    await informer.load()
    versions = {key.name: each.metadata.resource_version for key, each in informer.objects.items()}
    assert versions == {"a": "30", "new": "31"}
