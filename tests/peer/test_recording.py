"""What the vendor's real plugin leaves on a node. tests/health/test_takeover.py replays it."""

import json
import os
from pathlib import Path

import pytest

from tests.cluster.npu_node import PLUGIN_DIR, SCHEDULER_CHOOSES
from tests.cluster.pods import PODS, REAL, chip_numbers
from tests.testbed.waiting import wait_for


def test_record_what_the_vendors_plugin_leaves(npus, vendor):
    if not (target := os.environ.get("NPUKUBE_RECORD_TO")):
        pytest.skip("NPUKUBE_RECORD_TO does not name a file for the recording")
    npus.fit("910b")
    process = vendor.start(SCHEDULER_CHOOSES)
    npus.assert_offers_all_but()
    pods = []
    for chips in [0, 3], [2], [7]:
        pod = npus.run_on(*chips)
        assert pod.chips == chip_numbers(pod.annotations_once_served()[REAL]) == chips
        wait_for(lambda pod=pod: pod.status()["phase"] == "Running", "the pod to be reported running")
        pods.append(pod)
    process.stop()
    recording = {
        "checkpoint": json.loads(npus.node.path(PLUGIN_DIR / "kubelet_internal_checkpoint").read_text()),
        "podResources": npus.kubelet.bookings(),
        "pods": [essentials(npus.api.get(f"{PODS}/{pod.name}")) for pod in pods],
        "chipsInContainers": {pod.name: pod.chips for pod in pods},
    }
    Path(target).write_text(json.dumps(recording, indent=1) + "\n")


def essentials(pod) -> dict:
    containers = [
        {key: each[key] for key in ("name", "image", "resources")} for each in pod["spec"]["containers"]
    ]
    return {
        "metadata": {key: pod["metadata"][key] for key in ("name", "uid", "annotations")},
        "spec": {"containers": containers},
        "status": {"phase": pod["status"]["phase"]},
    }
