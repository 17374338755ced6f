"""What `npukube cordon` says when it cannot do its work."""

import json

import pytest

from npukube.wire import cordon, isolation
from tests.cluster.commands import run_command

NODE = "/api/v1/nodes/unattended"


@pytest.fixture
def api(control_plane):
    infos = json.dumps({"Ascend910-0": {"IP": ""}, "Ascend910-2": {"IP": ""}})
    metadata = {"name": "unattended", "annotations": {"baseDeviceInfos": infos}}
    control_plane.api.create("/api/v1/nodes", {"metadata": metadata})
    yield control_plane.api
    control_plane.api.delete(NODE)


def cordons(api):
    return cordon.cordons_of(api.get(NODE)["metadata"]["annotations"])


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("unattendde 0 --reason=x", 1, 'node "unattendde" not found'),
        (".. 0 --reason=x", 1, 'node ".." not found'),
        ("\udcff 0 --reason=x", 1, r'node "\udcff" not found'),
        ("node/unattended 1 --reason=x", 1, "has no chip '1'"),
        ("unattended 1 --reason=x", 1, "has no chip '1'; it has 0, 2"),
        ("unattended Ascend310P-0 --reason=x", 1, "has no chip 'Ascend310P-0'"),
        ("unattended Ascend910-2c-100-0 --reason=x", 1, "is a vNPU; name its chip, 0"),
        ("unattended 0", 2, "say why with --reason"),
        ("unattended 0 --reason=\x1b[2J", 2, "must be one line"),
        ("unattended --reason=x", 2, "either CHIP or --maintenance"),
        ("unattended 0 --maintenance", 2, "either CHIP or --maintenance"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(control_plane, api, arguments, status, cause):
    outcome = run_command(control_plane.kubeconfig, "cordon", *arguments.split())
    assert (outcome.status, outcome.out) == (status, "")
    assert cause in outcome.err.splitlines()[-1]
    assert api.get(NODE)["metadata"]["annotations"].keys() == {"baseDeviceInfos"}


def test_without_our_plugin_the_cordon_stays_and_is_not_called_confirmed(control_plane, api):
    outcome = run_command(
        control_plane.kubeconfig, "cordon", "unattended", 2, "--reason=slow", "--timeout=0.1"
    )
    assert outcome.status == 1
    assert "device plugin does not answer" in outcome.err
    assert cordons(api)[2].reason == "slow"


def test_a_cordon_by_hand_of_a_chip_that_has_gone_can_be_lifted(control_plane, api):
    api.patch(NODE, {"metadata": {"annotations": {"npukube.io/cordon-07": "by hand"}}})
    run_command(control_plane.kubeconfig, "uncordon", "unattended", 7, "--timeout=0").succeeded()
    assert cordons(api) == {}


def test_a_release_keeps_the_rest_of_the_list():
    assert isolation.without("Ascend910-1; Ascend910-10, typo", 1) == "Ascend910-10,typo"
