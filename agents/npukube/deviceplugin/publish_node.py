"""Keeps the Node's labels and annotations equal to the snapshot."""

from collections.abc import Iterator, Mapping

from npukube.daemon.events import Notice, node_subject
from npukube.deviceplugin.snapshot import Picture
from npukube.kube.api import Api
from npukube.kube.informer import Informer
from npukube.kube.objects import Node
from npukube.kube.paths import object_path
from npukube.wire import node as wire

# None removes a key.
Entries = Mapping[str, str | None]


async def reconcile_node(api: Api, watched: Informer[Node], picture: Picture) -> bool:
    node, snapshot = watched.object, picture.value
    if node is None:
        return False
    wanted = wire.labels_for(snapshot.specs, snapshot.driver_version)
    wanted |= {key: each.value for key, each in _derived(node, picture).items() if each.value}
    kept = node.metadata.labels.keys() & wire.HAND_SET_LABELS
    labels: Entries = {key: value for key, value in wanted.items() if key not in kept}
    specs = {device: snapshot.chip_of(device).spec for device in snapshot.devices}
    annotations: Entries = wire.annotations_for(snapshot.spec, specs)
    if not node.metadata.labels.get(wire.LAYOUT_LABEL):
        labels, annotations = (
            {**labels, wire.LAYOUT_STATE_LABEL: None},
            {**annotations, wire.LAYOUT_STATUS: None},
        )
    return await patch_node(api, watched, labels, annotations)


def label_notices(node: Node | None, picture: Picture) -> Iterator[Notice]:
    """One for all the labels that contradict the hardware."""
    if node is None:
        return
    labels = node.metadata.labels
    wrong = [
        f"{key}={labels[key]}, but the hardware is {' or '.join(each.possible)}"
        for key, each in _derived(node, picture).items()
        if key in labels and each.possible and labels[key] not in each.possible
    ]
    if wrong:
        message = f"the node has the label {'; and '.join(wrong)}. Correct or remove it"
        yield Notice(node_subject(node.metadata.name), "LabelContradictsHardware", message)


def _derived(node: Node, picture: Picture) -> dict[str, wire.Derived]:
    return wire.selector_labels(picture.value.spec, len(picture.value.chips), node.metadata.labels)


async def patch_node(api: Api, watched: Informer[Node], labels: Entries, annotations: Entries) -> bool:
    """Whether anything had to change."""
    if (node := watched.object) is None:
        return False
    changes = {
        "labels": _differing(labels, node.metadata.labels),
        "annotations": _differing(annotations, node.metadata.annotations),
    }
    if not any(changes.values()):
        return False
    # Through the status, as the vendor's plugin does: it cannot change the spec.
    watched.absorb(
        await api.request("PATCH", object_path("nodes", node.key) + "/status", {"metadata": changes})
    )
    return True


def _differing(wanted: Entries, present: Mapping[str, str]) -> Entries:
    return {key: value for key, value in wanted.items() if present.get(key) != value}
