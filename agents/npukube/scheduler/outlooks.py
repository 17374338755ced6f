"""Plans for the gangs that Volcano would not see as such. They hold no chips, and are made anew often."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from npukube.domain.fitting import Refusal
from npukube.fleet.briefs import Brief
from npukube.fleet.planning import Plan, Spot
from npukube.fleet.seating import Seating
from npukube.kube.objects import Pod
from npukube.workloads.jobs import JobRef

# Volcano's cycle is 1 s. A plan outlasts a cycle, and a refusal does not.
PLAN_SECONDS, REFUSAL_SECONDS = 2.5, 0.5
FORGET_AFTER = 60


@dataclass
class _Outlook:
    plan: Plan | Refusal
    until: float
    # Planned nodes that Volcano never asked about: they lack something that we do not count, such as CPU.
    shunned: frozenset[str] = frozenset()
    nodes: frozenset[str] = frozenset()
    asked_about: set[str] = field(default_factory=set)


class Outlooks:
    def __init__(self, seating: Seating, clock: Callable[[], float]) -> None:
        self._seating = seating
        self._clock = clock
        self._outlooks: dict[JobRef, _Outlook] = {}

    def concerns(self, brief: Brief) -> bool:
        return brief.block_size > 0 or (brief.minimum > 1 and not brief.shape.ref.kind.runs_to_an_end)

    def refusal(self, brief: Brief, node: str) -> Refusal | None:
        """The same for all of the job's pods."""
        if brief.problem:
            return Refusal(brief.problem, is_lasting=True)
        if not self.concerns(brief):
            return None
        outlook = self._current(brief)
        if isinstance(outlook.plan, Refusal):
            return outlook.plan
        outlook.asked_about.add(node)
        return (
            Refusal("no place in the job's blocks")
            if brief.block_size and node not in outlook.nodes
            else None
        )

    def spot(self, brief: Brief, pod: Pod) -> Spot | None:
        outlook = self._outlooks.get(brief.shape.ref) if brief.block_size else None
        return outlook.plan.get(pod.metadata.uid) if outlook and isinstance(outlook.plan, dict) else None

    def is_met(self, brief: Brief, placed: Mapping[str, str]) -> bool:
        """`placed` has the nodes that Volcano has chosen, by pod UID."""
        ledger, homes = self._seating.ledger, dict[int, int]()
        nodes = {
            rank: node
            for rank, uid in self._seating.ranks(brief).uids.items()
            if (node := ledger.node_of(uid) or placed.get(uid))
        }
        for rank, node in nodes.items() if brief.block_size and not brief.is_soft else ():
            view = ledger.site(node).view
            if view and homes.setdefault(rank // brief.block_size, view.super_pod_id) != view.super_pod_id:
                return False
        return len(nodes) >= brief.minimum

    def forget_departed(self) -> None:
        oldest = self._clock() - FORGET_AFTER
        self._outlooks = {ref: each for ref, each in self._outlooks.items() if each.until > oldest}

    def _current(self, brief: Brief) -> _Outlook:
        last = self._outlooks.get(brief.shape.ref)
        if last and self._clock() < last.until:
            return last
        count = self._seating.missing(brief)
        shunned = last.shunned | (last.nodes - last.asked_about) if last and brief.block_size else frozenset()
        plan = self._seating.plan(brief, count, shunned) if count else {}
        if isinstance(plan, Refusal):
            outlook = _Outlook(plan, self._clock() + REFUSAL_SECONDS)
        else:
            term = PLAN_SECONDS if plan else REFUSAL_SECONDS
            outlook = _Outlook(
                plan, self._clock() + term, shunned, frozenset(spot.node for spot in plan.values())
            )
        self._outlooks[brief.shape.ref] = outlook
        return outlook
