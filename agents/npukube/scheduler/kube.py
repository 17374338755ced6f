"""kube-scheduler's extender. It names the one best node, holds its chips, and binds the pod itself."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct, field

from npukube.domain.fitting import Fit, Refusal
from npukube.fleet.briefs import Brief
from npukube.fleet.ledger import Hold
from npukube.fleet.planning import Spot, order
from npukube.fleet.seating import Seating, is_pending
from npukube.kube.api import Api, ApiError
from npukube.kube.objects import Key, Pod
from npukube.kube.paths import object_path
from npukube.scheduler.commits import BINDING_SECONDS, Commits, in_flight
from npukube.scheduler.preemptions import Preemptions
from npukube.scheduler.reminders import Reminders

# From the filter to the bind, which comes after the pod's volumes are ready. Past it, chips are chosen anew.
HOLD_SECONDS = 30

_WAITS_FOR_GANG = Refusal("the pod waits until its whole gang fits")


class FilterRequest(Struct, rename="pascal"):
    pod: Pod
    node_names: list[str] | None = None


class BindRequest(Struct, rename="pascal"):
    pod_name: str
    pod_namespace: str
    node: str
    pod_uid: str = field(name="PodUID")


class _Victim(Struct):
    uid: str = field(name="UID")


class _Victims(Struct, rename="pascal"):
    pods: list[_Victim] | None = None
    violations: int = field(default=0, name="NumPDBViolations")


class PreemptRequest(Struct, rename="pascal"):
    pod: Pod
    node_name_to_meta_victims: dict[str, _Victims] | None = None


class KubeExtender:
    def __init__(
        self,
        api: Api,
        seating: Seating,
        commits: Commits,
        reminders: Reminders,
        preemptions: Preemptions,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._api = api
        self._seating = seating
        self._ledger = seating.ledger
        self._commits = commits
        self._reminders = reminders
        self._preemptions = preemptions
        self._clock = clock

    async def filter(self, request: FilterRequest) -> dict[str, object]:
        if (names := request.node_names) is None:
            return {"Error": "npukube needs nodeCacheCapable: true in the extender's configuration"}
        if not request.pod.npu_resources:
            return {"NodeNames": names}
        if (pod := await self._seating.find(request.pod.key, request.pod.metadata.uid)) is None:
            return {"Error": "the pod has gone"}
        found = self.choose(pod, names)
        if isinstance(found, str):
            return {"NodeNames": [found]}
        if _WAITS_FOR_GANG in found.values() or self._seating.brief(pod).problem:
            self._reminders.refused_for_its_job(pod)
        else:
            self._reminders.refused_by(pod, names)
        failed = {name: f"npukube: {refusal.reason}" for name, refusal in found.items()}
        lasting = {name: failed.pop(name) for name, refusal in found.items() if refusal.is_lasting}
        return {"NodeNames": [], "FailedNodes": failed, "FailedAndUnresolvableNodes": lasting}

    def choose(self, pod: Pod, names: Sequence[str]) -> str | dict[str, Refusal]:
        """The node on which the pod now has a hold, or why each has refused."""
        uid, brief = pod.metadata.uid, self._seating.brief(pod)
        hold = self._ledger.holds.get(uid)
        if refusal := self._refusal_of_all(pod, brief, hold):
            return dict.fromkeys(names, refusal)
        if hold and hold.node in names:
            kept = self._commits.chips(pod, brief, hold.node, Spot(hold.node, hold.devices))
            if not isinstance(kept, Refusal):
                self._ledger.hold(uid, hold._replace(devices=kept))
                return hold.node
        if hold and hold.is_committed:
            return dict.fromkeys(names, in_flight(hold))
        best = self._best(pod, brief, names)
        if isinstance(best, dict):
            return best
        # A gang's hold keeps its term when it moves: the gang as a whole has a deadline.
        until, block = (hold.until, hold.block) if hold else (self._clock() + HOLD_SECONDS, None)
        self._ledger.hold(uid, Hold(pod.key, best.node, best.devices, until, block))
        return best.node

    async def bind(self, request: BindRequest) -> dict[str, object]:
        key, uid = Key(request.pod_namespace, request.pod_name), request.pod_uid
        annotations: dict[str, str] | Refusal = {}
        # One that we do not know asks for no NPU, or has gone, as the API server will say.
        if (pod := await self._seating.find(key, uid)) and pod.npu_resources:
            refusal = self._refusal_of_all(pod, self._seating.brief(pod), self._ledger.holds.get(uid))
            annotations = refusal or self._commits.commit(pod, request.node)
        if isinstance(annotations, Refusal):
            return {"Error": f"npukube: {annotations.reason}"}
        binding = {
            "metadata": {"name": key.name, "uid": uid, "annotations": annotations},
            "target": {"kind": "Node", "name": request.node},
        }
        path = f"{object_path('pods', key)}/binding"
        try:
            # It must not outlast its hold, neither in our queue of writes nor in the API server.
            async with asyncio.timeout(BINDING_SECONDS):
                await self._api.request("POST", path, binding, {"timeout": f"{BINDING_SECONDS}s"})
        except (ApiError, TimeoutError) as error:
            # The hold stays until it expires: this Binding, or an earlier one, may have arrived.
            return {"Error": f"npukube: {str(error) or 'the API server did not answer in time'}"}
        return {}

    async def preempt(self, request: PreemptRequest) -> dict[str, object]:
        """The scheduler counts chips, and would evict pods for a set that is not valid."""
        victims = request.node_name_to_meta_victims or {}
        if request.pod.npu_resources:
            pod = await self._seating.find(request.pod.key, request.pod.metadata.uid)
            victims = self._worth_evicting(pod, victims) if pod and is_pending(pod) else {}
            if victims:
                self._preemptions.claim(request.pod.key, victims)
        return {"NodeNameToMetaVictims": victims}

    def _worth_evicting(self, pod: Pod, victims: Mapping[str, _Victims]) -> dict[str, _Victims]:
        brief = self._seating.brief(pod)
        want = brief.want(pod)
        # Room for one pod of a gang is of no use.
        if brief.problem or self._seating.missing(brief) or self._preemptions.awaits_report(pod.key, want):
            return {}

        def would_fit(name: str) -> bool:
            site = self._ledger.site(name)
            if site.view is None or self._seating.block_refusal(brief, pod, site.view):
                return False
            free = site.free | site.freed_by(each.uid for each in victims[name].pods or ())
            return isinstance(site.offer_from(free, want), Fit)

        return {name: each for name, each in victims.items() if would_fit(name)}

    def _refusal_of_all(self, pod: Pod, brief: Brief, hold: Hold | None) -> Refusal | None:
        if pod.spec.node_name or brief.problem:
            return Refusal(brief.problem or f"the pod is already on {pod.spec.node_name}", is_lasting=True)
        return _WAITS_FOR_GANG if hold is None and self._seating.missing(brief) else None

    def _best(self, pod: Pod, brief: Brief, names: Sequence[str]) -> Spot | dict[str, Refusal]:
        want, refusals, best = brief.want(pod), {}, None
        for name in names:
            site = self._ledger.site(name)
            found = site.offer(want)
            if isinstance(found, Refusal):
                refusals[name] = found
            elif site.view and (refusal := self._seating.block_refusal(brief, pod, site.view)):
                refusals[name] = refusal
            elif site.view and (best is None or order(site.view, pod, found) < best[0]):
                best = order(site.view, pod, found), Spot(name, found.devices)
        return best[1] if best else refusals
