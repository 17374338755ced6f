from hypothesis import given
from hypothesis import strategies as st

from npukube.deviceplugin.holdings import Evidence, Grant, Holding, find_holdings, find_promised
from npukube.deviceplugin.publish_deviceinfo import report_of
from npukube.deviceplugin.publish_pods import annotation_changes
from npukube.kube.objects import Key
from npukube.wire.pod import BOOKED_DEVICES, CONFIGURATION, REAL_DEVICES
from tests.deviceplugin.objects import RESOURCE, cache, container, ids, listing, names, pod, snapshot

BEFORE, LISTED, AFTER = 1, 2, 3


def grants(chips, uid="uid-a", name="main", stood_for=None, at=BEFORE):
    return dict.fromkeys(ids(*chips), Grant(uid, name, stood_for and ids(*stood_for), at, not stood_for))


def holdings(listed, granted, *pods):
    return find_holdings(Evidence(listed, LISTED, granted, cache(*pods), LISTED))


def held(*evidence):
    return [(holding.booked, holding.real) for holding in holdings(*evidence)]


def changes(listed, granted, item):
    (holding,) = holdings(listed, granted, item)
    return annotation_changes(snapshot(), holding, item, "192.0.2.1")


def test_a_grant_stands_until_the_kubelets_list_could_show_it():
    assert held(listing(a=[]), grants([4, 5], at=AFTER), pod("a")) == [(ids(4, 5), ids(4, 5))]
    assert held(listing(a=[]), grants([4, 5], at=BEFORE), pod("a")) == []


def test_an_init_containers_chips_stay_with_the_pod():
    item = pod("a", 1, init=[container("setup", 2)])
    granted = grants([4], name="setup") | grants([5])
    assert held(listing(a=[5]), granted, item) == [(ids(4, 5), ids(4, 5))]
    assert held(listing(), granted, item) == []


def test_the_ids_of_chips_that_the_vendors_plugin_swapped_stand_for_the_chips_that_it_left():
    item = pod("a", phase="Running", annotations={REAL_DEVICES: names(4, 5)})
    picture = snapshot(holdings=holdings(listing(a=[0, 1]), {}, item))
    assert set(map(picture.device_for, ids(4, 5))) == ids(0, 1)
    assert all(map(picture.is_offered, picture.devices))
    assert {device for device in picture.devices if picture.is_free(device)} == ids(0, 1, 2, 3, 6, 7)


@given(st.permutations(range(8)), st.lists(st.integers(0, 3), min_size=8, max_size=8))
def test_whatever_was_swapped_the_free_ids_stand_for_exactly_the_free_chips(chips, owners):
    """Owner 0 is nobody."""
    tokens = {owner: [token for token in range(8) if owners[token] == owner] for owner in range(4)}
    real = {owner: ids(*(chips[token] for token in tokens[owner])) for owner in tokens}
    held = [
        Holding(Key("ns", str(owner)), str(owner), ids(*tokens[owner]), real[owner], False)
        for owner in (1, 2, 3)
    ]
    picture = snapshot(holdings=tuple(held))
    for owner in tokens:
        assert set(map(picture.device_for, ids(*tokens[owner]))) == real[owner]


def test_a_swap_that_does_not_add_up_is_withheld():
    item = pod("a", phase="Running", annotations={REAL_DEVICES: names(4, 5, 6)})
    picture = snapshot(holdings=holdings(listing(a=[0, 1]), {}, item))
    assert {device for device in picture.devices if not picture.is_offered(device)} == ids(4, 5, 6)
    assert {device for device in picture.devices if picture.is_free(device)} == ids(2, 3, 7)
    assert report_of(picture).device_list[f"{RESOURCE}-Recovering"] == names(0, 1)
    assert changes(listing(a=[0, 1]), {}, item) == {}


def test_the_kubelets_checkpoint_shows_a_swap_without_the_api_server():
    assert held(listing(a=[0, 1]), grants([0, 1], stood_for=[4, 5])) == [(ids(0, 1), ids(4, 5))]


def test_an_annotation_cannot_withhold_chips_from_others():
    everything = {REAL_DEVICES: names(*range(8))}
    assert held(listing(a=[]), {}, pod("a", 0, phase="Running", annotations=everything)) == []
    item = pod("a", phase="Running", annotations=everything)
    assert held(listing(a=[0, 1]), grants([0, 1]), item) == [(ids(0, 1), ids(0, 1))]
    assert changes(listing(a=[0, 1]), grants([0, 1]), item)[REAL_DEVICES] == names(0, 1)


