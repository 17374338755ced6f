"""A node passes from the vendor's real plugin to ours and back, with pods running."""

import signal

import pytest

from tests.cluster.npu_node import SCHEDULER_CHOOSES
from tests.cluster.pods import REAL, chip_numbers
from tests.testbed.waiting import assert_becomes, wait_for


def is_served_by_us(pod) -> bool:
    """Without its own runtime, the vendor's plugin gives a container no variables."""
    return "ASCEND_VISIBLE_DEVICES" in pod.report().env


def run_on(npus, *chips):
    pod = npus.run_on(*chips)
    assert pod.chips == chip_numbers(pod.annotations_once_served()[REAL]) == list(chips)
    return pod


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_we_wait_for_the_vendor_take_over_and_hand_back(npus, vendor, ending):
    npus.fit("910b")
    first_vendor = vendor.start(SCHEDULER_CHOOSES)
    npus.assert_offers_all_but()
    npus.assert_publishes("", npus.chips)
    registrations = npus.kubelet.registrations()

    ours = npus.start_plugin(SCHEDULER_CHOOSES)
    ours.wait_for_log("Ascend910.sock")
    before = run_on(npus, 5, 6)
    also_before = run_on(npus, 7)
    assert not is_served_by_us(before)
    assert_becomes(ours.links_down, {"kubelet"})
    assert npus.kubelet.registrations() == registrations

    first_vendor.stop(ending)
    assert_becomes(ours.links_down, set())
    wait_for(npus.kubelet.healthy_chips, "our plugin to offer chips")
    # The kubelet booked ids of its own choice for the vendor's pods, and the chips of those ids can be had.
    assert "Ascend910-5" in npus.run_on(5).rejection()
    fillers = [run_on(npus, chip) for chip in (0, 1, 2, 3, 4)]
    assert all(map(is_served_by_us, fillers))
    npus.assert_publishes("", [])
    free = [0, 2, 4]
    for chip in free:
        fillers[chip].delete()
    npus.assert_publishes("", free)

    assert ours.process.stop() == 0
    assert_becomes(npus.kubelet.healthy_chips, [])
    vendor.start(SCHEDULER_CHOOSES)
    npus.assert_offers_all_but()
    after = run_on(npus, *free[:2])
    assert not is_served_by_us(after)
    npus.assert_publishes("", free[2:])
    for pod in before, also_before, fillers[1], fillers[3]:
        (container,) = pod.status()["containerStatuses"]
        assert (container["restartCount"], *container["state"]) == (0, "running")
        assert chip_numbers(pod.annotations()[REAL]) == pod.chips


def test_the_vendor_can_take_the_node_back_while_ours_still_runs(npus, vendor):
    ours = npus.serve("910b", SCHEDULER_CHOOSES)
    before = run_on(npus, 0, 1)
    registrations = npus.kubelet.registrations()

    vendor.start(SCHEDULER_CHOOSES)
    assert_becomes(ours.links_down, {"kubelet"})
    # Our hanging up makes the kubelet drop the vendor's plugin too, which then registers once more.
    wait_for(lambda: npus.kubelet.registrations() >= registrations + 2, "the vendor to register again")
    npus.assert_offers_all_but()
    after = run_on(npus, 4, 5)
    assert (is_served_by_us(before), is_served_by_us(after)) == (True, False)
    npus.assert_publishes("", [2, 3, 6, 7])
    assert ours.links_down() == {"kubelet"}
