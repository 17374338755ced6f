"""From reports to the ConfigMaps' text, with no I/O."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npukube.clusterd import storage
from npukube.clusterd.digest import digest
from npukube.clusterd.marks import Silent
from npukube.clusterd.picture import Picture
from npukube.clusterd.storage import StoredFault
from npukube.kube.objects import ConfigMap, WholeMetadata
from npukube.wire.clusterinfo import DEVICES, NODES
from npukube.wire.nodeinfo import NodeLevel
from npukube.wire.reports import read_node
from tests.clusterd.reports import (
    DEVICE_PREFIX,
    NODE_PREFIX,
    NODES_NAME,
    R,
    chips,
    device_data,
    node_data,
    spoiled,
    switch_report,
)

FIRST = "cluster-info-device-0"
DEAD = {"NodeD": Silent("17", NodeLevel.PreSeparateFault)}


def update(picture, node, devices=None, parts=None, faults=(), silent=None):
    data = {
        DEVICE_PREFIX + node: devices,
        NODE_PREFIX + node: parts,
        storage.PREFIX + node: faults and storage.encode({fault.code: fault for fault in faults}),
    }
    found = {name: ConfigMap(WholeMetadata(name), each) for name, each in data.items() if each}
    return picture.update(node, found.get, silent or {})


def published(picture):
    return {name: picture.text(name) for name in picture.names()}


def entry(picture, key):
    (found,) = (
        each[key] for text in published(picture).values() if key in (each := json.loads(text or "{}"))
    )
    return found


def homes(picture):
    shards = ((name, DEVICES.decode(text)) for name, text in published(picture).items() if "device" in name)
    return {node: name for name, entries in shards for node in entries}


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 260), st.sampled_from(["change", "delete", "restart"])), max_size=8))
def test_a_node_stays_in_its_shard(steps):
    picture, usual = Picture({}), device_data()
    for number in range(230):
        update(picture, f"n{number}", usual)
    for number, step in steps:
        before, texts = homes(picture), published(picture)
        changed = set()
        if step == "restart":
            picture = Picture(texts)
        else:
            changed = update(picture, f"n{number}", device_data(free=[1]) if step == "change" else None)
        after = homes(picture)
        assert all(after[node] == before[node] for node in before.keys() & after.keys())
        assert len(changed) <= 1
        assert changed == {name for name, text in published(picture).items() if text != texts.get(name)}


def test_large_reports_never_outgrow_a_shard():
    picture = Picture({})
    for extra in ({}, {"padding": "x" * 200_000}):
        for number in range(10):
            update(picture, f"n{number}", device_data(extra=extra))
    assert len(homes(picture)) == 10
    assert max(map(len, published(picture).values())) <= 800 * 1024


def test_an_oversized_shard_is_split_and_a_duplicate_resolved():
    old = {f"{DEVICE_PREFIX}n{number}": {"UpdateTime": 1} for number in range(250)}
    newer = {f"{DEVICE_PREFIX}n0": {"UpdateTime": 2}}
    picture = Picture({FIRST: json.dumps(old), "cluster-info-device-1": json.dumps(newer)})
    assert sorted(len(json.loads(text)) for text in published(picture).values() if text) == [50, 100, 100]
    assert entry(picture, f"{DEVICE_PREFIX}n0")["UpdateTime"] == 2


def test_a_new_time_alone_asks_for_no_write():
    picture = Picture({})
    update(picture, "n", device_data(time=1))
    assert update(picture, "n", device_data(time=301)) == set()
    assert entry(picture, DEVICE_PREFIX + "n")["UpdateTime"] == 301


def test_storage_faults_raise_the_time_and_only_dtfs_bars_chips():
    picture, seen = Picture({}), []
    dpc, dtfs = StoredFault("110001020", 9, (0, 1)), StoredFault("110001022", 8, (1,))
    for faults in ([], [dpc], [dpc, dtfs], [dpc, dtfs], []):
        update(picture, "n", device_data(free=[0, 1], time=100), faults=faults)
        found = entry(picture, DEVICE_PREFIX + "n")
        levels = [each["fault_level"] for each in json.loads(found["DeviceList"][f"{R}-Fault"])]
        seen.append((found["UpdateTime"], found["DeviceList"][R], levels))
    assert seen == [
        (100, chips([0, 1]), []),
        (101, chips([0, 1]), ["SubHealthFault", "SubHealthFault"]),
        *[(102, chips([0]), ["SubHealthFault", "PreSeparateNPU"])] * 2,
        (103, chips([0, 1]), []),
    ]


def test_after_a_restart_the_last_good_report_sheds_marks_that_have_ended():
    picture, parts = Picture({}), node_data("NotHandleFault", "Healthy")
    update(picture, "n", device_data(), parts, [StoredFault("110001022", 8, (1,))], DEAD)
    assert entry(picture, NODE_PREFIX + "n")["NodeStatus"] == "PreSeparate"
    picture = Picture(published(picture))
    assert picture.silent("NodeD") == {"n": "17"}
    update(picture, "n", spoiled(device_data()), spoiled(parts))
    assert entry(picture, DEVICE_PREFIX + "n")["DeviceList"][R] == chips(range(8))
    assert NODES.decode(picture.text(NODES_NAME)) == {"n": read_node("n", parts)}


@pytest.mark.parametrize(
    ("inputs", "status"),
    [
        ({"silent": DEAD}, "PreSeparate"),
        ({"silent": DEAD, "parts": node_data()}, "UnHealthy"),
        ({"silent": {"DevicePlugin": Silent("1", NodeLevel.NotHandleFault)}}, "Healthy"),
        ({"devices": device_data(switch=switch_report("PreSeparate"))}, "PreSeparate"),
    ],
)
def test_marks_never_lower_a_status_nor_end_a_job(inputs, status):
    picture = Picture({})
    update(picture, "n", **inputs)
    assert entry(picture, NODE_PREFIX + "n")["NodeStatus"] == status


def test_the_node_config_map_keeps_every_status_of_ten_thousand_nodes():
    kinds = read_node("n", node_data(parts=3)), read_node("n", node_data("PreSeparateFault", "PreSeparate"))
    entries = {f"{number:063}": kinds[number % 2] for number in range(10_000)}
    text, abridged, left_out = digest(entries)
    assert len(text.encode()) + len(NODES_NAME) <= 2**20
    found = {key.removeprefix(NODE_PREFIX): each for key, each in json.loads(text).items()}
    assert {node: each["NodeStatus"] for node, each in found.items()} == {
        node: each.node_status for node, each in entries.items()
    }
    assert (abridged, left_out) == (sum("FaultDevList" not in each for each in found.values()), 0)
    assert 0 < abridged < len(entries)


def test_where_not_even_the_statuses_fit_healthy_nodes_go_first():
    healthy, unhealthy = read_node("n", node_data("NotHandleFault", "Healthy")), read_node("n", node_data())
    entries = {f"{number:0253}": unhealthy if number >= 2000 else healthy for number in range(5000)}
    text, _, left_out = digest(entries)
    assert len(text) < 2**20
    assert sum(each.node_status == "UnHealthy" for each in NODES.decode(text).values()) == 3000
    assert left_out == 5000 - len(NODES.decode(text)) > 0
