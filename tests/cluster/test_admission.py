"""Each pod gets the chips that the scheduler chose for it, in whatever order the kubelet admits them."""

import json
import random
from contextlib import nullcontext

import pytest

from tests.cluster.npu_node import CRITICAL_FAULT, SCHEDULER_CHOOSES
from tests.cluster.pods import (
    BOOKED,
    CONFIGURATION,
    PREDICATE_TIME,
    REAL,
    SERVED,
    Container,
    chip_numbers,
    device_names,
)
from tests.testbed.waiting import assert_becomes, wait_for


def assert_everything_agrees(npus, pod, chips):
    report = pod.report()
    annotations = pod.annotations_once_served()
    accounts = {
        "device nodes": report.chips,
        "variable": chip_numbers(report.env["ASCEND_VISIBLE_DEVICES"]),
        "configuration": [
            int(each["device_id"]) for each in json.loads(annotations[CONFIGURATION])["devices"]
        ],
        **{key: chip_numbers(annotations[key]) for key in (npus.resource, REAL, BOOKED)},
    }
    assert accounts == dict.fromkeys(accounts, sorted(chips)), pod.name
    assert annotations[PREDICATE_TIME] == SERVED


def test_200_equal_pods_in_shuffled_bursts_each_get_their_own_chip(npus):
    npus.serve("910b-box16", SCHEDULER_CHOOSES)
    chance = random.Random(0)
    holders = {}
    remaining = 200
    while remaining:
        # Some pods stay, so that a burst also meets chips that are in use.
        for chip in chance.sample(sorted(holders), max(0, len(holders) - chance.randint(0, 4))):
            holders.pop(chip).delete()
        free = [chip for chip in npus.chips if chip not in holders]
        burst = {chip: npus.pod(1) for chip in chance.sample(free, min(len(free), remaining))}
        # Creation, binding and predicate-time each have an order of their own.
        with npus.node.kubelet.frozen() if chance.random() < 0.5 else nullcontext():
            for chip in chance.sample(sorted(burst), len(burst)):
                burst[chip].bind([chip], predicate_time=chance.randrange(1, 2**62))
        for chip, pod in burst.items():
            assert_everything_agrees(npus, pod, [chip])
        holders |= burst
        remaining -= len(burst)
        assert npus.kubelet.bookings() == {pod.name: [device_names([chip])] for chip, pod in holders.items()}


@pytest.mark.parametrize("flags", [[SCHEDULER_CHOOSES], []], ids=["scheduler-chooses", "kubelet-chooses"])
def test_waiting_pods_admitted_against_predicate_time_do_not_swap_chips(npus, flags):
    npus.serve("910b", *flags)
    choices = [(6, 1), (4, 7), (3, 0), (2, 5)]
    pods = [npus.pod(2) for _ in choices]
    with npus.node.kubelet.frozen():
        for position, (pod, chips) in enumerate(zip(pods, choices, strict=True)):
            pod.bind(chips, predicate_time=100 - position)
    for pod, chips in zip(pods, choices, strict=True):
        assert_everything_agrees(npus, pod, chips)
    npus.assert_publishes("", [])


def test_a_pod_that_the_watch_has_not_delivered_gets_its_chips(npus):
    npus.serve("910b", SCHEDULER_CHOOSES)
    with npus.link.stalled():
        pod = npus.run_on(3, 6)
        wait_for(lambda: pod.name in npus.kubelet.bookings(), "admission to begin")
    assert_everything_agrees(npus, pod, [3, 6])


def test_a_pod_recreated_under_its_name_gets_its_new_chips(npus):
    npus.serve("910b", SCHEDULER_CHOOSES)
    for chips in (1, 6), (2, 5), (5, 7):
        pod = npus.pod(2, name="worker-0").bind(chips)
        assert_everything_agrees(npus, pod, chips)
        pod.delete()


def test_a_bad_annotation_fails_only_its_pod_and_names_the_cause(npus):
    npus.serve("910b", SCHEDULER_CHOOSES)
    holder = npus.run_on(0)
    npus.fake.raise_fault(1, CRITICAL_FAULT)
    npus.assert_offers_all_but(1)
    causes = {
        "Ascend910-2,banana": "banana",
        "Ascend910-2,Ascend310P-3": "Ascend310P-3",
        "Ascend910-2,Ascend910-2": "named 2 times",
        "Ascend910-2": "asks for 2",
        "Ascend910-2,Ascend910-9": "Ascend910-9",
        "Ascend910-2,Ascend910-1": "unhealthy",
        "Ascend910-2,Ascend910-0": holder.name,
    }
    bad = {annotation: npus.pod(2) for annotation in causes}
    good = npus.pod(2)
    with npus.node.kubelet.frozen():
        for annotation, pod in bad.items():
            pod.bind(annotation)
        good.bind([2, 7])
    for annotation, cause in causes.items():
        rejection = bad[annotation].rejection()
        assert rejection.startswith("UnexpectedAdmissionError")
        assert cause in rejection
    assert_everything_agrees(npus, good, [2, 7])
    assert_everything_agrees(npus, holder, [0])


def test_ended_pods_that_the_kubelet_still_lists_are_not_mistaken_for_the_new_one(npus):
    # Before Kubernetes 1.34 this was the only behaviour.
    gates = {"KubeletPodResourcesListUseActivePods": False} if npus.cluster.is_at_least(34) else {}
    with npus.node.kubelet_configured(featureGates=gates):
        npus.serve("910b", SCHEDULER_CHOOSES)
        finished = npus.pod(Container(2, exits=True)).bind([0, 1])
        assert_becomes(lambda: finished.status()["phase"], "Succeeded")
        refused_by_us = npus.pod(2).bind("nonsense")
        refused_by_kubelet = npus.pod(2, nodeSelector={"no": "such-node"}).bind([2, 3])
        assert "nonsense" in refused_by_us.rejection()
        assert "NodeAffinity" in refused_by_kubelet.rejection()

        # In one batch, no refusal reaches the API server before the next pod is admitted.
        choices = ["nonsense", (4, 7), (3, 6), (1, 2), (0, 5)]
        batch = [
            npus.pod(2),
            npus.pod(2),
            npus.pod(2, nodeSelector={"no": "such-node"}),
            npus.pod(2),
            npus.pod(2),
        ]
        with npus.node.kubelet.frozen():
            for pod, chips in zip(batch, choices, strict=True):
                pod.bind(chips)
        for position in 1, 3, 4:
            assert_everything_agrees(npus, batch[position], choices[position])
        listed = npus.kubelet.bookings()
        assert [listed[pod.name] for pod in (finished, refused_by_us, refused_by_kubelet)] == [[], [], []]
