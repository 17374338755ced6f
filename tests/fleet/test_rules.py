"""From a node's description and a pod's labels to its chips, for each kind of hardware."""

import json
import random

import msgspec
import pytest

from npukube.domain.blocks import choose_super_pods
from npukube.domain.fitting import Refusal, fit
from npukube.fleet.briefs import brief_of
from npukube.fleet.nodes import hardware_of
from npukube.kube.objects import Loose, Node
from npukube.workloads.jobs import Kind
from tests.tables.jobs import vcjob

# The chip's name, its type, how many, and the node's other labels.
MACHINES = {
    "910a": ("910ProB", "Ascend910", 8, {}),
    "half": ("910ProB", "Ascend910", 4, {"accelerator-type": "half"}),
    "300t": ("910B", "Ascend910", 8, {"accelerator-type": "card"}),
    "a2": ("910B3", "Ascend910", 8, {}),
    "box16": ("910B2C", "Ascend910", 16, {}),
    "a3": ("Ascend910", "Ascend910", 16, {}),
    "a3-8": ("Ascend910", "Ascend910", 8, {}),
    "310p": ("310P3", "Ascend310P", 8, {}),
    "duo": ("310P3", "Ascend310P", 8, {"infer-card-type": "card-300i-duo"}),
    "310": ("310", "Ascend310", 8, {}),
}
POLICY = "huawei.com/schedule_policy"
ANY_SIZE = {"annotations": {POLICY: "chip4-node8"}}
SEVERAL = {"pods": 2}
CARD, DUO = {"labels": {"npu-310-strategy": "card"}}, {"labels": {"duo": "true"}}
DUO_CARD = {"labels": DUO["labels"] | CARD["labels"]}
DISTRIBUTED = {"labels": DUO["labels"] | {"distributed": "true"}}


def hardware(machine, names=None):
    chip_name, kind, count, labels = MACHINES[machine]
    infos = {name: {"IP": ""} for name in names or (f"{kind}-{chip}" for chip in range(count))}
    annotations = {"baseDeviceInfos": json.dumps(infos), "serverType": "A3" if "a3" in machine else ""}
    labels = labels | {"node.kubernetes.io/npu.chip.name": chip_name}
    return hardware_of(msgspec.convert({"metadata": {"labels": labels, "annotations": annotations}}, Node))


def want(kind, count, pods=1, labels=None, **more):
    job = vcjob("job", {"w": (pods, count)}, labels=labels or {}, resource=f"huawei.com/{kind}", **more)
    (found,) = brief_of(Kind.VCJOB, msgspec.convert(job, Loose)).wants()
    return found


def offer(machine, free, count, **job):
    node = hardware(machine)
    usable = frozenset(each for each in node.devices if free is None or each.chip in free)
    return fit(node, usable, want(MACHINES[machine][1], count, **job))


def chips(*arguments, **job):
    found = offer(*arguments, **job)
    return None if isinstance(found, Refusal) else {device.chip for device in found.devices}


@pytest.mark.parametrize(
    ("machine", "job", "sizes"),
    [
        ("910a", {}, [1, 2, 4, 8]),
        ("910a", ANY_SIZE, range(1, 9)),
        ("half", {}, [1, 2, 4]),
        ("300t", {}, range(1, 9)),
        ("a2", {}, range(1, 9)),
        ("box16", {}, [*range(1, 9), 10, 12, 14, 16]),
        ("a3", {}, [1, *range(2, 17, 2)]),
        ("a3", SEVERAL, range(2, 17, 2)),
        ("a3-8", {}, [1, 2, 4, 6, 8]),
        ("a3", SEVERAL | {"annotations": {POLICY: "chip2-node16-sp"}}, [16]),
        ("a3-8", SEVERAL | {"nodeSelector": {"accelerator-type": "module-a3-8-super-pod"}}, [8]),
        ("310p", {}, range(1, 9)),
        ("310p", CARD, range(1, 9)),
        ("310p", DUO, []),
        ("duo", DUO_CARD, [1, 2]),
        ("duo", DUO, range(1, 9)),
        ("310", CARD, range(1, 5)),
        ("310", {}, range(1, 9)),
    ],
)
def test_the_hardware_decides_the_sizes_with_no_policy_or_selector_needed(machine, job, sizes):
    offers = {count: offer(machine, None, count, **job) for count in range(1, 18)}
    assert [count for count, found in offers.items() if not isinstance(found, Refusal)] == list(sizes)
    assert all(offers[count].is_lasting for count in offers.keys() - sizes)


