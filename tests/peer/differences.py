"""Where we mean to differ from the vendor's plugin. Any other difference fails a test."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import NamedTuple

import pytest

from npukube.wire.pod import SLICES
from tests.cluster.pods import BOOKED, REAL

ABSENT = "(absent)"


class Deliberate(NamedTuple):
    path: str
    reason: str
    accepts: Callable  # Given our value and our whole record.
    only_when_scheduled: bool = False


DELIBERATE = (
    Deliberate(
        "* > configmap > Description",
        "A notice for people, in our own words.",
        lambda value, ours: value != ABSENT,
    ),
    Deliberate(
        "node > labels > host-arch",
        "The vendor's users set it by hand.",
        lambda value, ours: value in ("huawei-arm", "huawei-x86"),
    ),
    Deliberate(
        "node > labels > accelerator-type",
        "The vendor's users set it by hand, but for A2 cards.",
        lambda value, ours: value.startswith("module"),
    ),
    Deliberate(
        "* > numa > *",
        "With NUMA hints, the Topology Manager would overrule the scheduler's choice.",
        lambda value, ours: value == [],
        only_when_scheduled=True,
    ),
    Deliberate(
        f"allocated > annotations > {BOOKED}",
        "The vendor lets the kubelet book any ids; we have it book the pod's real chips.",
        lambda value, ours: value == ours[f"allocated > annotations > {REAL}"],
        only_when_scheduled=True,
    ),
    Deliberate(
        f"allocated > slice > annotations > {SLICES}",
        "Our scheduler must know which slices are taken, and the vendor's plugin records none.",
        lambda value, ours: value.count("-") == 3,
    ),
    Deliberate(
        "allocated > slice > annotations",
        "On a 310P that is the pod's only annotation.",
        lambda value, ours: f"allocated > slice > annotations > {SLICES}" in ours,
    ),
)


def assert_no_other_difference(theirs, ours, scheduled):
    unexplained = []
    for path in sorted(theirs | ours):
        expected, value = theirs.get(path, ABSENT), ours.get(path, ABSENT)
        if value != expected and not is_deliberate(path, value, ours, scheduled):
            unexplained.append(f"{path}: the vendor has {expected!r}, we have {value!r}")
    if unexplained:
        pytest.fail("\n".join(unexplained))


def is_deliberate(path, value, ours, scheduled) -> bool:
    return any(
        fnmatchcase(path, known.path)
        and (scheduled or not known.only_when_scheduled)
        and known.accepts(value, ours)
        for known in DELIBERATE
    )
