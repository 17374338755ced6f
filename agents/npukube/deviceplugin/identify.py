"""Asks the kubelet and the API server until the pod under admission is certain."""

import asyncio
import contextlib
import time
from collections.abc import Iterable, Sequence

import structlog

from npukube.deviceplugin.books import Books
from npukube.deviceplugin.choice import RefusalError
from npukube.deviceplugin.claims import Claim, History, find_suspects
from npukube.deviceplugin.settings import Settings
from npukube.deviceplugin.tablepods import needs_table
from npukube.domain.pacing import backoff
from npukube.kube.api import ApiError
from npukube.kube.informer import Informer
from npukube.kube.objects import Key, Pod
from npukube.workloads.demands import annotated_ids, demands, visible_devices_annotation

# The kubelet admits nothing else while it waits for us, so every wait is short.
FIRST_LIST_WAIT = 4
READ_TIMEOUT = 1.5
OUTAGE_PATIENCE = 3
# A kubelet that has just started holds status updates back for 10 s.
STATUS_PATIENCE = 15

log = structlog.get_logger()


class Identifier:
    def __init__(
        self, settings: Settings, books: Books, pods: Informer[Pod], first_reads: Sequence[asyncio.Event] = ()
    ) -> None:
        """`first_reads` are what else must be known before a chip is handed out."""
        self._first_reads = (pods.tried, *first_reads)
        self._settings = settings
        self._books = books
        self._pods = pods
        self._served: dict[str, set[tuple[str, str]]] = {}
        self._refused: set[str] = set()
        self._listed_before: set[tuple[str, str]] = set()
        pods.listeners.add(self._forget_departed)

    def note_served(self, claim: Claim) -> None:
        self._served.setdefault(claim.pod.kubelet_uid, set()).add(
            (claim.resource, claim.demand.container.name)
        )

    def note_refused(self, claim: Claim) -> None:
        self._refused.add(claim.pod.kubelet_uid)

    def identity_matters(self, resource: str) -> bool:
        """If not, any booking is right for any pod, and the kubelet's list names the holder afterwards."""
        return (
            self._settings.scheduler_chooses
            or self._settings.variable_grants_chips
            or not self._has_tried()
            or any(
                _is_particular(pod, resource) for pod in self._pods.objects.values() if not pod.was_admitted
            )
        )

    async def identify(self, resource: str, count: int) -> Claim | None:
        """None if the pod cannot be read, or if it makes no difference which pod it is."""
        if not self._has_tried():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(FIRST_LIST_WAIT):
                    for read in self._first_reads:
                        await read.wait()
        try:
            return await self._settle(resource, count)
        finally:
            self._listed_before = set(self._books.listing)

    def _has_tried(self) -> bool:
        return all(read.is_set() for read in self._first_reads)

    async def _settle(self, resource: str, count: int) -> Claim | None:
        started = time.monotonic()
        delays = backoff(0.02, 0.5)
        while True:
            claims, complete = await self._look(resource, count)
            waited = time.monotonic() - started
            if len(claims) == 1:
                return claims[0]
            if any(_is_particular(claim.pod, resource) for claim in claims):
                # All but one were rejected, and the kubelet is about to write that into their status.
                if waited > STATUS_PATIENCE:
                    pods = ", ".join(sorted(str(claim.pod.key) for claim in claims))
                    raise RefusalError(f"cannot tell which of these pods is being admitted: {pods}")
            elif complete or not self._settings.scheduler_chooses:
                return None
            elif waited > OUTAGE_PATIENCE:
                return self._give_up()
            await asyncio.sleep(next(delays))

    async def _look(self, resource: str, count: int) -> tuple[list[Claim], bool]:
        """The possible claims, and whether everything that could be asked has answered."""
        listing = await self._books.read(during_admission=True)
        if listing is None:
            if self._settings.scheduler_chooses and self._pods.synced:
                raise RefusalError(
                    f"cannot tell which pod is being admitted: the kubelet does not answer at "
                    f"{self._settings.pod_resources_socket}"
                )
            return [], False
        history = History(self._served, self._refused)
        confirmed: set[Key] = set()
        while True:
            suspects = find_suspects(listing, self._pods.objects, history, resource, count)
            if not (doubts := suspects.doubts - confirmed):
                return suspects.claims, True
            if not await self._read(doubts):
                suspects = find_suspects(listing, self._pods.objects, history, resource, count)
                if suspects.unknown - self._listed_before:
                    return [], False  # A newcomer that we cannot read may be the one.
                # A pod that was waiting during an earlier admission, and still is, has been rejected.
                return [claim for claim in suspects.waiting if not self._was_passed_over(claim)], False
            confirmed |= doubts

    def _was_passed_over(self, claim: Claim) -> bool:
        return claim.pod.key in self._listed_before and claim.pod.kubelet_uid not in self._served

    async def _read(self, keys: Iterable[Key]) -> bool:
        reads = (asyncio.wait_for(self._pods.refresh(key), READ_TIMEOUT) for key in keys)
        errors = [error for error in await asyncio.gather(*reads, return_exceptions=True) if error]
        for error in errors:
            if not isinstance(error, ApiError | TimeoutError):
                raise error
        return not errors

    def _give_up(self) -> Claim | None:
        if self._settings.variable_grants_chips:
            raise RefusalError(
                "the API server cannot be reached, so the pod's annotation is unknown, and the vendor's "
                "runtime would add the chips that it names to those booked"
            )
        log.warning("cannot read the pod under admission; choosing by topology")
        return None

    def _forget_departed(self) -> None:
        present = {pod.kubelet_uid for pod in self._pods.objects.values()}
        self._served = {uid: served for uid, served in self._served.items() if uid in present}
        self._refused &= present


def _is_particular(pod: Pod, resource: str) -> bool:
    """Whether it names chips, has a rank table, mixes resources, or has init containers (never listed)."""
    return len(pod.npu_resources) > 1 or any(
        annotated_ids(pod, resource)
        or needs_table(pod, demand.container)
        or demand.is_transient
        or visible_devices_annotation(demand.container)
        for demand in demands(pod, resource)
    )
