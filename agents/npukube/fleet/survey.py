"""Why a pod fits no node: what it wants, and what was found."""

from collections import Counter

from npukube.domain.fitting import Fit, Refusal
from npukube.fleet.briefs import Brief
from npukube.fleet.ledger import Ledger
from npukube.fleet.seating import Seating
from npukube.kube.objects import Pod

MOST_CAUSES = 5


def why_pending(seating: Seating, pod: Pod) -> Refusal | None:
    """None if there is room for the pod, and for those that start with it."""
    if pod.metadata.uid in seating.ledger.holds:
        return None
    brief = seating.brief(pod)
    if (refusal := survey(seating.ledger, brief, pod)) or not (count := seating.missing(brief)):
        return refusal
    if isinstance(plan := seating.plan(brief, count), Refusal):
        return plan._replace(reason=f"the pod wants {brief.want(pod)}, but {plan.reason}")
    return None


def survey(ledger: Ledger, brief: Brief, pod: Pod) -> Refusal | None:
    """None if some node would take the pod by itself."""
    if brief.problem:
        return Refusal(brief.problem, is_lasting=True)
    want = brief.want(pod)
    if refusal := _block_refusal(ledger, brief):
        return refusal
    causes: Counter[Refusal] = Counter()
    for site in ledger.sites.values():
        if site.view:
            found = site.offer(want)
            is_hopeless = isinstance(found, Refusal) and found.is_lasting
            found = found if is_hopeless else site.view.constraint_refusal(pod) or found
            if isinstance(found, Fit):
                return None
            causes[found] += 1
    if not causes:
        return Refusal(f"the pod wants {want}, and no node has reported any chips", is_lasting=True)
    listed = (f"{_nodes(count)} {cause.reason}" for cause, count in causes.most_common(MOST_CAUSES))
    return Refusal(f"the pod wants {want}; {'; '.join(listed)}", all(cause.is_lasting for cause in causes))


def _block_refusal(ledger: Ledger, brief: Brief) -> Refusal | None:
    if not brief.block_size:
        return None
    views = (site.view for site in ledger.sites.values())
    sizes = Counter(view.super_pod_id for view in views if view and view.super_pod_id >= 0)
    if (largest := max(sizes.values(), default=0)) >= (1 if brief.is_soft else brief.block_size):
        return None
    found = f"the largest has {largest}" if largest else "no node is in one"
    return Refusal(f"the job wants blocks of {brief.block_size} nodes in one super pod, and {found}", True)


def _nodes(count: int) -> str:
    return "1 node has" if count == 1 else f"{count} nodes have"
