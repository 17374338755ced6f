"""Checks of the daemons that run once in a cluster, and of every daemon's permissions."""

from collections.abc import Iterator

from npukube.admin.doctor.arguments import flag_value, is_off
from npukube.admin.doctor.cluster import NAMESPACE, VENDORS_DEPLOYMENTS, Cluster
from npukube.admin.doctor.findings import Problem, UnknownError
from npukube.admin.objects import component_of


def permissions(cluster: Cluster) -> Iterator[Problem]:
    for (component, account), denied in cluster.denied.value.items():
        if denied:
            # A daemon works without its events.
            is_vital = any(each.resource != "events" for each in denied)
            yield Problem(
                "A daemon's service account lacks permissions",
                "restore the chart's roles with `helm upgrade`, or apply the plain manifest again",
                str(account),
                "may not " + ", ".join(map(str, denied)),
                breaks=(component,) * is_vital,
            )


def crd(cluster: Cluster) -> Iterator[Problem]:
    if not (cluster.ours("operator") or cluster.vendors("operator")):
        return
    served, fix = cluster.job_resources.value, "kubectl apply -f deploy/helm/npukube/crds"
    if "ascendjobs" not in served:
        yield Problem("The operator runs without the AscendJob CRD", fix, "ascendjobs.mindxdl.gitee.com")
    elif "ascendjobs/status" not in served:
        yield Problem("The AscendJob CRD has no status subresource", fix, "ascendjobs.mindxdl.gitee.com")


def writers(cluster: Cluster) -> Iterator[Problem]:
    for component in VENDORS_DEPLOYMENTS:
        if (theirs := cluster.vendors(component)) and (cluster.ours(component) or cluster.is_led(component)):
            yield Problem(
                f"Our {component} and the vendor's both run, and undo each other's writes",
                f"kubectl -n {NAMESPACE} scale deployment {theirs.metadata.name} --replicas=0, "
                f"or set {component}.enabled=false in the chart",
                str(theirs.key),
                breaks=(component,),
            )


def leaders(cluster: Cluster) -> Iterator[Problem]:
    elsewhere = []
    for component in ("clusterd", "operator", "scheduler"):
        if not (ours := cluster.ours(component)) or cluster.is_new(ours):
            continue
        if is_off(ours.arguments, "leader-elect"):
            works = ours.status.ready_replicas > 0
        elif flag_value(ours.arguments, "lease-namespace", NAMESPACE) == NAMESPACE:
            works = cluster.is_led(component)
        else:
            elsewhere.append(component)
            continue
        if not works:
            pods = [pod for pod in cluster.pods.otherwise([]) if component_of(pod) == component]
            states = (f"pod {pod.metadata.name}: {pod.obstacle or 'Running'}" for pod in pods)
            yield Problem(
                f"No {component} is leading, so none of its work is done",
                f"read `kubectl -n {ours.key.namespace} describe deployment {ours.key.name}` and its log",
                str(ours.key),
                "; ".join(states),
                breaks=(component,),
                needs=(component,),
            )
    if elsewhere:
        raise UnknownError(f"the Lease of {', '.join(elsewhere)} is not in {NAMESPACE}")
