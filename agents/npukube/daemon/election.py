"""Leader election on a Lease. Only clocks that cannot jump are compared, and each with itself."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import NoReturn

import structlog

from npukube.daemon.links import Report
from npukube.daemon.tasks import Job, together
from npukube.domain.pacing import jittered
from npukube.kube.api import Api, ApiError, decode
from npukube.kube.leases import Lease, LeaseSpec, lease_time
from npukube.kube.objects import Key, Metadata
from npukube.kube.paths import collection_path, object_path
from npukube.kube.reads import find

LEASE_SECONDS = 15
# A leader that cannot renew stops well before another may start.
RENEW_DEADLINE = 10
RETRY_PERIOD = 2
RELEASE_TIMEOUT = 2

log = structlog.get_logger()


class Election:
    def __init__(self, api: Api, key: Key, identity: str, report: Report) -> None:
        self._api = api
        self._key = key
        self._identity = identity
        self._report = report
        self._seen: Lease | None = None
        self._seen_at = 0.0

    async def lead(self, job: Callable[[], Job]) -> NoReturn:
        """Run the job whenever we lead. Losing the Lease cancels it, and we stand again."""
        try:
            while True:
                asked_at = time.monotonic()
                if await self._try():
                    log.info("leading", lease=str(self._key), identity=self._identity)
                    await together(job(), self._hold(asked_at))
                    log.warning("no longer leading", lease=str(self._key))
                await asyncio.sleep(jittered(RETRY_PERIOD))
        finally:
            await self._release()

    async def _hold(self, renewed_at: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(renewed_at + RENEW_DEADLINE) as deadline:
                while self._is_ours:
                    await asyncio.sleep(RETRY_PERIOD)
                    asked_at = time.monotonic()
                    if await self._try():
                        deadline.reschedule(asked_at + RENEW_DEADLINE)

    @property
    def _is_ours(self) -> bool:
        return self._seen is not None and self._seen.spec.holder_identity == self._identity

    async def _try(self) -> bool:
        """Whether we have just taken or renewed the Lease."""
        try:
            if not self._is_ours and not await self._is_free():
                self._report(None)
                return False
            await self._write(self._identity)
        except ApiError as error:
            if error.status in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND) and self._seen:
                # Look again, at once: an earlier write of ours may have been the one that won.
                self._seen = None
                return await self._try()
            self._report(None if error.status == HTTPStatus.CONFLICT else str(error))
            return False
        self._report(None)
        return True

    async def _is_free(self) -> bool:
        if (lease := await find(self._api, Lease, "leases", self._key)) is None:
            # Its holder may not know yet that it has been deleted.
            if self._seen and time.monotonic() < self._seen_at + LEASE_SECONDS:
                return False
            self._seen = None
            return True
        if lease != self._seen:
            self._seen, self._seen_at = lease, time.monotonic()
        has_run_out = time.monotonic() > self._seen_at + lease.spec.lease_duration_seconds
        return has_run_out or lease.spec.holder_identity in ("", self._identity)

    async def _write(self, holder: str) -> None:
        """The version that was read goes with it, so of two candidates only one succeeds."""
        spec = LeaseSpec(holder, LEASE_SECONDS, lease_time(time.time()))
        if self._seen:
            path, wanted = object_path("leases", self._key), Lease(self._seen.metadata, spec)
        else:
            path, wanted = (
                collection_path("leases", self._key.namespace),
                Lease(Metadata(self._key.name), spec),
            )
        self._seen = decode(await self._api.request("PUT" if self._seen else "POST", path, wanted), Lease)
        self._seen_at = time.monotonic()

    async def _release(self) -> None:
        """So that a successor need not wait."""
        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(RELEASE_TIMEOUT):
                while self._is_ours:
                    try:
                        await self._write("")
                    except ApiError as error:
                        if error.status != HTTPStatus.CONFLICT:
                            raise
                        # A renewal that was cancelled may have been stored all the same.
                        self._seen = await find(self._api, Lease, "leases", self._key)
