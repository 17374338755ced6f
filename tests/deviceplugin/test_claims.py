from npukube.deviceplugin.claims import History, find_suspects
from npukube.kube.objects import Key
from npukube.workloads.demands import total_demand
from tests.deviceplugin.objects import RESOURCE, cache, container, listing, pod


def suspects(listed, pods, count=2, served=None, refused=()):
    return find_suspects(listed, cache(*pods), History(served or {}, set(refused)), RESOURCE, count)


def who(found):
    return [(claim.pod.metadata.name, claim.demand.container.name) for claim in found.claims]


def test_the_listed_pod_without_devices_is_certain_among_equal_pods():
    found = suspects(listing(a=[0, 1], b=[], plain=[]), [pod("a"), pod("b"), pod("c"), pod("plain", 0)])
    assert (who(found), found.doubts) == ([("b", "main")], set())


def test_a_pod_that_the_watch_has_not_delivered_must_be_read_first():
    assert suspects(listing(rejected=[], new=[]), [pod("rejected")]).doubts == {Key("ns", "new")}


def test_rejected_pods_that_are_still_listed_are_passed_over():
    pods = [pod("failed", phase="Failed"), pod("refused"), pod("next")]
    assert who(suspects(listing(failed=[], refused=[], next=[]), pods, refused={"uid-refused"})) == [
        ("next", "main")
    ]


def test_a_rejection_whose_status_lags_leaves_both_in_doubt():
    found = suspects(listing(a=[], b=[]), [pod("a"), pod("b")])
    assert (len(found.claims), found.doubts) == (2, {Key("ns", "a"), Key("ns", "b")})


def test_containers_come_in_the_kubelets_order():
    item = pod("a", init=[container("side", 1, sidecar=True), container("setup", 4)], count=2)
    assert total_demand(item, RESOURCE) == 5
    assert who(suspects(listing(a={"side": [], "main": []}), [item], 1)) == [("a", "side")]
    listed = listing(a={"side": [0], "main": []})
    assert who(suspects(listed, [item], 4)) == [("a", "setup")]
    assert who(suspects(listed, [item], 2, served={"uid-a": {(RESOURCE, "setup")}})) == [("a", "main")]


def test_a_running_pod_with_chips_only_in_an_init_container_is_no_suspect():
    earlier = pod("earlier", 0, init=[container("setup", 2)], phase="Running")
    found = suspects(listing(earlier=[], next=[]), [earlier, pod("next")])
    assert (who(found), found.doubts) == ([("next", "main")], set())


def test_a_cached_predecessor_of_the_same_name_is_read_again():
    assert suspects(listing(a=[]), [pod("a", phase="Running")]).doubts == {Key("ns", "a")}
    assert suspects(listing(a=[]), [pod("a", phase="Failed")]).doubts == {Key("ns", "a")}


def test_an_allocation_that_the_kubelet_lost_is_repeated():
    assert who(suspects(listing(a=[]), [pod("a")], served={"uid-a": {(RESOURCE, "main")}})) == [("a", "main")]
