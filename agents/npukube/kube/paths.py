"""Where objects live in the API."""

from urllib.parse import quote

from npukube.kube.objects import Key

_CUSTOM = {
    "ascendjobs": "/apis/mindxdl.gitee.com/v1",
    "jobs": "/apis/batch.volcano.sh/v1alpha1",  # Volcano's. We never touch those of Kubernetes.
    "podgroups": "/apis/scheduling.volcano.sh/v1beta1",
    "queues": "/apis/scheduling.volcano.sh/v1beta1",
}
_GROUPS = {
    **dict.fromkeys(("daemonsets", "deployments", "replicasets", "statefulsets"), "/apis/apps/v1"),
    "leases": "/apis/coordination.k8s.io/v1",
    "endpointslices": "/apis/discovery.k8s.io/v1",
    **{
        f"{kind}webhookconfigurations": "/apis/admissionregistration.k8s.io/v1"
        for kind in ("mutating", "validating")
    },
    **_CUSTOM,
}


def is_custom(path: str) -> bool:
    return path.startswith(tuple(_CUSTOM.values()))


def collection_path(plural: str, namespace: str = "") -> str:
    scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
    return f"{_GROUPS.get(plural, '/api/v1')}{scope}/{plural}"


def object_path(plural: str, key: Key) -> str:
    return f"{collection_path(plural, key.namespace)}/{quote(key.name, safe='')}"
