"""The permissions that each daemon needs. A test keeps them equal to the chart's."""

from typing import NamedTuple

_READ = "get list watch"
_REPORTS = f"{_READ} create update"
_GROUPS = {
    "leases": "coordination.k8s.io",
    **dict.fromkeys(("daemonsets", "deployments", "replicasets", "statefulsets"), "apps"),
    "ascendjobs": "mindxdl.gitee.com",
    "jobs": "batch.volcano.sh",
    **dict.fromkeys(("podgroups", "queues"), "scheduling.volcano.sh"),
}


def _election(component: str) -> dict[str, str]:
    return {"leases": "create", f"leases=npukube-{component}": "get update"}


# By component, then namespace ("" is all of them), then resource ("kind=name" is one object).
# The plugin's reading of rank tables is left out, since its namespaces are the administrator's choice.
_NEEDED: dict[str, dict[str, dict[str, str]]] = {
    "device-plugin": {
        "": {"nodes": _READ, "nodes/status": "patch", "pods": f"{_READ} patch", "events": "create"},
        "kube-system": {"configmaps": _REPORTS},
    },
    "noded": {
        "": {"nodes": _READ, "nodes/status": "patch"},
        "default": {"events": "create"},
        "mindx-dl": {"configmaps": f"{_REPORTS} delete", "leases": "create patch", "daemonsets=noded": "get"},
    },
    "clusterd": {
        "": {"nodes": "list watch"},
        "default": {"events": "create"},
        "kube-system": {"configmaps": _READ},
        "mindx-dl": {
            "configmaps": f"{_REPORTS} delete",
            **_election("clusterd"),
            "leases": f"{_READ} create",
        },
    },
    "operator": {
        "": {
            "ascendjobs": f"{_READ} patch delete",
            **dict.fromkeys(("ascendjobs/status", "ascendjobs/finalizers"), "update"),
            **dict.fromkeys(("jobs", "deployments", "statefulsets", "queues"), "list watch"),
            **dict.fromkeys(("podgroups", "pods"), f"{_READ} create patch delete"),
            "services": f"{_READ} create delete",
            "configmaps": _REPORTS,
            "nodes": "get",
            "events": "create",
        },
        "mindx-dl": _election("operator"),
    },
    "scheduler": {
        "": {
            **dict.fromkeys(("nodes", "ascendjobs", "jobs", "deployments", "statefulsets"), "list watch"),
            "pods": f"{_READ} patch delete",
            "pods/status": "patch",
            "pods/binding": "create",
            "events": "create",
        },
        "kube-system": {"configmaps": "list watch"},
        "mindx-dl": {"configmaps": "list watch", **_election("scheduler")},
    },
}


class Permission(NamedTuple):
    """Named as in a SubjectAccessReview."""

    namespace: str
    group: str
    resource: str
    subresource: str
    name: str
    verb: str

    def __str__(self) -> str:
        target = "/".join(filter(None, (self.resource, self.subresource, self.name)))
        return f"{self.verb} {target}" + (f" in {self.namespace}" if self.namespace else "")


def needed_by(component: str) -> list[Permission]:
    needed = []
    for namespace, rules in _NEEDED.get(component, {}).items():
        for target, verbs in rules.items():
            path, _, name = target.partition("=")
            resource, _, subresource = path.partition("/")
            group = _GROUPS.get(resource, "")
            needed += [Permission(namespace, group, resource, subresource, name, v) for v in verbs.split()]
    return needed
