"""A short run of the packing benchmark."""

import pytest

from tests.bench.packing import MACHINES, ours, plain, shares, vendor


@pytest.mark.parametrize("name", MACHINES)
def test_we_pack_no_worse_than_the_vendors_rules(name):
    # The rules differ only on 910A, and by less than one short run varies.
    seeds, jobs = (range(8), 3000) if name == "910A" else (range(1), 500)
    mine, theirs = (shares(rule, MACHINES[name], seeds, [0.8], jobs) for rule in (ours, vendor))
    assert mine.stranded <= theirs.stranded
    assert mine.crossing == theirs.crossing == 0


def test_both_shares_show_the_faults_of_plain_kube_scheduler():
    mine, theirs = (shares(rule, MACHINES["910A"], range(1), [0.8], 500) for rule in (ours, plain))
    assert theirs.stranded > mine.stranded
    assert theirs.crossing > 10
