"""Faults one after the other, each while jobs arrive or leave."""

import http.client
import random
import re
import time
from collections import Counter
from typing import NamedTuple

from tests.campaign import truth
from tests.campaign.faults import FAULTS
from tests.campaign.load import Load
from tests.testbed.api import ApiError

TARGET_SECONDS = 10
PATIENCE = 120


class Step(NamedTuple):
    fault: str
    seconds: float  # From the fault's end until everything agreed.
    late_for: str  # Past the target: what was wrong for longest.
    rejections: Counter  # Pods that the kubelet refused, by message.


def campaign(world, seed, faults):
    """`faults` is a number, or the names of those to stage."""
    chance = random.Random(seed)
    load = Load(world.api, chance)
    for _ in range(3):
        load.change()
    settle(world, load)
    if isinstance(faults, int):
        faults = chance.choices(list(FAULTS), [weight for _, weight, _ in FAULTS.values()], k=faults)
    for name in faults:
        stage, _, longest = FAULTS[name]
        load.change()
        _watch_over(world, chance.uniform(0, 0.6))
        with stage(world, chance):
            _watch_over(world, chance.uniform(0, longest))
        yield Step(name, *settle(world, load), _take_rejections(world.api, load.tenant.namespace))
    crashes = [log for log in world.logs if "Traceback" in log.read_text()]
    assert not crashes, crashes[0].read_text()[-4000:]


def settle(world, load) -> tuple[float, str]:
    started = looked = time.monotonic()
    awaited = Counter()
    while True:
        try:
            problem = truth.discrepancy(world, load, _checked(world))
        except (OSError, ApiError, http.client.HTTPException) as error:
            problem = f"the API server: {error}"
        if problem is None:
            seconds = time.monotonic() - started
            return seconds, max(awaited, key=awaited.get, default="") if seconds > TARGET_SECONDS else ""
        awaited[problem] += time.monotonic() - looked
        looked = time.monotonic()
        assert time.monotonic() < started + PATIENCE, f"{problem}\n{load.tenant.describe()}"
        time.sleep(0.15)


def _watch_over(world, seconds):
    end = time.monotonic() + seconds
    while _checked(world) is not None and time.monotonic() < end:
        time.sleep(0.05)


def _checked(world):
    running = truth.containers(world.nodes)
    assert not (problem := truth.violation(running)), problem
    return running


def _take_rejections(api, namespace) -> Counter:
    events = f"/api/v1/namespaces/{namespace}/events"
    warnings = api.items(f"{events}?fieldSelector=type=Warning,source=kubelet")
    api.delete(events)
    refusals = (each for each in warnings if each["reason"].startswith(("UnexpectedAdmission", "OutOf")))
    return Counter(
        re.sub(r"(?<![A-Za-z\d])\d+|/var/\S+|pod \S+/\S+", "…", each["message"]) for each in refusals
    )
