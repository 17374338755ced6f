"""Which pod events make the operator go through a job again."""

import msgspec

from npukube.kube.objects import Pod
from npukube.operator.tables.changes import Changes
from tests.tables.jobs import replicated, running_pod, verdict_on

JOB = replicated("d", 2, 1)


def pod(number, rank=None, **status):
    made = running_pod(JOB, f"d-{number}", number + 1, [0], rank)
    return made | {"status": made["status"] | status}


def upsets(pods, before, after):
    shape, verdict = verdict_on(JOB, pods)
    changes = Changes((woken := []).append)
    changes.note(shape.ref.key, verdict)
    changes.on_pod(*(each and msgspec.convert(each, Pod) for each in (before, after)))
    assert changes.stands(shape.ref.key) == (not woken)
    return bool(woken)


def test_while_one_pod_is_awaited_only_it_and_lost_pods_matter():
    pods = [pod(0, 0), pod(1, 1, podIP="")]
    assert upsets(pods, pods[1], pod(1, 1))
    assert upsets(pods, pods[0], None)
    assert not upsets(pods, pods[0], pod(0, 0, podIP="192.0.2.1"))


def test_a_complete_table_is_not_made_again_for_each_pod_that_has_no_rank():
    ranked, named, other = [pod(0, 0), pod(1, 1)], pod(2), pod(3)
    assert upsets(ranked, ranked[0], pod(0, 0, podIP="192.0.2.1"))
    assert upsets(ranked, ranked[0], pod(0, 1))
    assert not upsets(ranked, ranked[0], pod(0, 0, reason="Other"))
    assert upsets(ranked, None, named)
    assert not upsets([*ranked, named], None, other)
    assert not upsets([*ranked, named, other], other, pod(3, podIP="192.0.2.1"))
    assert not upsets([*ranked, named, other], other, None)
    assert upsets([*ranked, named, other], named, None)
    assert not upsets([*ranked, scaled_away := pod(2, 2)], scaled_away, None)