def test_a_new_pod_does_not_inherit_the_chips_of_its_predecessor():
    successor = pod("a", uid="later", chips=[6, 7])
    (holding,) = found = holdings(listing(a=[0, 1]), grants([0, 1]), successor)
    assert (holding.pod_uid, holding.real) == (None, ids(0, 1))
    assert find_promised([successor], found) == ids(6, 7)


def test_a_stale_copy_of_a_pod_does_not_keep_chips_that_the_kubelet_has_freed():
    item = pod("a", phase="Running", annotations={REAL_DEVICES: names(0, 1), BOOKED_DEVICES: names(0, 1)})
    assert held(listing(), {}, item) == []
    assert find_promised([item], ()) == ids(0, 1)


def test_a_configuration_nested_past_any_limit_is_replaced():
    item = pod("a", annotations={CONFIGURATION: '{"x":' + "[" * 50_000})
    assert '"device_id":"1"' in changes(listing(a=[0, 1]), grants([0, 1]), item)[CONFIGURATION]


def test_a_running_pod_keeps_its_chips_while_a_restarted_kubelet_lists_nothing():
    assert held(listing(), grants([0, 1]), pod("a", phase="Running")) == [(ids(0, 1), ids(0, 1))]
    assert held(listing(other=[]), grants([0, 1]), pod("a", phase="Running")) == []


def test_an_ended_pod_holds_nothing():
    assert held(listing(a=[0, 1]), grants([0, 1]), pod("a", phase="Succeeded")) == []


def test_annotations_are_those_that_the_vendors_plugin_writes():
    item = pod("a", chips=[5, 4], annotations={"predicate-time": "1798899601366352844"})
    assert changes(listing(a=[4, 5]), grants([4, 5]), item) == {
        REAL_DEVICES: "Ascend910-4,Ascend910-5",
        BOOKED_DEVICES: "Ascend910-4,Ascend910-5",
        "predicate-time": "18446744073709551615",
        CONFIGURATION: '{"pod_name":"a","server_id":"uid-a","host_ip":"192.0.2.1","super_pod_id":-2,'
        '"devices":['
        '{"device_id":"4","device_ip":"192.0.2.14","super_device_id":"0"},'
        '{"device_id":"5","device_ip":"192.0.2.15","super_device_id":"0"}],'
        '"rack_id":0,"server_index":"-2","server_ip":"192.0.2.1"}',
    }


def test_a_schedulers_annotation_is_corrected_to_what_is_held():
    assert changes(listing(a=[0, 1]), grants([0, 1], uid=None), pod("a", chips=[4, 5]))[RESOURCE] == names(
        0, 1
    )


def test_a_pod_that_the_kubelet_may_yet_reject_is_left_alone():
    assert changes(listing(a=[0, 1]), grants([0, 1], at=AFTER), pod("a")) == {}
    assert changes(listing(a=[0, 1]), grants([0, 1], at=AFTER), pod("a", phase="Running"))


def test_half_a_pods_chips_are_never_published():
    item = pod("a", containers=[container("one", 1), container("two", 1)], chips=[4, 5])
    assert changes(listing(a={"one": [4], "two": []}), grants([4], name="one"), item) == {}


def test_a_swap_stands_while_a_restarted_kubelet_has_listed_only_other_pods():
    ours = {"Ascend910-4": Grant("uid-a", "main", ids(0), BEFORE)}
    for granted in ours, grants([4], stood_for=[0]):
        picture = snapshot(holdings=holdings(listing(other=[]), granted, pod("a", 1, phase="Running")))
        assert picture.device_for("Ascend910-0") == "Ascend910-4"
        assert picture.holders.keys() == ids(0)


def test_an_init_containers_id_goes_on_standing_for_the_chip_that_it_got():
    """As when the pod that caused the swap ends between two containers."""
    granted = {
        "Ascend910-4": Grant("uid-a", "sidecar", ids(0), BEFORE),
        "Ascend910-0": Grant("uid-a", "setup", ids(4), BEFORE),
    }
    item = pod("a", 1, init=[container("sidecar", 1, sidecar=True), container("setup", 1)])
    picture = snapshot(holdings=holdings(listing(a={"sidecar": [4], "main": []}), granted, item))
    assert picture.device_for("Ascend910-0") == "Ascend910-4"
