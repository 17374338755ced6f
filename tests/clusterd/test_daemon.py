"""The real command on a real API server. The tests share one cluster of two shards, and one leader."""

import asyncio
import json
import time

import pytest

from npukube.noded.clusterd import Clusterd
from npukube.noded.monitor import Monitor
from npukube.noded.storage import StorageCheck
from npukube.wire.nodestate import NodeStates
from npukube.wire.storage import DTFS
from tests.clusterd.reports import (
    DEVICE_PREFIX,
    NODE_PREFIX,
    NODES_NAME,
    chips,
    device_data,
    node_data,
    spoiled,
    switch_report,
)
from tests.clusterd.rig import (
    CONFIG_MAPS,
    DEVICE_REPORTS,
    NODES,
    OUTPUTS,
    USER_AGENT,
    Rig,
    fault_report,
    send,
)
from tests.noded.rig import dtfs_status, write_status
from tests.testbed.waiting import DEADLINE, assert_becomes, wait_for

NAMES = [f"gathered-{number:03}" for number in range(120)]


@pytest.fixture(scope="module")
def rig(control_plane, tmp_path_factory):
    with Rig(control_plane, tmp_path_factory.mktemp("clusterd")) as rig:
        rig.leader = rig.start("-logLevel=0", "-maxAge=7", "-useProxy=false")
        rig.add_nodes(NAMES)
        wait_for(lambda: rig.homes().keys() >= set(NAMES), "every node to be published")
        rig.unused = iter(NAMES)
        rig.standby = rig.start()
        yield rig
        rig.leader.stop()


@pytest.fixture
def node(rig):
    return next(rig.unused)


def test_a_change_rewrites_one_shard_and_moves_no_node(rig, node):
    homes, versions = rig.homes(), rig.versions()
    assert len(set(homes.values())) == 2
    rig.report_devices(node, device_data(free=[0], unhealthy=[1]))
    assert_becomes(lambda: rig.listed(node, "-Unhealthy"), chips([1]))
    assert [name for name, version in rig.versions().items() if version != versions[name]] == [homes[node]]
    assert rig.homes() == homes


def test_both_sources_give_a_scheduler_the_same_node(rig, node):
    slices = {"huawei.com/Ascend910-2c": "Ascend910-2c-100-2", "example.com/other": "kept"}
    devices = device_data(
        free=[0], unhealthy=[1], time=1_800_000_009, extra=slices, switch=switch_report("NotHandle")
    )
    rig.report_devices(node, devices)
    rig.report_node(node, node_data())
    direct = NodeStates()
    direct.take(DEVICE_PREFIX + node, devices)
    direct.take(NODE_PREFIX + node, node_data())

    def gathered():
        states = NodeStates()
        for each in rig.api.items(OUTPUTS):
            states.take(each["metadata"]["name"], each["data"])
        return states.get(node)

    assert_becomes(gathered, direct.get(node))
    assert gathered().device_list.items() >= slices.items()


def test_a_bad_report_is_discarded_logged_and_counted(rig, node):
    before = rig.leader.metric("npukube_clusterd_discarded_reports_total", family="device")
    rig.report_devices(node, spoiled(device_data()))
    assert_becomes(lambda: rig.events(node), ["BadReport"])
    assert rig.leader.metric("npukube_clusterd_discarded_reports_total", family="device") == before + 1
    assert "its CheckCode is wrong" in rig.leader.log.read_text()
    assert rig.listed(node) == chips(range(8))
    rig.report_devices(node, device_data(free=[3]))
    assert_becomes(lambda: rig.listed(node), chips([3]))


def test_a_node_drops_out_with_its_object_or_its_report(rig):
    deleted, unreported = next(rig.unused), next(rig.unused)
    rig.report_node(deleted, node_data())
    assert_becomes(lambda: rig.status(deleted), "UnHealthy")
    others = {node: home for node, home in rig.homes().items() if node not in (deleted, unreported)}
    rig.api.delete(f"{NODES}/{deleted}")
    rig.api.delete(f"{DEVICE_REPORTS}/{DEVICE_PREFIX}{unreported}")
    assert_becomes(rig.homes, others)
    assert_becomes(lambda: rig.status(deleted), None)


@pytest.mark.parametrize("name", ["cluster-info-device-1", NODES_NAME])
def test_an_output_is_repaired(rig, name):
    path, good = f"{CONFIG_MAPS}/{name}", rig.outputs()
    for edit in ({"data": {name: '{"forged":{}}'}}, {"metadata": {"labels": None}}):
        rig.api.patch(path, edit)
        assert_becomes(rig.outputs, good)
    rig.api.delete(path)
    assert_becomes(rig.outputs, good)


