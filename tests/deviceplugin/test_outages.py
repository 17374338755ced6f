"""Decisions while the API server fails, wholly or for one pod."""

import json
from types import SimpleNamespace

import msgspec
import pytest
from msgspec.structs import replace

from npukube.deviceplugin.holdings import Holding
from npukube.deviceplugin.identify import Identifier
from npukube.deviceplugin.publish_pods import PodPublisher
from npukube.deviceplugin.snapshot import Picture
from npukube.kube.api import ApiError
from npukube.kube.informer import Informer
from npukube.kube.objects import Pod
from tests.deviceplugin.objects import RESOURCE, ids, listing, pod, snapshot


class FailingApi:
    def __init__(self, status):
        self.status = status
        self.paths = []

    async def request(self, method, path, body=None, query=None):
        self.paths.append(path)
        raise ApiError("no", self.status)


def informer(api, *pods):
    made = Informer(api, Pod, "pods", lambda problem: None)
    for item in pods:
        item = replace(item, metadata=replace(item.metadata, resource_version="1"))
        made.absorb(json.dumps(msgspec.to_builtins(item)).encode())
    made.tried.set()
    return made


class KubeletBooks:
    async def read(self, during_admission):
        return self.listing


async def test_an_unreadable_pod_is_not_taken_for_a_rejected_one_that_is_still_listed():
    books, settings = KubeletBooks(), SimpleNamespace(scheduler_chooses=False)
    pods = informer(FailingApi(0), pod("rejected", chips=[0, 1]), pod("known", chips=[4, 5]))
    identifier = Identifier(settings, books, pods)

    books.listing = listing(rejected=[], static=[], unreadable=[])
    assert await identifier.identify(RESOURCE, 2) is None

    books.listing = listing(rejected=[], static=[], unreadable=[6, 7], known=[])
    assert (await identifier.identify(RESOURCE, 2)).pod.metadata.name == "known"


async def test_a_pod_whose_patch_is_refused_rests_without_failing_the_publisher():
    api, item, picture = FailingApi(422), pod("a"), Picture()
    picture.set(snapshot(holdings=(Holding(item.key, "uid-a", ids(0, 1), ids(0, 1), granted_here=True),)))
    publisher = PodPublisher(api, informer(api, item), informer(api), picture)
    assert [await publisher.reconcile(), await publisher.reconcile()] == [True, False]
    assert api.paths == ["/api/v1/namespaces/ns/pods/a"]


@pytest.mark.parametrize("status", [409, 429, 503])
async def test_a_patch_that_may_pass_next_time_is_sent_again_at_once(status):
    api, item, picture = FailingApi(status), pod("a"), Picture()
    picture.set(snapshot(holdings=(Holding(item.key, "uid-a", ids(0, 1), ids(0, 1), granted_here=True),)))
    publisher = PodPublisher(api, informer(api, item), informer(api), picture)
    for _ in range(2):
        with pytest.raises(ApiError):
            await publisher.reconcile()
    assert len(api.paths) == 2
