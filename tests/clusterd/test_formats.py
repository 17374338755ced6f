"""Reading the nodes' reports, the cluster-info ConfigMaps and reports of storage faults."""

import json

import pytest

from npukube.clusterd import storage
from npukube.clusterd.intake import examine
from npukube.clusterd.storage import Change, RefusedError, StoredFault
from npukube.wire.nodestate import DeviceLists, Fault, NodeStates
from npukube.wire.reports import BadReportError, read_devices, read_node
from tests.clusterd.reports import (
    DEVICE_PREFIX,
    NODE_PREFIX,
    R,
    chip_fault,
    compact,
    device_data,
    node_data,
    signed,
    spoiled,
)
from tests.clusterd.rig import fault_report


def test_the_check_code_is_of_the_report_as_go_would_write_it():
    report = json.loads(device_data()["DeviceInfoCfg"])
    inner = report["DeviceInfo"]
    inner["DeviceList"], inner["Unknown"] = dict(reversed(inner["DeviceList"].items())), 1
    assert read_devices("n", {"DeviceInfoCfg": json.dumps(report, indent=2)}) == read_devices(
        "n", device_data()
    )
    for nothing in (None, []):
        text = signed("NodeInfo", {"FaultDevList": nothing, "NodeStatus": "Healthy"})
        assert read_node("n", {"NodeInfo": text}).node_status == "Healthy"


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        ({}, "no DeviceInfoCfg"),
        ({"DeviceInfoCfg": "{"}, "truncated"),
        ({"DeviceInfoCfg": '{"DeviceInfo":{}}'}, "CheckCode"),
        (spoiled(device_data()), "CheckCode is wrong"),
        (device_data(SuperPodID=2**32 - 1), "SuperPodID"),
        (device_data(time=2**63), "UpdateTime"),
        (device_data(extra={"padding": "x" * 2**18}), "longer than"),
    ],
)
def test_bad_reports(data, problem):
    with pytest.raises(BadReportError, match=problem):
        read_devices("n", data)


def test_a_node_as_a_scheduler_sees_it():
    states = NodeStates()
    data = device_data(free=[0], unhealthy=[1], extra={f"{R}-2c": "Ascend910-2c-100-2"})
    assert states.take(DEVICE_PREFIX + "n", data) == states.take(NODE_PREFIX + "n", node_data()) == {"n"}
    assert states.take(DEVICE_PREFIX + "n", spoiled(data)) == states.take("unrelated", {}) == set()
    state = states.get("n")
    assert state.devices == {
        R: DeviceLists({"Ascend910-0"}, {"Ascend910-1"}, set(), set()),
        f"{R}-2c": DeviceLists({"Ascend910-2c-100-2"}, set(), set(), set()),
    }
    assert state.chip_faults == (
        Fault("CardUnhealthy", "Ascend910-1", "80E3A201", "SeparateNPU", 1_800_000_000.5),
    )
    assert state.node_faults == (Fault("PSU", "0", "03000009", "SeparateFault", 1_800_000_000),)
    assert (state.status, state.super_pod_id) == ("UnHealthy", 7)
    states.take(NODE_PREFIX + "n", None)
    assert states.get("n").status == "Healthy"


def test_the_faults_of_a_310_move_to_its_own_key():
    lists = {"huawei.com/Ascend310": "", "huawei.com/Ascend310P-Fault": compact([chip_fault("Ascend310-0")])}
    entry = read_devices("n", {"DeviceInfoCfg": signed("DeviceInfo", {"DeviceList": lists, "UpdateTime": 1})})
    assert [fault.npu_name for fault in entry.faults] == ["Ascend310-0"]
    assert not any("310P" in key for key in entry.device_list)


def test_a_node_that_moves_between_shards_is_kept_and_one_that_leaves_is_not():
    states, (first, second) = NodeStates(), ("cluster-info-device-0", "cluster-info-device-1")
    for name, time in ((second, 2), (first, 1)):
        states.take(name, {name: compact({DEVICE_PREFIX + "n": {"UpdateTime": time}, "malformed": 1})})
    assert states.get("n").update_time == 2
    states.take(first, {first: ""})
    states.take(second, {second: "torn"})
    assert states.nodes() == {"n"}
    assert states.take(second, None) == {"n"}
    assert states.get("n") is None


@pytest.mark.parametrize(
    ("fields", "rule"),
    [
        ({"id": "short"}, "the id"),
        ({"sent_ms": 1_800_000_000}, "milliseconds"),
        ({"version": "2.0"}, "version"),
        ({"resource": "pingmesh"}, "dpcStorage or dtfsStorage"),
        ({"faults": []}, "1 to 100 faults"),
        ({"code": "220001001"}, "the code"),
        ({"assertion": "once"}, "occur or recover"),
        ({"chips": []}, "1 to 32 chips"),
        ({"chips": [1, 1]}, "distinct"),
        ({"chips": [32]}, "from 0 to 31"),
    ],
)
def test_bad_fault_reports(fields, rule):
    with pytest.raises(RefusedError, match=rule):
        examine(fault_report("n", **fields), lambda _: True)


def test_one_bad_fault_does_not_void_the_others():
    faults = [*fault_report("n", code="0").faults, *fault_report("n").faults]
    changes, skipped = examine(fault_report("n", faults=faults), lambda _: True)
    assert changes == {
        "n": [Change("dtfsStorage/fault-110001023", StoredFault("110001023", 1_790_000_000, (0, 1)))]
    }
    assert len(skipped) == 1


def test_a_repeated_fault_keeps_its_time_and_a_node_has_only_so_many():
    standing = {str(number): StoredFault("110001023", 1, (0,)) for number in range(16)}
    later = StoredFault("110001023", 2, (0,))
    assert storage.after(standing, [Change("0", later)]) == standing
    with pytest.raises(RefusedError, match="at most 16"):
        storage.after(standing, [Change("new", later)])
