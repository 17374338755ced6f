"""The cluster as a scheduler needs it: nodes in a ledger, and pods in their jobs."""

from itertools import islice
from typing import Any, NamedTuple

from msgspec.structs import replace

from npukube.daemon.links import Links
from npukube.domain.fitting import Refusal
from npukube.fleet.briefs import Brief, brief_of, brief_of_lone
from npukube.fleet.ledger import Ledger
from npukube.fleet.nodes import NodeView, view_of
from npukube.fleet.planning import Plan, plan_gang
from npukube.fleet.watches import NodeWatches
from npukube.kube.api import Api
from npukube.kube.index import Index
from npukube.kube.informer import Informer
from npukube.kube.objects import Key, Loose, Pod
from npukube.wire.pod import RANK
from npukube.workloads.jobs import JobRef, belongs_to, job_of
from npukube.workloads.ranking import annotated_rank, assign_ranks, member_of
from npukube.workloads.watches import JobWatches


class Roll(NamedTuple):
    """A job's pods that have a rank, in its order."""

    placed: list[Pod]
    pending: list[Pod]


class Ranks(NamedTuple):
    of_pod: dict[str, int]  # By UID.
    uids: dict[int, str]


def is_pending(pod: Pod) -> bool:
    return bool(pod.npu_resources) and not (pod.spec.node_name or pod.is_leaving or pod.has_ended)


class Seating:
    def __init__(self, api: Api, links: Links) -> None:
        self.ledger = Ledger()
        self.nodes = NodeWatches(api, links, self._on_node)
        self.watches = JobWatches(api, links)
        self.pods = self.watches.pods
        self.members = Index(self.pods, member_of, lambda _: None)
        self._briefs: dict[JobRef, tuple[Loose, Brief | None]] = {}
        self._ranks: dict[JobRef, Ranks] = {}
        self.pods.handlers += [self.ledger.set_pod, self._on_pod]
        self.informers: list[Informer[Any]] = [*self.nodes.informers, *self.watches.informers]

    async def find(self, key: Key, uid: str) -> Pod | None:
        """A scheduler's watch may be ahead of ours. Raises ApiError."""
        for is_fresh in (False, True):
            if is_fresh and key.namespace and key.name:  # Or it would fetch a whole list.
                await self.pods.refresh(key)
            if (pod := self.pods.objects.get(key)) and uid in ("", pod.metadata.uid):
                return pod
        return None

    def job(self, ref: JobRef) -> Loose | None:
        return self.watches.jobs[ref.kind].objects.get(ref.key)

    def brief_of_job(self, ref: JobRef) -> Brief | None:
        if (job := self.job(ref)) is None:
            return None
        read_from, brief = self._briefs.get(ref, (None, None))
        if read_from is not job:
            fresh = brief_of(ref.kind, job)
            if not (brief and fresh and brief.shape.is_same_as(fresh.shape)):
                self._ranks.pop(ref, None)
            brief = fresh
            if self.members[ref]:  # The last to leave clears this.
                self._briefs[ref] = job, brief
        return brief

    def brief(self, pod: Pod) -> Brief:
        brief = self.brief_of_job(ref) if (ref := job_of(pod)) else None
        return brief if brief and belongs_to(pod, brief.shape.job.metadata.uid) else brief_of_lone(pod)

    def ranks(self, brief: Brief) -> Ranks:
        """The same that the operator gives, whichever of the two comes first."""
        ref, job = brief.shape.ref, self.job(brief.shape.ref)
        # A lone pod may have the name of a Deployment.
        is_of_job = job and job.metadata.uid == brief.shape.job.metadata.uid
        if not (is_of_job and brief.has_ranks and self.members[ref]):
            return Ranks({}, {})
        if ref not in self._ranks:
            pods = map(self._as_committed, self.members[ref].values())
            uids = {rank: pod.metadata.uid for rank, pod in assign_ranks(brief.shape, pods).items()}
            self._ranks[ref] = Ranks({uid: rank for rank, uid in uids.items()}, uids)
        return self._ranks[ref]

    def roll(self, brief: Brief) -> Roll:
        by_uid = {pod.metadata.uid: pod for pod in self.members[brief.shape.ref].values()}
        roll = Roll([], [])
        for uid in self.ranks(brief).uids.values():
            is_placed = by_uid[uid].spec.node_name or self.ledger.node_of(uid)
            (roll.placed if is_placed else roll.pending).append(by_uid[uid])
        return roll

    def missing(self, brief: Brief) -> int:
        """How many more pods must start together. Those that run count: no replacement waits for them."""
        if brief.minimum <= 1:
            return 0
        # Each further pod of a large job asks, so this stops counting at the minimum.
        placed = islice(filter(self.ledger.node_of, self.ranks(brief).of_pod), brief.minimum)
        if len(list(placed)) == brief.minimum:
            return 0
        missing = max(0, brief.minimum - len(self.roll(brief).placed))
        # A lone pod needs no plan, unless it has to join its block.
        return missing if missing > 1 or brief.block_size else 0

    def block_refusal(self, brief: Brief, pod: Pod, view: NodeView) -> Refusal | None:
        """Whether the pod would break its block by going there."""
        if not brief.block_size:
            return None
        ranks = self.ranks(brief)
        if (rank := ranks.of_pod.get(pod.metadata.uid)) is None:
            return Refusal("no place for the pod: all ranks of its super-pod job are taken")
        first = rank - rank % brief.block_size
        # A soft block has been split by the plan, and the pod stays with the piece that it was given.
        for mate in (rank,) if brief.is_soft else range(first, first + brief.block_size):
            uid = ranks.uids.get(mate, "")
            hold = self.ledger.holds.get(uid)
            there = self.ledger.site(hold.node if hold else self.ledger.node_of(uid) or "").view
            if there and there.super_pod_id != view.super_pod_id:
                return Refusal(f"another super pod than the rest of the pod's block, {there.super_pod_id}")
        return Refusal("no super pod") if view.super_pod_id < 0 else None

    def plan(self, brief: Brief, count: int, shunned: frozenset[str] = frozenset()) -> Plan | Refusal:
        """For so many of the job's pending pods, by rank."""
        placed, pending = self.roll(brief)
        if len(pending) < count:
            return Refusal(f"only {len(pending)} of the {count} pods that start together exist")
        return plan_gang(self.ledger, brief, self.ranks(brief).of_pod, pending[:count], placed, shunned)

    def _as_committed(self, pod: Pod) -> Pod:
        """A Binding on its way has a rank in it, which no later pod may be given."""
        if (hold := self.ledger.holds.get(pod.metadata.uid)) is None or hold.rank is None:
            return pod
        metadata = replace(pod.metadata, annotations=pod.metadata.annotations | {RANK: str(hold.rank)})
        return replace(pod, metadata=metadata, spec=replace(pod.spec, node_name=hold.node))

    def _on_node(self, name: str) -> None:
        node = self.nodes.node(name)
        self.ledger.set_node(name, view_of(node, self.nodes.state(name)) if node else None)

    def _on_pod(self, before: Pod | None, after: Pod | None) -> None:
        was, now = (member_of(pod) if pod else None for pod in (before, after))
        if before and after and now and was == now and before.metadata.uid == after.metadata.uid:
            known = self._ranks[now].of_pod.get(after.metadata.uid) if now in self._ranks else None
            if annotated_rank(after) in (annotated_rank(before), known):
                return
        for ref in filter(None, (was, now)):
            self._ranks.pop(ref, None)
            if not self.members[ref]:
                self._briefs.pop(ref, None)
