import pytest

from npukube.deviceplugin.holdings import Evidence, Grant
from npukube.deviceplugin.usage import check_unused
from npukube.domain.devices import Part
from npukube.domain.vnpus import InUseError
from tests.deviceplugin.objects import cache, ids, listing, pod

GRANTS = {"Ascend910-2c-100-0": Grant("uid-a", "main", None, at=1)}


def check(listed, *pods, answered=True, knows_pods=True, part=(0, 100)):
    check_unused([Part(*part)], Evidence(listed, 2, GRANTS, cache(*pods), 2), answered, knows_pods)


def test_a_restarted_kubelets_empty_list_frees_nothing():
    with pytest.raises(InUseError, match="vNPU 100 is allocated to pod ns/a"):
        check(listing(), pod("a", phase="Running"))
    with pytest.raises(InUseError, match="last allocated to pod uid-a"):
        check(listing(), knows_pods=False)


def test_a_silent_kubelet_frees_nothing_until_it_answers():
    with pytest.raises(InUseError, match="the kubelet cannot tell"):
        check(listing(), answered=False)
    check(listing())


def test_a_chip_that_is_scheduled_for_a_pod_is_kept_until_that_pod_ends():
    with pytest.raises(InUseError, match="chip 4 has been scheduled for pod ns/b"):
        check(listing(), pod("b", chips=[4, 5]), part=(4, None))
    check(listing(), pod("b", chips=[4, 5], phase="Failed"), part=(4, None))


@pytest.mark.parametrize(("chip", "why"), [(0, "booked the id of chip 0"), (4, "chip 4 is allocated")])
def test_neither_side_of_a_swap_can_be_split(chip, why):
    swapped = {"Ascend910-0": Grant("uid-a", "main", ids(4), at=1, is_ours=False)}
    evidence = Evidence(listing(a=[0]), 2, swapped, cache(pod("a", 1, phase="Running")), 2)
    with pytest.raises(InUseError, match=why):
        check_unused([Part(chip)], evidence, kubelet_answered=True, knows_pods=True)
