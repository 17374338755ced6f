"""How what we would publish differs from what is there, and which of that is known to be harmless."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from npukube.deviceplugin.holdings import Holding
from npukube.deviceplugin.publish_pods import annotation_changes
from npukube.domain.devices import RESOURCE_PREFIX, is_npu_resource, is_slice
from npukube.shadow.understudy import Scene
from npukube.wire import deviceinfo
from npukube.wire.devicelist import join_ids, split_ids
from npukube.wire.node import ACCELERATOR_TYPE_LABEL, ARCH_LABEL
from npukube.wire.pod import PREDICATE_TIME, REAL_DEVICES
from npukube.workloads.demands import annotated_ids

# These differ between any two writes.
_OF_THE_MOMENT = ("UpdateTime", "CheckCode")
_HARMLESS_FIELDS = {
    "fault_time": "each plugin notes when it first saw the fault",
    "upgrade_time": "each plugin notes when it escalated the fault",
}
_DEEPEST = 12


class Difference(NamedTuple):
    place: str
    present: str | None  # None: there is no such thing.
    ours: str | None
    note: str = ""
    is_harmless: bool = False


def differences(scene: Scene) -> list[Difference]:
    """The real ones first."""
    complaints = (Difference("warning", None, None, text) for text in scene.complaints)
    found = [*complaints, *_of_counts(scene), *_of_config_map(scene), *_of_node(scene), *_of_pods(scene)]
    return sorted(found, key=lambda each: each.is_harmless)


def _of_counts(scene: Scene) -> Iterator[Difference]:
    """Counts, because the ids that the vendor's plugin calls unhealthy at the kubelet may be tokens."""
    snapshot = scene.snapshot
    resources = {name: RESOURCE_PREFIX + device.type for name, device in snapshot.devices.items()}
    ours = {
        "capacity": Counter(resources.values()),
        "allocatable": Counter(resource for name, resource in resources.items() if snapshot.is_offered(name)),
    }
    offered = {
        *resources.values(),
        *(name for name, count in scene.counts.allocatable.items() if count != "0"),
    }
    for kind, counts in ours.items():
        present = getattr(scene.counts, kind)
        for resource in sorted({*filter(is_npu_resource, present), *counts}):
            before, after = present.get(resource), str(counts[resource])
            if (before or "0") != after:
                is_left_over = resource not in offered
                why = "no plugin offers it, and the kubelet has yet to forget it" if is_left_over else ""
                yield Difference(f"node > {kind} > {resource}", before, after, why, is_left_over)


def _of_config_map(scene: Scene) -> Iterator[Difference]:
    if scene.info is None:
        yield Difference("configmap", None, scene.wanted_info.metadata.name, "no plugin has written it")
        return
    present, ours = (
        dict(_flatten("configmap", {"labels": each.metadata.labels, **each.data}))
        for each in (scene.info, scene.wanted_info)
    )
    for place in sorted(present.keys() | ours.keys()):
        field, before, after = place.rpartition(" > ")[2], present.get(place), ours.get(place)
        if before == after or field in _OF_THE_MOMENT:
            continue
        why = ""
        if None in (before, after):
            if not (before or after):
                why = "absent and empty mean the same"
            elif field == "Description":
                why = "a notice for people"
            elif deviceinfo.SWITCH_KEY in place and before is None:
                why = "an empty report on the switch chips"
        elif field in _HARMLESS_FIELDS:
            why = _HARMLESS_FIELDS[field]
        elif sorted(split_ids(before or "")) == sorted(split_ids(after or "")):
            why = "the same in another order"
        yield Difference(place, before, after, why, is_harmless=bool(why))


def _of_node(scene: Scene) -> Iterator[Difference]:
    for kind, changes in scene.node_changes.items():
        for key, value in changes.items():
            before, place = getattr(scene.node.metadata, kind).get(key), f"node > {kind} > {key}"
            if before is None and key in (ACCELERATOR_TYPE_LABEL, ARCH_LABEL):
                yield Difference(place, None, value, "the vendor leaves this label to you", is_harmless=True)
            else:
                yield from _of_texts(place, before, value)


def _of_pods(scene: Scene) -> Iterator[Difference]:
    holders: dict[str, Holding] = {}
    for holding in scene.snapshot.holdings or ():
        place = f"pod {holding.key}"
        for device in sorted(holding.real):
            if (other := holders.setdefault(device, holding)) is not holding:
                yield Difference(place, device, None, f"pod {other.key} holds it too")
        booked, real = join_ids(holding.booked), join_ids(holding.real)
        if len(holding.booked) != len(holding.real):
            note = (
                "it holds more or fewer chips than are booked; both sets would stay out of use until it ends"
            )
            yield Difference(f"{place} > booked ids", booked, real, note)
        elif booked != real:
            note = "the kubelet's ids are tokens for these chips, which a takeover allows for"
            yield Difference(f"{place} > booked ids", booked, real, note, is_harmless=True)
        pod = scene.pods.get(holding.key)
        if not pod or pod.kubelet_uid != holding.pod_uid:
            continue
        changes = annotation_changes(scene.snapshot, holding, pod, scene.node.internal_ip)
        named, chips = (
            set(annotated_ids(pod, REAL_DEVICES)),
            {name for name in holding.real if not is_slice(name)},
        )
        if named and named != chips and REAL_DEVICES not in changes:
            note = "its containers were given chips that the annotation does not name"
            yield Difference(f"{place} > {REAL_DEVICES}", join_ids(named), join_ids(chips), note)
        for key, value in changes.items():
            before = pod.metadata.annotations.get(key)
            if before is None or key == PREDICATE_TIME:
                note = "we record what a running pod holds, also where the vendor does not"
                yield Difference(f"{place} > {key}", before, value, note, is_harmless=True)
            else:
                yield from _of_texts(f"{place} > {key}", before, value)


def _of_texts(place: str, before: str | None, after: str | None) -> Iterator[Difference]:
    if before is None or after is None:
        yield Difference(place, before, after)
        return
    present, ours = dict(_flatten(place, before)), dict(_flatten(place, after))
    for inner in sorted(present.keys() | ours.keys()):
        if present.get(inner) != ours.get(inner):
            yield Difference(inner, present.get(inner), ours.get(inner))


def _flatten(place: str, value: Any, depth: int = 0) -> Iterator[tuple[str, str]]:
    """JSON inside a string is opened too, so that a difference is named by its field."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, list):
        names = [_name_of(at, item) for at, item in enumerate(value)]
        value = dict(zip(names, value, strict=True) if len(set(names)) == len(value) else enumerate(value))
    if not isinstance(value, Mapping):
        yield place, value if isinstance(value, str) else "" if value is None else json.dumps(value)
    elif depth == _DEEPEST:
        yield place, "(nested too deeply)"
    else:
        for key, item in value.items():
            yield from _flatten(f"{place} > {key}", item, depth + 1)


def _name_of(position: int, item: object) -> str:
    """The vendor lists faults in no fixed order."""
    if isinstance(item, dict) and "npu_name" in item:
        return f"{item['npu_name']} {item.get('fault_type')}"
    return str(position)
