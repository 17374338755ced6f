"""Answers the kubelet's two allocation calls."""

import asyncio
import contextlib
import functools
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from typing import NamedTuple

import structlog

from npukube.deviceplugin.books import Books
from npukube.deviceplugin.choice import (
    Offer,
    RefusalError,
    check_booking,
    check_known,
    check_one_slice,
    choose,
)
from npukube.deviceplugin.claims import Claim
from npukube.deviceplugin.delivery import Delivery
from npukube.deviceplugin.identify import Identifier
from npukube.deviceplugin.settings import Settings
from npukube.deviceplugin.snapshot import Picture, Snapshot
from npukube.deviceplugin.strays import Strays
from npukube.kubelet.stubs.deviceplugin_pb2 import ContainerAllocateResponse
from npukube.wire.devicelist import join_ids

# Allocate follows GetPreferredAllocation at once, unless the kubelet died in between.
PREFERENCE_LIFETIME = 2.0

log = structlog.get_logger()


class _Preference(NamedTuple):
    claim: Claim | None
    given: Mapping[str, str]  # The device for each of the kubelet's ids.
    expires: float


class Allocator:
    def __init__(
        self,
        settings: Settings,
        picture: Picture,
        books: Books,
        identifier: Identifier,
        strays: Strays,
        delivery: Delivery,
    ) -> None:
        self._strays = strays
        self._delivery = delivery
        self._settings = settings
        self._picture = picture
        self._books = books
        self._identifier = identifier
        self._turn = asyncio.Lock()
        self._preferences: dict[frozenset[str], _Preference] = {}
        self.outcomes = Counter({"granted": 0, "refused": 0})

    async def prefer(self, offers: Sequence[Offer]) -> list[frozenset[str]]:
        """Several offers are for one pod's containers, in order."""
        async with self._turn:
            self._preferences.clear()
            claim = None
            answers: list[frozenset[str]] = []
            for offer in offers:
                with self._refusing(None):
                    following = claim and claim.following()
                    claim = following or await self._identifier.identify(offer.resource, offer.size)
                await self._strays.recheck()
                with self._refusing(claim):
                    snapshot = await self._current(is_read=claim is not None)
                    available, required = (
                        frozenset(map(snapshot.device_for, ids))
                        for ids in (offer.available.difference(*answers), offer.required)
                    )
                    rest = offer._replace(available=available, required=required)
                    chosen = choose(snapshot, rest, claim, self._settings.split_groups)
                given = {snapshot.kubelet_id(device): device for device in chosen}
                answers.append(frozenset(given))
                expires = time.monotonic() + PREFERENCE_LIFETIME
                self._preferences[answers[-1]] = _Preference(claim, given, expires)
            return answers

    async def allocate(self, resource: str, devices: Sequence[str]) -> ContainerAllocateResponse:
        booked = frozenset(devices)
        async with self._turn:
            with self._refusing(None):
                if not devices:
                    raise RefusalError("no devices were asked for")
                check_known(self._picture.value, resource, devices)
                claim, given = await self._claim_for(resource, booked)
            await self._strays.recheck()
            snapshot, real = self._picture.value, frozenset(given.values())
            with self._refusing(claim):
                check_known(snapshot, resource, real)  # The node may have changed while we waited.
                check_one_slice(resource, len(real), claim)
                check_booking(snapshot, real, claim)
                answer = self._delivery.answer(real, claim, is_swapped=real != booked)
            self._record(given, claim)
            return answer

    @contextlib.asynccontextmanager
    async def paused(self) -> AsyncIterator[None]:
        """Between two containers' allocations, never between the two calls of one."""
        while True:
            async with self._turn:
                if all(preference.expires < time.monotonic() for preference in self._preferences.values()):
                    yield
                    return
            await asyncio.sleep(0.01)

    async def _claim_for(
        self, resource: str, booked: frozenset[str]
    ) -> tuple[Claim | None, Mapping[str, str]]:
        preference = self._preferences.pop(booked, None)
        if preference and time.monotonic() < preference.expires:
            return preference.claim, preference.given
        claim = None
        # A device that seems held has usually been freed since we last asked the kubelet.
        if self._identifier.identity_matters(resource) or booked & self._picture.value.holders.keys():
            claim = await self._identifier.identify(resource, len(booked))
        snapshot = await self._current(is_read=claim is not None)
        return claim, {each: snapshot.device_for(each) for each in booked}

    async def _current(self, is_read: bool) -> Snapshot:
        """Swapped ids change their meaning as pods come and go, so only fresh books will do for them."""
        if not is_read and (self._books.has_swaps or self._picture.value.swaps):
            if await self._books.read(during_admission=True) is not None:
                return self._picture.value
            raise RefusalError("the kubelet does not say which pods have the chips of the vendor's plugin")
        return self._picture.value

    def _record(self, given: Mapping[str, str], claim: Claim | None) -> None:
        self.outcomes["granted"] += 1
        if claim:
            self._identifier.note_served(claim)
            self._books.record(given, claim.pod.kubelet_uid, claim.demand.container.name)
        else:
            self._books.record(given, None, None)
        # After the answer has left: the kubelet is waiting.
        entry = functools.partial(log.info, "allocated", devices=join_ids(given.values()), **_describe(claim))
        asyncio.get_running_loop().call_soon(entry)

    @contextlib.contextmanager
    def _refusing(self, claim: Claim | None) -> Iterator[None]:
        try:
            yield
        except RefusalError as error:
            self.outcomes["refused"] += 1
            if claim:
                self._identifier.note_refused(claim)
            log.warning("refused", reason=str(error), **_describe(claim))
            raise


def _describe(claim: Claim | None) -> dict[str, str]:
    return {"pod": str(claim.pod.key), "container": claim.demand.container.name} if claim else {}
