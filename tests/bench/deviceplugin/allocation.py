"""How long the kubelet waits for a pod's chips, and the pod for its annotations."""

import itertools
import random
import time

from tests.bench.deviceplugin.rig import RESOURCE, comparison, new_rig
from tests.bench.rows import Row
from tests.bench.timing import pause_at_random, time_of
from tests.bench.watch import watching
from tests.cluster.pods import CONFIGURATION, PODS, REAL, device_names

SPACED_PODS, VENDORS_SPACED_PODS = 30, 20
# The first rounds use up the burst that a rate limit allows: the kubelet's, or the vendor's own.
ROUNDS, VENDORS_ROUNDS, DISCARDED_ROUNDS, PODS_IN_A_ROUND = 12, 5, 2, 8
PLAIN_CALLS, PLAIN_SECONDS = 1000, 3


@comparison(
    Row("allocate", "Choosing and allocating a scheduled pod's chips", "ms", "5.8 ms", 2.9, ratio=2),
    Row("annotate", "Allocate to the pod's annotations", "ms", "691 ms", 35, ratio=20),
)
async def spaced(setting):
    admissions, annotations = [], []
    async with new_rig(setting) as rig, rig.serving(), watching(setting.cluster, PODS) as pods:
        for _ in range(VENDORS_SPACED_PODS if rig.is_vendor else SPACED_PODS):
            chips = random.sample(rig.chips, 2)
            name = rig.create_pod(chips)
            await pause_at_random(0.25, 1.25)  # The vendor annotates once a second.
            start = rig.clock()
            admitted = await time_of(_admit(rig, name, chips), rig.clock)
            annotated = await time_of(pods.until(name, _is_annotated), rig.clock)
            admissions.append(admitted - start)
            annotations.append(annotated - admitted)
            rig.end_pod(name)
    return [admissions, annotations]


@comparison(Row("allocate-sustained", "Allocating, sustained: time per pod", "ms", "200 ms", 13, ratio=15))
async def sustained(setting):
    """A sample is a round's mean, since a median of single pods would hide the few that are throttled."""
    samples = []
    async with new_rig(setting) as rig, rig.serving():
        chips = rig.chips[:PODS_IN_A_ROUND]
        count = VENDORS_ROUNDS if rig.is_vendor else ROUNDS
        rounds = [{rig.create_pod([chip]): chip for chip in chips} for _ in range(count)]
        await pause_at_random(0.5, 1)
        for pods in rounds:
            start = rig.clock()
            for name, chip in pods.items():
                await _admit(rig, name, [chip])
            samples.append((rig.clock() - start) / len(pods))
            # Deleting them from the API server too would give the rate limit time to recover.
            for name in pods:
                rig.kubelet.remove(name)
    return [samples[DISCARDED_ROUNDS:]]


@comparison(Row("allocate-plain", "Allocate with no scheduler, back to back", "ms", "0.63 ms", 0.63, ratio=1))
async def plain(setting):
    samples = []
    async with new_rig(setting) as rig, rig.serving("-volcanoType=false"):
        await pause_at_random(0.5, 1)
        end = time.monotonic() + PLAIN_SECONDS
        for chip in itertools.islice(itertools.cycle(rig.chips), PLAIN_CALLS):
            start = rig.clock()
            answer = await rig.kubelet.allocate(RESOURCE, [device_names([chip])])
            samples.append(rig.clock() - start)
            _check(answer, [chip])
            if time.monotonic() > end:
                break
    return [samples]


async def _admit(rig, name, chips):
    _check(await rig.admit(name, len(chips)), chips)


def _check(answer, chips):
    """A quick wrong answer must not count."""
    nodes = {each.host_path for each in answer.devices if each.host_path[-1].isdigit()}
    assert nodes == {f"/dev/davinci{chip}" for chip in chips}, answer


def _is_annotated(pod) -> bool:
    return {REAL, CONFIGURATION} <= pod["metadata"]["annotations"].keys()
