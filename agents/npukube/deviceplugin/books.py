"""Keeps the snapshot's holdings in step with the kubelet."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NoReturn

import structlog

from npukube.daemon.cell import Alarm
from npukube.daemon.links import Report
from npukube.deviceplugin.answers import inherited_grant
from npukube.deviceplugin.holdings import Evidence, Grant, find_holdings, find_promised
from npukube.deviceplugin.snapshot import Picture
from npukube.deviceplugin.usage import check_unused
from npukube.domain.devices import Part
from npukube.domain.pacing import backoff
from npukube.kube.informer import Informer
from npukube.kube.objects import Key, Pod
from npukube.kubelet.channel import KubeletError
from npukube.kubelet.checkpoint import read_past_answers
from npukube.kubelet.podresources import Listing, PodResources, booked_in

# The kubelet books devices just after Allocate returns.
BOOKING_LAG = 1.0
# Its other admission checks follow at once.
ADMISSION_TAIL = 0.012
FIRST_RECHECK = 0.016
QUIET_PERIOD = 30

log = structlog.get_logger()


class Books:
    def __init__(
        self,
        picture: Picture,
        pod_resources: PodResources,
        pods: Informer[Pod],
        plugin_dir: Path,
        report: Report,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._picture = picture
        self._pod_resources = pod_resources
        self._pods = pods
        self._plugin_dir = plugin_dir
        self._report = report
        self._clock = clock
        self.listing: Listing = {}
        self._listing_covers = self._listing_confirms = 0.0
        self._grants: dict[str, Grant] = {}
        self._live_pods: set[str] = set()
        self._outdated = Alarm()
        pods.listeners.add(self._on_pods)

    async def run(self, period: float) -> NoReturn:
        """The kubelet sends no events, so after each hint of a change we look at growing intervals."""
        while True:
            is_plain = False
            for delay in backoff(FIRST_RECHECK, max(period, QUIET_PERIOD)):
                if await self._outdated.sleep(delay if is_plain else min(delay, period)):
                    break
                # Every change to pods that we know, and served ourselves, comes with a hint.
                is_plain = bool(await self.read() is not None and self._pods.synced) and all(
                    holding.pod_uid and holding.granted_here for holding in self._picture.value.holdings or ()
                )

    async def read(self, during_admission: bool = False) -> Listing | None:
        """None if the kubelet does not answer. During an admission, all earlier grants are booked."""
        asked = self._clock()
        try:
            self.listing = await self._pod_resources.list()
        except KubeletError as error:
            self._report(str(error))
            self._recompute()
            return None
        self._report(None)
        if self._lists_unknown_bookings():
            with contextlib.suppress(KubeletError):
                self._read_checkpoint()
        self._listing_covers = max(self._listing_covers, asked - (0 if during_admission else BOOKING_LAG))
        self._listing_confirms = max(self._listing_covers, asked - ADMISSION_TAIL)
        self._recompute()
        return self.listing

    async def inherit(self) -> None:
        """Learn what other plugin processes handed out."""
        try:
            self._read_checkpoint()
        except KubeletError as error:
            log.warning("relying on annotations for pods that started earlier", problem=str(error))
        await self.read()

    def _read_checkpoint(self) -> None:
        for answer in read_past_answers(self._plugin_dir):
            for device in answer.booked:
                if device not in self._grants or self._grants[device].at < answer.saved:
                    self._grants[device] = inherited_grant(answer)

    def _lists_unknown_bookings(self) -> bool:
        """Another plugin process has served a pod, as in an upgrade. The ids do not tell what it gave."""
        for key, containers in self.listing.items():
            pod = self._pods.objects.get(Key(*key))
            for device in booked_in(containers):
                grant = self._grants.get(device)
                if grant is None or (pod and grant.pod_uid not in (None, pod.kubelet_uid)):
                    return True
        return False

    async def check_unused(self, parts: Collection[Part]) -> None:
        answered = await self.read() is not None
        check_unused(parts, self._evidence(), answered, self._pods.synced)

    @property
    def has_swaps(self) -> bool:
        """Also for a while after the last pod with a swapped id has ended."""
        return any(device not in (grant.stood_for or {device}) for device, grant in self._grants.items())

    def record(self, given: Mapping[str, str], pod_uid: str | None, container: str | None) -> None:
        """`given` has the device for each booked id."""
        for booked, device in given.items():
            stood_for = None if booked == device else frozenset({device})
            self._grants[booked] = Grant(pod_uid, container, stood_for, self._clock())
        if pod_uid:
            asyncio.get_running_loop().call_soon(self._recompute)  # After the answer has left.
        self._outdated.ring()

    def _on_pods(self) -> None:
        live = {
            pod.metadata.uid
            for pod in self._pods.objects.values()
            if pod.was_admitted and not pod.has_ended and pod.npu_resources
        }
        holders = {holding.pod_uid for holding in self._picture.value.holdings or ()}
        alive = {pod.kubelet_uid for pod in self._pods.objects.values() if not pod.has_ended}
        if self._live_pods != live or holders - alive - {None}:
            self._outdated.ring()
        self._live_pods = live
        if self._picture.value.holdings is not None:
            self._recompute()

    def _evidence(self) -> Evidence:
        return Evidence(
            self.listing, self._listing_covers, self._grants, self._pods.objects, self._listing_confirms
        )

    def _recompute(self) -> None:
        pods = self._pods.objects
        holdings = find_holdings(self._evidence())
        for holding in holdings:
            for device in holding.booked & self._grants.keys():
                grant = self._grants[device]
                # From now on this booking cannot be taken for that of a later pod of the same name.
                if grant.pod_uid is None and grant.at <= self._listing_covers:
                    self._grants[device] = grant._replace(pod_uid=holding.pod_uid)
        self._picture.update(holdings=holdings, promised=find_promised(pods.values(), holdings))
