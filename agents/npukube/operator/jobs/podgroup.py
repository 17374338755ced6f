"""A job's PodGroup, by which Volcano admits and places its pods together."""

import math
import re
from collections import defaultdict
from fractions import Fraction

from npukube.kube.objects import Key, Loose
from npukube.operator.jobs.ledger import OWN_ANNOTATIONS
from npukube.operator.jobs.manifests import Json, owned_metadata
from npukube.operator.jobs.spec import InvalidJobError, Job, Role

_NOT_COPIED = (*OWN_ANNOTATIONS, "kubectl.kubernetes.io/last-applied-configuration")
_QUANTITY = re.compile(
    r"(\+?(?:\d{1,20}\.?\d{0,20}|\.\d{1,20})(?:[eE][-+]?\d{1,2})?)([KMGTPE]i|[numkMGTPE]?)"
)
_UNITS = {
    **{unit: Fraction(1000) ** power for power, unit in enumerate(("n", "u", "m", "", *"kMGTPE"), -3)},
    **{f"{unit}i": Fraction(1024) ** power for power, unit in enumerate("KMGTPE", 1)},
}


def group_key(source: Loose) -> Key:
    return Key(source.metadata.namespace, f"{source.metadata.name}-{source.metadata.uid}")


def pod_group(job: Job) -> Json:
    policy, metadata = job.policy.scheduling_policy, job.source.metadata
    # A job that is scaled down below its minimum could never be placed.
    members = job.size if policy.min_available is None else min(policy.min_available, job.size)
    annotations = {name: text for name, text in metadata.annotations.items() if name not in _NOT_COPIED}
    names = {"queue": policy.queue, "priorityClassName": policy.priority_class}
    # Volcano's watch could not decode a PodGroup with a malformed quantity.
    for quantity in (policy.min_resources or {}).values():
        _amount(quantity, "spec.runPolicy.schedulingPolicy.minResources")
    return {
        "apiVersion": "scheduling.volcano.sh/v1beta1",
        "kind": "PodGroup",
        "metadata": owned_metadata(job.source, group_key(job.source), metadata.labels)
        | {"annotations": annotations},
        "spec": {
            "minMember": members,
            "minTaskMember": {role.name: role.replicas for role in job.roles},
            "minResources": _resources(job, members)
            if policy.min_resources is None
            else policy.min_resources,
            **{field: name for field, name in names.items() if name},
        },
    }


def resizing(group: Loose, wanted: Json) -> Json | None:
    """The patch, if the job has been scaled. Quantities are not compared, since Volcano respells them."""
    spec, tasks = wanted["spec"], group.spec.get("minTaskMember", {})
    if (group.spec.get("minMember", 0), tasks) == (spec["minMember"], spec["minTaskMember"]):
        return None
    maps = ("minTaskMember", "minResources")
    replaced = {name: dict.fromkeys(group.spec.get(name, ())) | spec[name] for name in maps}
    return {"spec": {"minMember": spec["minMember"], **replaced}}


def _resources(job: Job, members: int) -> dict[str, str]:
    total: dict[str, Fraction] = defaultdict(Fraction)
    for role in job.roles:
        pods = min(role.replicas, members)
        members -= pods
        for name, amount in _requests(role) if pods else ():
            total[name] += pods * amount
    return {
        name: str(amount) if amount.denominator == 1 else f"{math.ceil(amount * 1000)}m"
        for name, amount in total.items()
    }


def _requests(role: Role) -> list[tuple[str, Fraction]]:
    path = f"{role.path}.template.spec.containers: resources"
    found = []
    for container in role.template["spec"]["containers"]:
        resources = container.get("resources") or {}
        if not isinstance(requests := resources.get("requests", {}), dict):
            raise InvalidJobError(f"{path}.requests is not a map")
        # A limit stands for a request that is left out.
        for name, quantity in ((resources.get("limits") or {}) | requests).items():
            found.append((name, _amount(quantity, f"{path}: {name}")))
    return found


def _amount(quantity: object, path: str) -> Fraction:
    if not (match := _QUANTITY.fullmatch(str(quantity))):
        raise InvalidJobError(f"{path}: {str(quantity)[:40]!r} is not a quantity")
    return Fraction(match[1]) * _UNITS[match[2]]
