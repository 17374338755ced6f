"""Reads the cluster once. A read that fails costs only the checks that need it."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from http import HTTPStatus
from typing import TypeVar

from npukube.admin.doctor import objects
from npukube.admin.doctor.cluster import NAMESPACE, Cluster, is_vendors_plugin, is_volcano
from npukube.admin.doctor.findings import Fact, UnknownError
from npukube.admin.doctor.objects import Pod, Webhook, Workload
from npukube.admin.doctor.rules import Permission, needed_by
from npukube.admin.names import no_such_node
from npukube.admin.objects import FullNode, component_of
from npukube.admin.reading import list_of
from npukube.kube.api import Api, ApiError, decode
from npukube.kube.fields import Fields
from npukube.kube.informer import selector
from npukube.kube.leases import Lease
from npukube.kube.objects import ConfigMap, Key, Named
from npukube.kube.paths import collection_path
from npukube.kube.reads import find
from npukube.wire import clusterinfo, deviceinfo, nodeinfo

T = TypeVar("T")

CONCURRENT_REVIEWS = 8
_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"


class _Verdict(Fields, frozen=True):
    allowed: bool = False


class _Review(Fields, frozen=True):
    status: _Verdict


class _Discovery(Fields, frozen=True):
    resources: tuple[Named, ...] = ()


async def gather_cluster(api: Api, named: Collection[str], clock: Callable[[], float]) -> Cluster:
    """Raises ApiError if there is no cluster, or if it does not accept the credentials."""
    # Before the reads, so that a slow one makes no Lease look old.
    now = clock()
    try:
        nodes = Fact(await list_of(api, FullNode, "nodes"))
    except ApiError as error:
        if not error.is_refusal:
            raise
        nodes = Fact(UnknownError(str(error)))
    else:
        known = {node.metadata.name for node in nodes.value}
        if unknown := set(named) - known:
            raise no_such_node(min(unknown), known)
    reports = {"namespace": deviceinfo.NAMESPACE, "labels": selector(deviceinfo.LABELS)}
    deployments, webhooks, device_reports, config_maps, leases, pods = await asyncio.gather(
        _fact(list_of(api, Workload, "deployments", keep=lambda each: each.spec.replicas)),
        _fact(_webhooks(api)),
        _fact(list_of(api, ConfigMap, "configmaps", **reports)),
        _fact(list_of(api, ConfigMap, "configmaps", namespace=NAMESPACE, keep=_is_about_nodes)),
        _fact(list_of(api, Lease, "leases", namespace=NAMESPACE)),
        _fact(list_of(api, Pod, "pods", keep=_matters)),
    )
    derived = await asyncio.gather(
        _fact(_served(api, webhooks)),
        _fact(_job_resources(api)),
        _fact(_denied(api, deployments)),
        _fact(_volcano_configs(api, deployments)),
    )
    return Cluster(
        now, named, nodes, pods, deployments, device_reports, config_maps, leases, webhooks, *derived
    )


async def _fact(reading: Awaitable[T]) -> Fact[T]:
    try:
        return Fact(await reading)
    except (ApiError, UnknownError) as error:
        return Fact(UnknownError(str(error)))


def _matters(pod: Pod) -> bool:
    return not pod.has_ended and bool(pod.npu_resources or component_of(pod) or is_vendors_plugin(pod))


def _is_about_nodes(found: ConfigMap) -> bool:
    return found.metadata.name.startswith(nodeinfo.PREFIX) or bool(clusterinfo.family_of(found.metadata.name))


async def _webhooks(api: Api) -> list[Webhook]:
    return [
        webhook
        for kind in ("mutating", "validating")
        for each in await list_of(api, objects.WebhookConfiguration, f"{kind}webhookconfigurations")
        for webhook in each.webhooks
        if webhook.name.endswith(".npukube.io")
    ]


async def _served(api: Api, webhooks: Fact[list[Webhook]]) -> set[Key]:
    served = set()
    for service in {each.client_config.service for each in webhooks.value}:
        if service:
            scope = {"namespace": service.namespace, "labels": f"kubernetes.io/service-name={service.name}"}
            slices = await list_of(api, objects.EndpointSlice, "endpointslices", **scope)
            if any(endpoint.conditions.ready for each in slices for endpoint in each.endpoints or ()):
                served.add(Key(service.namespace, service.name))
    return served


async def _job_resources(api: Api) -> set[str]:
    """From discovery, which needs no permission."""
    try:
        answer = await api.request("GET", collection_path("ascendjobs").rpartition("/")[0])
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        return set()
    return {each.name for each in decode(answer, _Discovery).resources}


async def _denied(api: Api, deployments: Fact[list[Workload]]) -> Mapping[tuple[str, Key], list[Permission]]:
    turns = asyncio.Semaphore(CONCURRENT_REVIEWS)

    async def allows(account: Key, permission: Permission) -> bool:
        everyone = "system:serviceaccounts"
        spec = {
            "user": f"system:serviceaccount:{account.namespace}:{account.name}",
            "groups": [everyone, f"{everyone}:{account.namespace}", "system:authenticated"],
            "resourceAttributes": permission._asdict(),
        }
        async with turns:
            answer = await api.request("POST", _REVIEWS, {"spec": spec})
        return decode(answer, _Review).status.allowed

    denied = {}
    for each in (*deployments.value, *await list_of(api, Workload, "daemonsets")):
        account = Key(each.metadata.namespace, each.spec.template.spec.service_account_name)
        if needed := needed_by(component_of(each)):
            # One alone first: if we may not ask, that is the only refusal in the audit log.
            verdicts = [await allows(account, needed[0])]
            verdicts += await asyncio.gather(*(allows(account, permission) for permission in needed[1:]))
            refused = zip(needed, verdicts, strict=True)
            denied[component_of(each), account] = [what for what, is_allowed in refused if not is_allowed]
    return denied


async def _volcano_configs(api: Api, deployments: Fact[list[Workload]]) -> list[ConfigMap]:
    keys = [
        Key(each.metadata.namespace, volume.config_map.name)
        for each in filter(is_volcano, deployments.value)
        for volume in each.spec.template.spec.volumes
        if volume.config_map
    ]
    return [found for key in keys if (found := await find(api, ConfigMap, "configmaps", key))]
