"""Candidates on a real API server, with the election's periods shortened."""

import asyncio
import contextlib
import uuid
from functools import partial

import pytest

from npukube.daemon import election
from npukube.daemon.cell import Cell, until
from npukube.kube.api import ApiError
from npukube.kube.client import Client
from npukube.kube.objects import Key
from npukube.kube.paths import object_path
from tests.testbed.waiting import DEADLINE


class Route:
    def __init__(self, client):
        self._client = client
        self.trouble = None

    async def request(self, *arguments):
        if self.trouble == "hangs":
            await asyncio.Future()
        if self.trouble:
            raise ApiError("unreachable")
        return await self._client.request(*arguments)


class Race:
    def __init__(self, client):
        self.key = Key("default", f"race-{uuid.uuid4()}")
        self.routes = {name: Route(client) for name in "abc"}
        self.leaders = Cell(frozenset())
        self.most_at_once = 0
        self.tasks = {
            name: asyncio.create_task(
                election.Election(route, self.key, name, print).lead(partial(self._work, name))
            )
            for name, route in self.routes.items()
        }

    async def leader(self, other_than=None):
        assert await until(lambda: self.leaders.value - {other_than}, self.leaders, timeout=DEADLINE)
        return min(self.leaders.value - {other_than})

    async def stop(self, name):
        self.tasks[name].cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await self.tasks[name]

    async def _work(self, name):
        self.leaders.set(self.leaders.value | {name})
        self.most_at_once = max(self.most_at_once, len(self.leaders.value))
        try:
            await asyncio.Future()
        finally:
            self.leaders.set(self.leaders.value - {name})


@pytest.fixture
async def race(control_plane, monkeypatch):
    for name, seconds in {"LEASE_SECONDS": 1, "RENEW_DEADLINE": 0.5, "RETRY_PERIOD": 0.05}.items():
        monkeypatch.setattr(election, name, seconds)
    client = Client({"KUBECONFIG": str(control_plane.kubeconfig)}, "testbed", partial(asyncio.sleep, 0))
    await client.request("GET", "/readyz")
    race = Race(client)
    yield race
    for name, route in race.routes.items():
        route.trouble = None
        await race.stop(name)
    await client.close()


@pytest.mark.parametrize("trouble", ["fails", "hangs"])
async def test_a_leader_that_is_cut_off_stops_before_another_starts(race, trouble):
    first = await race.leader()
    race.routes[first].trouble = trouble
    await race.leader(other_than=first)
    assert race.most_at_once == 1


async def test_a_leader_that_is_stopped_gives_the_lease_up_even_after_a_write_that_it_missed(
    race, control_plane
):
    for name in "bc":
        await race.stop(name)
    await race.leader()
    path = object_path("leases", race.key)
    control_plane.api.patch(path, {"metadata": {"labels": {"written": "unseen"}}})
    await race.stop("a")
    assert not control_plane.api.get(path)["spec"].get("holderIdentity")
