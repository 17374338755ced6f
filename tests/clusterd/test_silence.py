"""Telling a dead reporter from an outage."""

import asyncio
import contextlib
import itertools
import json
import time
from unittest.mock import Mock

import pytest

from npukube.clusterd import gathering
from npukube.clusterd.silence import Silence
from npukube.clusterd.sources import Sources
from npukube.daemon.links import Links
from npukube.kube.api import ApiError
from tests.clusterd.reports import DEVICE_PREFIX, device_data


def test_only_a_new_version_is_a_sign_of_life():
    silence = Silence({})
    for node, versions in {"dead": "11", "alive": "12", "removed": ["1", None]}.items():
        for now, version in zip((0, 100), versions, strict=True):
            silence.hear(node, version, 120, now)
    assert silence.judge(119) == set()
    assert silence.judge(121) == {"dead"}
    assert not silence.is_widespread
    silence.hear("dead", "2", 120, 122)
    assert silence.dead == {}


def test_a_verdict_outlasts_a_leader_unless_the_reporter_has_been_back():
    silence = Silence({"dead": "1", "back": "1"})
    silence.hear("dead", "1", 120, 0)
    silence.hear("back", "2", 120, 0)
    assert silence.dead == {"dead": "1"}


def test_silence_is_known_to_be_widespread_before_the_first_lease_runs_out():
    silence = Silence({})
    for second in range(40):
        silence.hear(f"n{second}", "1", 120, second)
    assert silence.judge(120.5) == {"n0"}
    assert silence.is_widespread
    for second in range(1, 40):
        silence.hear(f"n{second}", "2", 120, 121)
    assert silence.judge(122) == {"n0"}
    assert not silence.is_widespread


def report(node, version):
    metadata = {"name": DEVICE_PREFIX + node, "namespace": "kube-system", "resourceVersion": str(version)}
    labelled = metadata | {"labels": {"mx-consumer-cim": "true"}}
    return json.dumps({"metadata": labelled, "data": device_data()}).encode()


@pytest.mark.parametrize(
    ("cause", "dead"), [("outage", {}), ("hung watch", {}), ("death", {"a": "5", "b": "5"})]
)
async def test_a_quiet_watch_is_not_enough_to_be_called_dead(monkeypatch, cause, dead):
    clock, versions = Mock(time, monotonic=Mock(return_value=0)), itertools.count(6)

    async def request(_method, path):
        if cause == "outage":
            raise ApiError("no answer")
        return report(path[-1], 5 if cause == "death" else next(versions))

    sources = Sources(Mock(request=request), Links())
    for node in "ab":
        sources.nodes.absorb(json.dumps({"metadata": {"name": node, "resourceVersion": "1"}}).encode())
        sources.device_reports.absorb(report(node, 5))
    monkeypatch.setattr(gathering, "time", clock)
    monkeypatch.setattr(gathering, "ROLL_CALL_PERIOD", 0)
    term = gathering.Gathering(gathering.Settings(True, 900), sources, Mock(), Mock())
    roll_call = asyncio.create_task(term.call_the_roll())
    for clock.monotonic.return_value in range(0, 3000, 100):
        await asyncio.sleep(0)
    roll_call.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await roll_call
    assert term.picture.silent("DevicePlugin") == dead
