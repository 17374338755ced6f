"""Checks of how our scheduler is connected to the API server, kube-scheduler and Volcano."""

from collections.abc import Iterator

import msgspec
import yaml

from npukube.admin.doctor.arguments import flag_value
from npukube.admin.doctor.cluster import Cluster, created, is_volcano
from npukube.admin.doctor.findings import Problem
from npukube.admin.doctor.objects import Pod
from npukube.kube.objects import ConfigMap, Key
from npukube.wire.pod import GATE, NEEDS_CHIPS

WEBHOOKS = ("pod.npukube.io", "commit.npukube.io", "verify.npukube.io")
_VOLCANO, _DEFAULT = "volcano", "default-scheduler"


class _Plugin(msgspec.Struct):
    name: str
    arguments: dict[str, object] | None = None


class _Tier(msgspec.Struct):
    plugins: list[_Plugin] = []


class _Configuration(msgspec.Struct):
    tiers: list[_Tier]


def webhooks(cluster: Cluster) -> Iterator[Problem]:
    found = cluster.webhooks.value
    if found and not _has_scheduler(cluster):
        yield Problem(
            "Our webhooks are registered and no scheduler answers them, so no NPU pod can be made",
            "start the scheduler, or delete the webhook configurations that have them",
            ", ".join(each.name for each in found),
        )
        return
    missing = [name for name in WEBHOOKS if all(each.name != name for each in found)]
    if cluster.ours("scheduler") and missing:
        yield Problem(
            "The scheduler lacks webhooks, without which gangs are not held and Volcano's pods get no chips",
            "restore them with `helm upgrade`",
            ", ".join(missing),
            breaks=("scheduler",),
        )
    services = {Key(to.namespace, to.name) for each in found if (to := each.client_config.service)}
    for service in sorted(services - cluster.served.value):
        yield Problem(
            "The Service of our webhooks has no ready endpoint, so no NPU pod can be made",
            "see that it exists and selects the scheduler's pods, and that one of them is ready",
            str(service),
            breaks=("scheduler",),
            needs=("scheduler",),
        )


def volcano(cluster: Cluster) -> Iterator[Problem]:
    if not _has_scheduler(cluster) or not (configs := cluster.volcano_configs.value):
        return
    ours = cluster.ours("scheduler")
    is_meant = ours and flag_value(ours.arguments, "volcano-address")
    if not (is_meant or any(NEEDS_CHIPS in pod.metadata.annotations for pod in cluster.pods.value)):
        return
    plugins, where = [each for config in configs for each in _plugins(config)], str(configs[0].key)
    urls = (
        str((each.arguments or {}).get("extender.urlPrefix")) for each in plugins if each.name == "extender"
    )
    if any(each.name.startswith("volcano-npu") for each in plugins):
        cause = "Volcano has the vendor's NPU plugin, which chooses chips as our scheduler does"
        yield Problem(cause, "take the volcano-npu plugin out, or turn our scheduler off", where)
    elif not any(url.rstrip("/").endswith("/volcano") for url in urls):
        cause = "Volcano's configuration lacks our extender, so it picks nodes whose chips do not fit"
        yield Problem(cause, "add the plugin `extender` to it, as docs/install.md shows", where)


def waiting_pods(cluster: Cluster) -> Iterator[Problem]:
    waiting = [pod for pod in _npu_pods(cluster) if not pod.spec.node_name and not cluster.is_new(pod)]
    # A scheduler that finds no node says so in the condition. Volcano may leave a queued job's pods alone.
    alive = {pod.spec.scheduler_name for pod in waiting if _was_tried(pod)}
    if any(is_volcano(each) and each.status.ready_replicas for each in cluster.deployments.value):
        alive.add(_VOLCANO)
    for pod in waiting:
        gates = [gate.name for gate in pod.spec.scheduling_gates]
        if GATE in gates and not _has_scheduler(cluster):
            yield Problem(
                f"Pods have the gate {GATE}, and no scheduler of ours is there to lift it",
                "start the scheduler, or delete the pods so that they are made again without it",
                str(pod.key),
            )
        elif not gates and pod.spec.scheduler_name not in alive:
            yield Problem(
                "NPU pods name a scheduler that has not looked at them, and probably does not run",
                "start that scheduler, or correct schedulerName in the pods' template",
                str(pod.key),
                f"schedulerName is {pod.spec.scheduler_name}",
                needs=("scheduler",),
            )


def bound_pods(cluster: Cluster) -> Iterator[Problem]:
    if not _has_scheduler(cluster) or not (
        first_sign := cluster.ours("scheduler") or cluster.lease("scheduler")
    ):
        return
    ours = cluster.ours("scheduler")
    served = _served_names(ours.arguments) if ours else None
    for pod in _npu_pods(cluster):
        is_annotated = not pod.npu_resources.isdisjoint(pod.metadata.annotations)
        is_later = created(pod) >= created(first_sign)
        is_named = not cluster.named or pod.spec.node_name in cluster.named
        if pod.was_bound_by_a_scheduler and is_later and is_named and not is_annotated:
            yield Problem(
                "NPU pods are bound without our scheduler choosing their chips",
                "give their scheduler our extender, with their resource in managedResources",
                str(pod.key),
                f"{pod.spec.scheduler_name} bound it, with {', '.join(sorted(pod.npu_resources))}",
                needs=("scheduler",),
                # The administrator may have left that scheduler out on purpose.
                is_warning=served is not None and pod.spec.scheduler_name not in served,
            )


def _served_names(arguments: list[str]) -> set[str]:
    names = set(flag_value(arguments, "kube-schedulers", _DEFAULT).replace(",", " ").split())
    if profile := flag_value(arguments, "route-to"):
        names |= {profile, _DEFAULT}
    return names | {_VOLCANO} if flag_value(arguments, "volcano-address") else names


def _has_scheduler(cluster: Cluster) -> bool:
    return bool(cluster.ours("scheduler")) or cluster.is_led("scheduler")


def _npu_pods(cluster: Cluster) -> list[Pod]:
    return [pod for pod in cluster.pods.value if pod.npu_resources and not pod.is_leaving]


def _was_tried(pod: Pod) -> bool:
    """The API server itself sets the condition on a gated pod, and it stays when the gates go."""
    return bool((scheduled := pod.condition("PodScheduled")) and scheduled.reason != "SchedulingGated")


def _plugins(config: ConfigMap) -> Iterator[_Plugin]:
    for text in config.data.values():
        try:
            tiers = msgspec.convert(yaml.safe_load(text), _Configuration).tiers
        except (yaml.YAMLError, msgspec.ValidationError, RecursionError, ValueError):
            continue
        yield from (plugin for tier in tiers for plugin in tier.plugins)
