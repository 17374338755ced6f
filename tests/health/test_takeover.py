"""Taking over from a recording of the vendor's real plugin, made by tests/peer/test_recording.py."""

import json
from contextlib import nullcontext
from pathlib import Path

import pytest

from tests.cluster.pods import PODS
from tests.health.embedded_node import RESOURCE
from tests.health.watched_node import becomes

RECORDING = json.loads(Path(__file__).with_name("left_by_vendor.json").read_text())
HELD = RECORDING["chipsInContainers"]
FREE = sorted(set(range(8)).difference(*HELD.values()))


def replay(node, with_checkpoint=True, with_annotations=True):
    checkpoint = json.dumps(RECORDING["checkpoint"])
    for pod in RECORDING["pods"]:
        name, annotations = pod["metadata"]["name"], pod["metadata"]["annotations"]
        metadata = {"name": f"old-{name}", "annotations": annotations if with_annotations else {}}
        spec = pod["spec"] | {"nodeName": node.name, "terminationGracePeriodSeconds": 0}
        made = node.api.create(PODS, {"metadata": metadata, "spec": spec})
        node.api.patch(f"{PODS}/old-{name}/status", {"status": pod["status"]})
        checkpoint = checkpoint.replace(pod["metadata"]["uid"], made["metadata"]["uid"])
    if with_checkpoint:
        (node.kubelet.plugin_dir / "kubelet_internal_checkpoint").write_text(checkpoint)
    for name, booked in RECORDING["podResources"].items():
        node.kubelet.pods["default", f"old-{name}"] = {"main": (RESOURCE, booked)}


async def fill(node, count) -> list[int]:
    answers = [await node.kubelet.admit(f"new-{len(node.kubelet.pods)}", RESOURCE, 1) for _ in range(count)]
    return sorted(int(answer.envs["ASCEND_VISIBLE_DEVICES"]) for answer in answers)


def test_in_the_recording_the_kubelet_has_booked_ids_of_free_chips():
    booked = {name for names in RECORDING["podResources"].values() for name in names}
    assert booked & {f"Ascend910-{chip}" for chip in FREE}


@pytest.mark.parametrize("lacking", ["checkpoint", "api-server"])
async def test_the_node_fills_with_exactly_the_free_chips(node, route, lacking):
    replay(node, with_checkpoint=lacking != "checkpoint")
    with route.cut() if lacking == "api-server" else nullcontext():
        async with node.running("-volcanoType=false"):
            await becomes(node.unhealthy_at_kubelet, [])
            assert await fill(node, len(FREE)) == FREE


async def test_swaps_that_another_process_made_after_our_start_are_learnt(node):
    async with node.running("-volcanoType=false"):
        replay(node, with_annotations=False)
        assert await fill(node, len(FREE)) == FREE
        name, chips = next(iter(HELD.items()))
        node.end_pod(f"old-{name}")
        await becomes(lambda: node.listed(""), chips)
        answer = await node.kubelet.admit("last", RESOURCE, len(chips))
        assert answer.envs["ASCEND_VISIBLE_DEVICES"] == ",".join(map(str, chips))