def test_a_storm_is_merged(rig, node):
    audit, started = rig.cluster.audit(), time.monotonic()
    for number in range(1, 101):
        rig.report_devices(node, device_data(free=[number], time=1_800_000_000 + number))
    assert_becomes(lambda: rig.listed(node), chips([100]))
    writes = [each for each in audit.requests(USER_AGENT) if each.resource == "configmaps"]
    assert 1 <= len(writes) <= 1 + (time.monotonic() - started) / 0.05


async def test_our_noded_reports_storage_faults_to_a_standby(rig, node, tmp_path):
    rig.report_devices(node, device_data(free=[0, 2]))
    (tmp_path / "dev").mkdir()
    for chip in (0, 1):
        (tmp_path / f"dev/davinci{chip}").touch()
    write_status(tmp_path, "dtfs", dtfs_status(0, -1))
    client = Clusterd(rig.standby.address, node, tmp_path, time.time)
    async with asyncio.timeout(DEADLINE), asyncio.TaskGroup() as group:
        monitor = Monitor({"dtfs": StorageCheck(DTFS, tmp_path, time.monotonic)}, 0.05, time.time)
        tasks = [group.create_task(job) for job in (monitor.run(), client.keep_told(DTFS, monitor, print))]
        # Chip 1 is in use, and its job must go on.
        await asyncio.to_thread(assert_becomes, lambda: rig.listed(node, "-Unhealthy"), chips([0]))
        assert rig.listed(node) == chips([2])
        assert [
            (each["npu_name"], each["fault_type"], each["fault_code"], each["fault_level"])
            for each in json.loads(rig.listed(node, "-Fault"))
        ] == [(f"Ascend910-{chip}", "PublicFault", "110001023", "PreSeparateNPU") for chip in (0, 1)]
        write_status(tmp_path, "dtfs", dtfs_status(0, 0))
        await asyncio.to_thread(assert_becomes, lambda: rig.listed(node), chips([0, 2]))
        for task in tasks:
            task.cancel()
    assert rig.standby.metric("npukube_leader") == 0
    assert not rig.api.find(f"{CONFIG_MAPS}/npukube-storage-{node}")


def test_a_report_for_no_node_is_refused(rig):
    receipt = send(rig.leader.address, fault_report("nowhere"))
    assert (receipt.code, receipt.reason) == (409, "fault 0: there is no node named 'nowhere'")


def test_a_port_in_use_stops_the_start(rig):
    second = rig.start(f"--grpc-address={rig.leader.address}")
    assert second.process.wait(DEADLINE) == 2
    assert f"--grpc-address: cannot listen on {rig.leader.address}" in second.log.read_text()


def test_a_dead_noded_is_shown_and_a_new_leader_carries_everything_on(rig):
    dead, alive, stored, bad, later = (next(rig.unused) for _ in range(5))
    rig.beat(alive, 3600)
    rig.beat(dead, 1)
    assert send(rig.leader.address, fault_report(stored)).code == 0
    rig.report_devices(bad, spoiled(device_data()))
    assert_becomes(lambda: rig.status(dead), "PreSeparate")
    assert_becomes(lambda: rig.events(dead), ["ReporterSilent"])
    assert_becomes(lambda: rig.listed(stored, "-Unhealthy"), chips([0, 1]))
    assert rig.status(alive) is None
    homes, versions = rig.homes(), rig.versions()

    rig.leader.stop()
    rig.leader = rig.standby
    rig.leader.wait_to_lead()
    assert_becomes(lambda: rig.leader.metric("npukube_reconciles_total") >= len(versions), True)
    rig.report_devices(later, device_data(free=[5]))
    assert_becomes(lambda: rig.listed(later), chips([5]))
    assert [name for name, version in rig.versions().items() if version != versions[name]] == [homes[later]]
    assert rig.homes() == homes
    assert (rig.listed(bad), rig.listed(stored, "-Unhealthy")) == (chips(range(8)), chips([0, 1]))

    rig.beat(dead, 3600)
    assert send(rig.leader.address, fault_report(stored, assertion="recover")).code == 0
    assert_becomes(lambda: (rig.status(dead), rig.listed(stored)), (None, chips(range(8))))


def test_what_happens_while_it_is_dead_is_made_up_for(rig):
    deleted, bad, stored = (next(rig.unused) for _ in range(3))
    assert send(rig.leader.address, fault_report(stored)).code == 0
    rig.leader.process.kill()
    rig.leader.process.wait()
    homes = rig.homes()
    del homes[deleted]
    rig.api.delete(f"{NODES}/{deleted}")
    rig.report_devices(bad, spoiled(device_data()))
    rig.leader = rig.start("--leader-elect=false")
    assert_becomes(rig.homes, homes)
    assert_becomes(lambda: rig.listed(stored, "-Unhealthy"), chips([0, 1]))
    assert rig.listed(bad) == chips(range(8))
