"""Volcano's extender. Volcano cannot prove who it is, so these verbs only advise: they hold nothing."""

import time
from collections.abc import Callable, Iterable
from enum import IntFlag

from msgspec import Struct, field

from npukube.domain.fitting import Devices, Fit, Refusal
from npukube.fleet.ledger import Site
from npukube.fleet.planning import Spot, order
from npukube.fleet.seating import Seating, is_pending
from npukube.kube.objects import Key, Pod
from npukube.scheduler.outlooks import Outlooks
from npukube.workloads.shapes import chips_wanted

# Above the sum of the other plugins' scores, whose defaults spread pods. Those still break ties.
SCORE_STEP = 10_000.0

_UNSCHEDULABLE, _UNRESOLVABLE = 2, 3


class Status(IntFlag):
    ALLOCATED, PIPELINED, BINDING, BOUND, RUNNING, RELEASING, SUCCEEDED = 2, 4, 8, 16, 32, 64, 128
    TENTATIVE = ALLOCATED | PIPELINED | BINDING | BOUND
    PLACED = ALLOCATED | BINDING | BOUND | RUNNING | SUCCEEDED


class _Task(Struct, rename="pascal"):
    name: str
    namespace: str
    uid: str = field(name="UID")
    node_name: str = ""
    status: int = 0


class _TaskWithPod(_Task, kw_only=True):
    pod: Pod


class _Node(Struct, rename="pascal"):
    name: str
    tasks: dict[str, _Task] | None = None


class _Job(Struct, rename="pascal"):
    tasks: dict[str, _Task] | None = None


class PredicateRequest(Struct):
    task: _TaskWithPod
    node: _Node


class PrioritizeRequest(Struct):
    task: _Task
    nodes: list[_Node] | None = None


class JobRequest(Struct):
    job: _Job


class VolcanoExtender:
    def __init__(self, seating: Seating, clock: Callable[[], float] = time.monotonic) -> None:
        self._seating = seating
        self._ledger = seating.ledger
        self._outlooks = Outlooks(seating, clock)
        # By node, how the pods that Volcano is placing there fit together. Their Bindings come in any order.
        self._packings: dict[str, dict[str, Devices]] = {}

    def advice(self, pod: Pod, node: str) -> Spot:
        planned = self._outlooks.spot(self._seating.brief(pod), pod)
        devices = self._packings.get(node, {}).get(pod.metadata.uid, frozenset())
        return Spot(node, devices, planned.block if planned else None)

    def forget_departed(self) -> None:
        self._outlooks.forget_departed()
        self._packings = {name: each for name, each in self._packings.items() if name in self._ledger.sites}

    async def predicate(self, request: PredicateRequest) -> dict[str, object]:
        if not request.task.pod.npu_resources:
            return {}
        found: Fit | Refusal = Refusal("the pod has not been seen yet")
        if pod := self._known(request.task):
            found = self._outlooks.refusal(self._seating.brief(pod), request.node.name) or self._pack(
                pod, request.node
            )
        if isinstance(found, Fit):
            return {}
        return {
            "status": f"npukube: {found.reason}",
            "code": _UNRESOLVABLE if found.is_lasting else _UNSCHEDULABLE,
        }

    async def prioritize(self, request: PrioritizeRequest) -> dict[str, object]:
        if (pod := self._known(request.task)) is None:
            return {"nodeScore": {}}
        brief = self._seating.brief(pod)
        # A refusal would be reused for the job's other pods, so only scores can lead each rank to its node.
        if brief.block_size and (planned := self._outlooks.spot(brief, pod)):
            return {"nodeScore": {planned.node: SCORE_STEP}}
        orders = {
            node.name: order(view, pod, found)[:-1]
            for node in request.nodes or ()
            if (view := self._ledger.site(node.name).view) and isinstance(found := self._pack(pod, node), Fit)
        }
        steps = {each: at for at, each in enumerate(sorted(set(orders.values()), reverse=True), 1)}
        return {"nodeScore": {name: SCORE_STEP * steps[each] for name, each in orders.items()}}

    async def job_ready(self, request: JobRequest) -> dict[str, object]:
        """A PodGroup knows nothing of blocks, and that of a Deployment asks for one pod."""
        tasks = [(task, pod) for task in (request.job.tasks or {}).values() if (pod := self._known(task))]
        pod = next((pod for _, pod in tasks if is_pending(pod)), None)
        if pod is None or not self._outlooks.concerns(brief := self._seating.brief(pod)):
            return {"status": True}
        placed = {task.uid: task.node_name for task, _ in tasks if task.status & Status.PLACED}
        return {"status": self._outlooks.is_met(brief, placed)}

    def _pack(self, pod: Pod, node: _Node) -> Fit | Refusal:
        """Together with the pods that Volcano has put there in this cycle, which are in no ledger yet."""
        site, tasks = self._ledger.site(node.name), (node.tasks or {}).values()
        others = (
            self._known(task)
            for task in tasks
            if task.status & Status.TENTATIVE and task.uid not in site.claims
        )
        pods = {each.metadata.uid: each for each in (*others, pod) if each and each.npu_resources}
        free = self._ledger.free_for(pod.metadata.uid, node.name)
        found = self._pack_all(site, free, pods.values(), pod, node.name)
        wanted = sum(map(chips_wanted, pods.values()))
        # Volcano will wait for the pods that are leaving, but only if the count says that it must.
        if isinstance(found, Refusal) and wanted > len(free):
            leaving = site.freed_by(task.uid for task in tasks if task.status & Status.RELEASING)
            return self._pack_all(site, free | leaving, pods.values(), pod, node.name)
        return found

    def _pack_all(self, site: Site, free: Devices, pods: Iterable[Pod], pod: Pod, node: str) -> Fit | Refusal:
        wants = {each.metadata.uid: self._seating.brief(each).want(each) for each in pods}
        earlier = self._packings.get(node, {})
        # First as if they had come one by one, which is what the score is about. Else the largest first.
        for turn in (
            lambda uid: (uid == pod.metadata.uid, uid not in earlier, -wants[uid].total),
            lambda uid: (False, False, -wants[uid].total),
        ):
            left, fits = free, dict[str, Fit]()
            for uid in sorted(wants, key=turn):
                if isinstance(found := site.offer_from(left, wants[uid]), Refusal):
                    break
                left, fits[uid] = left - found.devices, found
            else:
                if site.view:
                    self._packings[node] = {uid: each.devices for uid, each in fits.items()}
                return fits[pod.metadata.uid]
        assert isinstance(found, Refusal)
        return found

    def _known(self, task: _Task) -> Pod | None:
        pod = self._seating.pods.objects.get(Key(task.namespace, task.name))
        return pod if pod and pod.metadata.uid == task.uid else None