@pytest.mark.parametrize(
    ("machine", "job", "free", "count", "expected"),
    [
        ("910a", {}, {0, 1, 4, 5}, 2, {0, 1}),
        ("910a", {}, {0, 1, 4, 5, 6}, 1, {4}),
        ("910a", {}, {2, 3, 4, 5}, 4, None),
        ("910a", ANY_SIZE, {0, 1, 2, 3, 5, 6, 7}, 3, {5, 6, 7}),
        ("910a", ANY_SIZE, {2, 3, 4, 5}, 4, None),
        ("910a", ANY_SIZE, {1, 2, 3, 5, 6}, 5, {1, 2, 3, 5, 6}),
        ("half", {}, {1, 3}, 2, {1, 3}),
        ("300t", {}, {3, 4}, 2, {3, 4}),
        ("a2", {}, {1, 3, 4, 7}, 3, {1, 3, 4}),
        ("box16", {}, {*range(5), 13, 14, 15}, 3, {13, 14, 15}),
        ("box16", {}, {*range(4, 12)}, 8, None),
        ("box16", {}, {*range(5), *range(11, 16)}, 10, None),
        ("box16", SEVERAL, {*range(5), *range(11, 16)}, 10, {*range(5), *range(11, 16)}),
        ("box16", {}, {*range(1, 15)}, 10, {*range(1, 6), *range(9, 14)}),
        ("a3", {}, {1, 2, 4, 5}, 2, {4, 5}),
        ("a3", {}, {1, 2, 4, 5}, 4, None),
        ("a3", {}, {0, 1, 5}, 1, {5}),
        ("310p", {}, {2, 5, 7}, 2, {2, 5}),
        ("duo", DUO_CARD, {1, 2}, 2, None),
        ("duo", DUO_CARD, {0, 1, 3}, 1, {3}),
        ("duo", DUO, {1, 2}, 2, {1, 2}),
        ("duo", DISTRIBUTED, {0, 1, 2, 3, 5}, 3, {0, 1, 5}),
        ("duo", DISTRIBUTED, {1, 2, 5}, 3, None),
        ("310", CARD, {0, 1, 2, 3, 5, 6, 7}, 2, {5, 6}),
        ("310", CARD, {2, 3, 4}, 3, None),
        ("310", {}, {2, 3, 4}, 3, {2, 3, 4}),
    ],
)
def test_chips(machine, job, free, count, expected):
    assert chips(machine, free, count, **job) == expected


@pytest.mark.parametrize(
    ("machine", "count", "best_first"),
    [
        ("910a", 1, [{0}, {0, 4, 5}, {0, 1, 2}, {0, 1}, range(4), range(8)]),
        ("910a", 4, [range(4), range(6), range(8)]),
        ("a2", 2, [range(2), range(5), range(8)]),
        ("box16", 4, [range(4), range(4, 16), range(6), range(8), range(16)]),
        ("a3", 1, [range(3), range(15), range(2), range(16)]),
        ("310p", 2, [range(2), range(3), range(8)]),
        ("duo", 1, [range(7), range(2)]),
    ],
)
def test_the_node_that_wastes_least_is_best(machine, count, best_first):
    costs = [offer(machine, set(free), count).cost for free in best_first]
    assert costs == sorted(set(costs))


@pytest.mark.parametrize("job", [ANY_SIZE, {"nodeSelector": {"accelerator-type": "module"}}])
def test_a_910a_node_gives_the_same_chips_however_the_job_names_it(job):
    for pattern in range(256):
        free = {chip for chip in range(8) if pattern >> chip & 1}
        for count in (1, 2, 4, 8):
            assert offer("910a", free, count, **job) == offer("910a", free, count)


def test_modules_do_not_depend_on_the_order_in_which_a_node_lists_them():
    names = [f"Ascend910-{chip}" for chip in range(16)]
    for seed in range(5):
        node = hardware("a3", random.Random(seed).sample(names, 16))
        found = fit.__wrapped__(node, node.devices, want("Ascend910", 4))
        assert {device.chip for device in found.devices} == {0, 1, 2, 3}


def test_a_slice_comes_from_the_chip_that_is_already_in_use():
    node = hardware(
        "310p", [f"Ascend310P-2c-{100 + 16 * chip + at}-{chip}" for chip in (0, 1) for at in (0, 1)]
    )
    free = frozenset(each for each in node.devices if each.vnpu != 116)
    assert [each.id for each in fit(node, free, want("Ascend310P-2c", 1)).devices] == ["Ascend310P-2c-117-1"]


@pytest.mark.parametrize(
    ("free", "size", "blocks", "expected"),
    [
        pytest.param({1: 7, 2: 6, 3: 20}, 4, 1, [2], id="the least remainder"),
        pytest.param({1: 30, 2: 14}, 4, 2, [2, 2], id="the smallest that holds the job"),
        pytest.param({1: 30, 2: 6}, 4, 3, [2, 1, 1], id="those that the job fills come first"),
        pytest.param({1: 4, 2: 30}, 4, 1, [2], id="the reserve is kept"),
        pytest.param({1: 4, 2: 8}, 4, 3, [2, 1, 2], id="the reserve is used last"),
        pytest.param({1: 3, 2: 5}, 4, 2, [2], id="no block spans two"),
    ],
)
def test_super_pods(free, size, blocks, expected):
    assert choose_super_pods(free, size, blocks) == expected


@pytest.mark.parametrize(
    ("tasks", "block", "size", "problem"),
    [
        ({"w": (4, 16)}, "32", 2, ""),
        ({"w": (4, 16), "scheduler": (1, 0)}, None, 4, ""),
        ({"w": (1, 4)}, "4", 0, ""),
        ({"w": (1, 4)}, "16", 0, "divide the job's 4"),
        ({"w": (3, 16)}, "32", 0, "divide the job's 48"),
        ({"w": (3, 16)}, "24", 0, "multiple of each pod's 16"),
        ({"a": (1, 16), "b": (2, 8)}, "16", 0, "the same number of chips"),
    ],
)
def test_the_size_of_a_block(tasks, block, size, problem):
    job = vcjob("job", tasks, {"sp-block": block} if block else {POLICY: "chip2-node16-sp"})
    brief = brief_of(Kind.VCJOB, msgspec.convert(job, Loose))
    assert (brief.block_size, bool(brief.problem)) == (size, bool(problem))
    assert problem in brief.problem
