"""The informer on a real API server."""

import asyncio
import contextlib
from functools import partial

import pytest

from npukube.daemon.cell import until
from npukube.kube import informer as module
from npukube.kube.client import Client
from npukube.kube.informer import Informer
from npukube.kube.objects import ConfigMap, Key, Loose
from tests.operator.rig import CRDS, install_crd, lax_crd, make_namespace
from tests.testbed.waiting import DEADLINE


@pytest.fixture
async def client(control_plane):
    client = Client({"KUBECONFIG": str(control_plane.kubeconfig)}, "informer-test", partial(asyncio.sleep, 0))
    yield client
    await client.close()


@pytest.fixture
def namespace(control_plane):
    return make_namespace(control_plane.api)


@contextlib.asynccontextmanager
async def running(informer):
    task = asyncio.create_task(informer.run())
    try:
        await informer.tried.wait()
        yield informer
    finally:
        task.cancel()
        await asyncio.wait([task])


def names(informer):
    return {key.name for key in informer.objects}


async def assert_holds(informer, *expected):
    await until(lambda: names(informer) == set(expected), informer, timeout=DEADLINE)
    assert names(informer) == set(expected)


async def test_every_page_is_read_and_only_what_is_wanted_is_kept(
    control_plane, client, namespace, monkeypatch
):
    monkeypatch.setattr(module, "PAGE", 2)
    api, maps = control_plane.api, f"/api/v1/namespaces/{namespace}/configmaps"
    for name in "abcde":
        api.create(maps, {"metadata": {"name": name}, "data": {} if name == "b" else {"wanted": ""}})
    audit = control_plane.audit()
    informer = Informer(
        client, ConfigMap, "configmaps", print, namespace=namespace, keep=lambda found: found.data
    )
    async with running(informer):
        assert names(informer) == set("acde")
        api.patch(f"{maps}/a", {"data": None})
        api.patch(f"{maps}/b", {"data": {"wanted": ""}})
        await assert_holds(informer, *"bcde")
    assert [seen.verb for seen in audit.requests("informer-test")].count("list") == 3


async def test_a_fresh_read_does_not_cache_what_the_watch_would_never_update(
    control_plane, client, namespace
):
    maps = f"/api/v1/namespaces/{namespace}/configmaps"
    informer = Informer(client, ConfigMap, "configmaps", print, namespace=namespace, labels="a,b=1")
    for name, labels in {
        "both": {"a": "", "b": "1"},
        "other": {"a": "", "b": "2"},
        "one": {"b": "1"},
    }.items():
        control_plane.api.create(maps, {"metadata": {"name": name, "labels": labels}})
        await informer.refresh(Key(namespace, name))
    assert names(informer) == {"both"}


async def test_a_kind_may_come_and_go_and_a_malformed_object_counts_as_absent(
    control_plane, client, namespace, monkeypatch
):
    monkeypatch.setattr(module, "ABSENT_KIND_POLL_SECONDS", 0.1)
    api, crd, problems = control_plane.api, lax_crd("batch.volcano.sh", "v1alpha1", "Job"), []
    jobs = f"/apis/batch.volcano.sh/v1alpha1/namespaces/{namespace}/jobs"
    informer = Informer(client, Loose, "jobs", problems.append, may_be_absent=True)
    async with running(informer):
        assert (informer.synced, informer.is_served, problems) == (True, False, [None])
        install_crd(api, crd)
        try:
            for name, spec in {"bad": "text", "good": {}, "spoilt": {}}.items():
                kind = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job"}
                api.create(jobs, kind | {"metadata": {"name": name}, "spec": spec})
            await assert_holds(informer, "good", "spoilt")
            api.patch(f"{jobs}/spoilt", {"spec": 1})
            await assert_holds(informer, "good")
        finally:
            api.delete(f"{CRDS}/{crd['metadata']['name']}")
        assert await until(lambda: not informer.is_served, informer, timeout=DEADLINE)
        assert informer.objects == {}
