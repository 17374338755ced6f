import json

import pytest

from npukube.admin.terminal import Style
from npukube.deviceplugin.holdings import Holding
from npukube.deviceplugin.snapshot import Snapshot
from npukube.kube.objects import ConfigMap, Key, Metadata, Node, WholeMetadata
from npukube.shadow.differences import differences
from npukube.shadow.output import as_lines
from npukube.shadow.understudy import Counts, Scene
from npukube.wire.pod import REAL_DEVICES
from tests.deviceplugin.objects import RESOURCE, cache, ids, names, pod
from tests.testbed.simulated_node import _chips

CHIPS = _chips(0, "910b", {}, None)


def info(free=(0, 1), faults=(), time=1):
    lists = {RESOURCE: names(*free), f"{RESOURCE}-Fault": json.dumps(faults)}
    report = {"DeviceInfo": {"DeviceList": lists, "UpdateTime": time}, "CheckCode": str(time)}
    return ConfigMap(WholeMetadata("info"), {"DeviceInfoCfg": json.dumps(report)})


def fault(chip, level="SeparateNPU", since=1):
    times = {"80E18402": {"fault_time": since}}
    return {"npu_name": names(chip), "fault_type": "CardUnhealthy", "fault_level": level, "map": times}


def scene(*holdings, **changes):
    counts = Counts({RESOURCE: "8", "cpu": "4"}, {RESOURCE: "8"})
    node = Node(Metadata("node1", labels={"accelerator": "theirs"}))
    return Scene(Snapshot(CHIPS, holdings=holdings), node, counts, {}, info(), info(time=2), {}, [])._replace(
        **changes
    )


def verdicts(staged):
    return [(each.place.rpartition(" > ")[2], each.is_harmless) for each in differences(staged)]


def holding(name, booked, real):
    return Holding(Key("ns", name), f"uid-{name}", ids(*booked), ids(*real), granted_here=False)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({"counts": Counts({RESOURCE: "8"}, {RESOURCE: "7"})}, [(RESOURCE, False)]),
        ({"info": None}, [("configmap", False)]),
        ({"info": info(free=(1, 0))}, [(RESOURCE, True)]),
        ({"info": info(free=(0,))}, [(RESOURCE, False)]),
        ({"info": info(faults=[fault(2), fault(1)]), "wanted_info": info(faults=[fault(1), fault(2)])}, []),
        (
            {"info": info(faults=[fault(1)]), "wanted_info": info(faults=[fault(1, "RestartNPU", 9)])},
            [("fault_level", False), ("fault_time", True)],
        ),
        ({"node_changes": {"labels": {"host-arch": "huawei-arm"}}}, [("host-arch", True)]),
        ({"node_changes": {"labels": {"accelerator": "ours"}}}, [("accelerator", False)]),
        ({"complaints": ["faultCode.json is refused"]}, [("warning", False)]),
    ],
)
def test_what_is_real_and_what_is_harmless(changes, expected):
    assert verdicts(scene(**changes)) == expected


def test_tokens_are_harmless_but_a_shared_chip_is_not():
    assert verdicts(scene(holding("a", [0, 1], [4, 5]))) == [("booked ids", True)]
    shared = differences(scene(holding("a", [4], [4]), holding("b", [5], [4])))
    assert ("pod ns/b", "pod ns/a holds it too") in [
        (each.place, each.note) for each in shared if not each.is_harmless
    ]


def test_a_pod_whose_annotation_names_other_chips_than_it_was_given():
    running = pod("a", 1, phase="Running", annotations={REAL_DEVICES: names(5)})
    assert (REAL_DEVICES, False) in verdicts(scene(holding("a", [4], [4, 5]), pods=cache(running)))


def test_others_text_cannot_steer_the_terminal():
    staged = scene(info=ConfigMap(WholeMetadata("info"), {"\x1b[2J": "\x1b]0;\n", "deep": "[" * 99999}))
    lines = list(as_lines("node1", staged.snapshot, differences(staged), Style(False)))
    assert all(line.isprintable() for line in lines)
    assert "DIFFERS   configmap > \\x1b[2J" in lines
