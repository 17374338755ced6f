"""Taking a node over from the vendor's plugin, and giving it back."""

import signal
import sys
from pathlib import Path

import pytest

from tests.cluster.npu_node import CRITICAL_FAULT, PLUGIN_DIR, SCHEDULER_CHOOSES
from tests.cluster.pods import BOOKED, PREDICATE_TIME, REAL, device_names
from tests.testbed.waiting import assert_becomes, wait_for

VENDORS_SOCKET = PLUGIN_DIR / "Ascend910.sock"


def start_vendor(npus):
    vendor = npus.spawn(sys.executable, Path(__file__).with_name("vendor_stand_in.py"))
    wait_for(lambda: "registered" in vendor.log(), "the stand-in to register")
    npus.assert_offers_all_but()
    return vendor


def is_served_by_vendor(pod) -> bool:
    return "SERVED_BY" in pod.report().env


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_we_stay_out_while_the_vendors_plugin_serves_and_take_over_when_it_exits(npus, ending):
    npus.fit()
    vendor = start_vendor(npus)
    registrations = npus.kubelet.registrations()
    plugin = npus.start_plugin(SCHEDULER_CHOOSES)
    plugin.wait_for_log(VENDORS_SOCKET.name)
    theirs = npus.run_on(0)
    assert is_served_by_vendor(theirs)
    assert npus.kubelet.registrations() == registrations
    assert "kubelet" in plugin.links_down()
    # Two writers would overwrite each other.
    assert npus.device_info() is None
    assert REAL not in theirs.annotations()

    vendor.stop(ending)
    npus.wait_until_serving(plugin)
    ours = npus.run_on(3, 6)
    assert (ours.chips, is_served_by_vendor(ours)) == ([3, 6], False)


def test_after_a_takeover_no_chip_is_shared_and_none_is_lost(npus):
    npus.fit()
    vendor = start_vendor(npus)
    first, second = npus.pod(1), npus.pod(1)
    # Both carry their annotations when the first is admitted, as when a gang is bound.
    second.annotate({npus.resource: "Ascend910-3", PREDICATE_TIME: "1"})
    assert first.bind([2]).chips == [3]
    assert second.bind().chips == [2]
    booked = npus.kubelet.bookings()
    assert sorted(booked.values()) == [["Ascend910-0"], ["Ascend910-1"]]
    for pod in first, second:
        # As the vendor's next update pass would.
        pod.annotate({REAL: device_names(pod.chips), BOOKED: booked[pod.name][0]})
    vendor.stop()
    assert_becomes(npus.kubelet.healthy_chips, [])

    plugin = npus.start_plugin(SCHEDULER_CHOOSES)
    npus.wait_until_serving(plugin)
    npus.assert_publishes("", [0, 1, 4, 5, 6, 7])
    assert "Ascend910-2" in npus.run_on(2).rejection()
    scheduled, unscheduled = npus.run_on(1), npus.pod(5).bind()
    assert (scheduled.chips, unscheduled.chips) == ([1], [0, 4, 5, 6, 7])
    # From these two the vendor's plugin would learn what the id stands for.
    served = scheduled.annotations_once_served()
    assert (served[REAL], served[BOOKED]) == ("Ascend910-1", "Ascend910-3")
    npus.assert_publishes("", [])

    # The swap outlives both the pods that caused it and the plugin that made it.
    plugin.process.stop(signal.SIGKILL)
    for pod in first, second:
        assert pod.annotations()[REAL] == device_names(pod.chips)
        pod.delete()
    npus.wait_until_serving(npus.start_plugin(SCHEDULER_CHOOSES))
    npus.assert_publishes("", [2, 3])
    last = npus.run_on(2, 3)
    assert last.chips == [2, 3]
    npus.fake.raise_fault(1, CRITICAL_FAULT)
    npus.assert_offers_all_but(3)
    npus.assert_publishes("-Unhealthy", [1])
    npus.fake.clear_fault(1, CRITICAL_FAULT)

    for pod in scheduled, unscheduled, last:
        pod.delete()
    npus.assert_offers_all_but()
    npus.assert_publishes("", npus.chips)
    assert npus.run_on(0, 1, 2, 3).chips == [0, 1, 2, 3]


def test_we_stand_down_when_the_vendors_plugin_comes_back(npus):
    plugin = npus.serve("910b", SCHEDULER_CHOOSES)
    # The worse order: it has registered before we notice it.
    with plugin.process.frozen():
        vendor = start_vendor(npus)
    # Our hanging up makes the kubelet drop the vendor's plugin too, which then registers again.
    assert_becomes(lambda: vendor.log().count("registered"), 2)
    npus.assert_offers_all_but()
    assert is_served_by_vendor(npus.run_on(0))
    assert plugin.links_down() == {"kubelet"}
    assert plugin.process.stop() == 0
    assert is_served_by_vendor(npus.run_on(1))
    assert npus.node.path(VENDORS_SOCKET).is_socket()
