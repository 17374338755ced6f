"""Pods and snapshots for tests of the plugin's decisions."""

import msgspec

from npukube.deviceplugin.claims import Claim
from npukube.deviceplugin.snapshot import Chip, Snapshot
from npukube.domain.chips import ChipIds, ChipSpec
from npukube.domain.families import ASCEND_910A
from npukube.domain.ids import Address
from npukube.kube.objects import Pod
from npukube.workloads.demands import demands

RESOURCE = "huawei.com/Ascend910"


def ids(*chips):
    return frozenset(f"Ascend910-{chip}" for chip in chips)


def names(*chips):
    return ",".join(f"Ascend910-{chip}" for chip in chips)


def container(name, count, sidecar=False, variable_from=None):
    source = {"fieldRef": {"fieldPath": f"metadata.annotations['{variable_from}']"}}
    return {
        "name": name,
        "resources": {"limits": {RESOURCE: str(count)}},
        "restartPolicy": "Always" if sidecar else "",
        "env": [{"name": "ASCEND_VISIBLE_DEVICES", "valueFrom": source}] if variable_from else [],
    }


def pod(name, count=2, *, chips=None, phase="Pending", uid=None, init=(), containers=None, annotations=None):
    annotations = {**({RESOURCE: names(*chips)} if chips else {}), **(annotations or {})}
    body = {
        "metadata": {
            "namespace": "ns",
            "name": name,
            "uid": uid or f"uid-{name}",
            "annotations": annotations,
        },
        "spec": {"initContainers": init, "containers": containers or [container("main", count)]},
        "status": {"phase": phase},
    }
    return msgspec.convert(body, Pod)


def cache(*pods):
    return {item.key: item for item in pods}


def listing(**pods):
    """Each value is the chips of container `main`, or a dict of containers."""
    return {
        ("ns", name): {
            key: ids(*chips) for key, chips in (held if isinstance(held, dict) else {"main": held}).items()
        }
        for name, held in pods.items()
    }


def claim(item, index=0):
    return Claim(item, RESOURCE, demands(item, RESOURCE)[index])


def snapshot(findings=None, **fields):
    """Eight first-generation chips, in two rings."""
    chips = {
        chip: Chip(
            ChipIds(Address(chip, 0), chip, chip),
            ChipSpec(ASCEND_910A, "910ProB", 0x21, ip=f"192.0.2.{10 + chip}"),
            findings=(findings or {}).get(chip, ()),
        )
        for chip in range(8)
    }
    return Snapshot(chips, **fields)
