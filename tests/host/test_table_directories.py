"""Rank table directories, one pass at a time, with caches that the test fills."""

import asyncio
from types import SimpleNamespace

import msgspec
import pytest

from npukube.deviceplugin.holdings import Holding
from npukube.deviceplugin.ranktables import RankTables, table_of
from npukube.deviceplugin.snapshot import Picture
from npukube.kube.objects import ConfigMap, Container, Pod
from npukube.wire.tablemap import WAIT_FILE, WAIT_SCRIPT


class Rig:
    def __init__(self, root):
        self.root, self.picture = root, Picture()
        self.pods = SimpleNamespace(objects={}, listeners=set())
        self.tables = RankTables(root, None, self.pods, self.picture, lambda _: lambda _: None)
        self.picture.update(holdings=())

    def add_pod(self, uid):
        metadata = {"name": uid, "uid": uid, "labels": {"deploy-name": "job"}}
        pod = msgspec.convert({"metadata": metadata}, Pod)
        self.pods.objects[pod.key] = pod
        (self.root / uid).mkdir(exist_ok=True)
        return pod

    def publish(self, pod, uid, data):
        table = msgspec.convert({"metadata": {"uid": uid}, "data": data}, ConfigMap)
        self.tables._watches[table_of(pod)] = SimpleNamespace(object=table), None

    async def reconcile(self):
        await self.tables._reconcile(None)


async def test_a_pod_that_appears_during_a_write_keeps_its_directory(tmp_path):
    rig = Rig(tmp_path)
    rig.publish(rig.add_pod("known"), "1", {"hccl.json": "{}"})
    late = rig.add_pod("late")
    del rig.pods.objects[late.key]
    holding = Holding(late.key, None, frozenset("a"), frozenset("a"), granted_here=True)
    rig.picture.update(holdings=(holding,))

    def catch_up():
        rig.add_pod("late")
        rig.picture.update(holdings=(holding._replace(pod_uid="late"),))

    asyncio.get_running_loop().call_soon(catch_up)
    await rig.reconcile()
    assert (tmp_path / "late").is_dir()


async def test_nothing_of_an_earlier_config_map_outlasts_its_successor(tmp_path):
    rig = Rig(tmp_path)
    pod = rig.add_pod("pod")
    for uid, data in enumerate([{"hccl.json": "1", "version": "7"}, {"hccl.json": "2"}, {}]):
        rig.publish(pod, str(uid), data)
        await rig.reconcile()
        files = {path.name: path.read_text() for path in (tmp_path / "pod").iterdir()}
        assert files == data | {WAIT_FILE: WAIT_SCRIPT}


def test_a_disk_that_takes_nothing_fails_no_pod_that_may_do_without_a_table(tmp_path):
    (tmp_path / "file").touch()
    tables, container = Rig(tmp_path / "file").tables, Container("main")
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "s", "uid": "s", "controller": True}
    plain, opted_in = (
        msgspec.convert({"metadata": {"uid": "a", "ownerReferences": [owner], "labels": labels}}, Pod)
        for labels in ({}, {"ring-controller.atlas": ""})
    )
    assert tables.directory_for(plain, container) is None
    with pytest.raises(NotADirectoryError):
        tables.directory_for(opted_in, container)
