"""What a node offers, from its reports and from the pod's constraints."""

import json

import msgspec
import pytest

from npukube.domain.fitting import Fit, Want
from npukube.fleet.ledger import Ledger
from npukube.fleet.nodes import ABANDONED_AFTER, merge_states, view_of
from npukube.kube.objects import Node, Pod
from npukube.wire.nodestate import Fault, NodeStates
from tests.clusterd.reports import DEVICE_PREFIX, R, chips, device_data

NOW = 1_800_000_000
SHARD = "cluster-info-device-0"
PUBLIC = Fault("PublicFault", "Ascend910-2", "010001001", "SeparateNPU", 0)
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def node(annotations=None, **spec):
    infos = json.dumps({f"Ascend910-{chip}": {"IP": ""} for chip in range(8)})
    labels = {"node.kubernetes.io/npu.chip.name": "910B3", "zone": "a", "rack": "7"}
    metadata = {
        "name": "n",
        "labels": labels,
        "annotations": {"baseDeviceInfos": infos} | (annotations or {}),
    }
    return msgspec.convert({"metadata": metadata, "spec": spec}, Node)


def state(free=range(8), age=0, extra=None, **fields):
    states = NodeStates()
    states.take(DEVICE_PREFIX + "n", device_data(free, time=NOW - age, extra=extra))
    return states.get("n")._replace(**fields)


@pytest.mark.parametrize(
    ("gathered", "own", "usable", "status"),
    [
        pytest.param(None, state([1]), {1}, "Healthy", id="without ClusterD"),
        pytest.param(state([1]), None, {1}, "Healthy", id="without the node's own"),
        pytest.param(state([1], age=5), state([2]), {2}, "Healthy", id="the node is ahead"),
        pytest.param(state([1]), state([2], age=5), {1}, "Healthy", id="ClusterD is ahead"),
        pytest.param(
            state([1], 5, status="UnHealthy"), state([1]), {1}, "UnHealthy", id="ClusterD's verdict"
        ),
        pytest.param(
            state([1]), state([1], status="PreSeparate"), {1}, "PreSeparate", id="the node's verdict"
        ),
        pytest.param(
            state([1], 5, chip_faults=(PUBLIC,)), state([1, 2]), {1}, "Healthy", id="a public fault"
        ),
        pytest.param(
            state([1], ABANDONED_AFTER + 1, status="UnHealthy", chip_faults=(PUBLIC,)),
            *(state([1, 2]), {1, 2}, "Healthy"),
            id="what a dead ClusterD left expires",
        ),
    ],
)
def test_cluster_info_is_merged_with_the_nodes_own_report(gathered, own, usable, status):
    view = view_of(node(), merge_states(gathered, own))
    assert ({device.chip for device in view.usable}, view.status) == (usable, status)


def test_a_node_that_has_left_its_shard_offers_nothing():
    states, entry = NodeStates(), {"DeviceList": {R: chips(range(8))}, "UpdateTime": NOW}
    states.take(SHARD, {SHARD: json.dumps({DEVICE_PREFIX + "n": entry})})
    assert len(view_of(node(), merge_states(states.get("n"), None)).usable) == 8
    assert states.take(SHARD, {SHARD: "{}"}) == {"n"}
    assert view_of(node(), merge_states(states.get("n"), None)) is None


@pytest.mark.parametrize(
    ("report", "style", "is_taken"),
    [
        (state(status="UnHealthy"), {}, False),
        (state(status="PreSeparate"), {}, False),
        (state(status="SubHealthy"), {}, True),
        (state(status="SubHealthy"), {"avoids_sub_healthy": True}, False),
        (state(extra={f"{R}-NetworkUnhealthy": chips([3])}), {}, True),
        (state(extra={f"{R}-NetworkUnhealthy": chips([3])}), {"needs_network": True}, False),
        (state(extra={f"{R}-Recovering": chips([3])}), {}, False),
    ],
)
def test_health(report, style, is_taken):
    ledger = Ledger()
    ledger.set_node("n", view_of(node(), report))
    assert isinstance(ledger.site("n").offer(Want(((R, 8),), **style)), Fit) == is_taken


def affinity(*terms):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}


def term(key, operator, *values, of="matchExpressions"):
    return {of: [{"key": key, "operator": operator, "values": values}]}


def tolerating(**toleration):
    return {"tolerations": [toleration]}


TAINTED = {"taints": [{"key": "team", "value": "x", "effect": "NoSchedule"}]}


@pytest.mark.parametrize(
    ("of_node", "of_pod", "is_allowed"),
    [
        ({}, {"nodeSelector": {"zone": "a"}}, True),
        ({}, {"nodeSelector": {"host-arch": ""}}, False),
        ({}, affinity(term("zone", "In", "b")), False),
        ({}, affinity(term("zone", "In", "b"), term("zone", "Exists")), True),
        ({}, affinity(term("absent", "NotIn", "b")), True),
        ({}, affinity(term("zone", "DoesNotExist")), False),
        ({}, affinity(term("rack", "Gt", "6")), True),
        ({}, affinity(term("rack", "Lt", "7")), False),
        ({}, affinity(term("zone", "Gt", "6")), False),
        ({}, affinity(term("metadata.name", "In", "n", of="matchFields")), True),
        ({}, affinity({}), False),
        (TAINTED, {}, False),
        (TAINTED, tolerating(key="team", value="x"), True),
        (TAINTED, tolerating(key="team", value="y"), False),
        (TAINTED, tolerating(operator="Exists"), True),
        (TAINTED, tolerating(key="team", operator="Exists", effect="NoExecute"), False),
        ({"taints": [{"key": "team", "effect": "PreferNoSchedule"}]}, {}, True),
        ({"unschedulable": True}, {}, False),
        (
            {"unschedulable": True},
            tolerating(key="node.kubernetes.io/unschedulable", operator="Exists"),
            True,
        ),
    ],
)
def test_constraints(of_node, of_pod, is_allowed):
    pod = msgspec.convert({"metadata": {}, "spec": of_pod}, Pod)
    assert (view_of(node(**of_node), state()).constraint_refusal(pod) is None) == is_allowed


@pytest.mark.parametrize(
    ("key", "out"), [("npukube.io/cordon-3", {3}), ("npukube.io/maintenance", set(range(8)))]
)
def test_a_cordon_counts_even_if_the_nodes_plugin_knows_nothing_of_it(key, out):
    view = view_of(node({key: ""}), state())
    assert {each.chip for each in view.usable} == set(range(8)) - out
    assert {each.chip for each in view.unhealthy} == out
