"""The variables by which a job's processes find each other."""

from typing import Any, NamedTuple

from npukube.kube.objects import Key
from npukube.operator.jobs.spec import ANY_CHIP, Job, Slot, npus_of
from npukube.wire.pod import BLOCK

CLUSTERD = Key("mindx-dl", "clusterd-grpc-svc")
CLUSTERD_DOMAIN = f"{CLUSTERD.name}.{CLUSTERD.namespace}.svc.cluster.local"


class Field(NamedTuple):
    """A value that the kubelet takes from the pod."""

    path: str


OWN_ADDRESS = Field("status.podIP")


class Addresses(NamedTuple):
    leader: str = ""
    port: int = 0
    clusterd: str = ""


def annotation_field(name: str) -> Field:
    return Field(f"metadata.annotations['{name}']")


def entry(name: str, value: object) -> dict[str, Any]:
    if isinstance(value, Field):
        return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": value.path}}}
    return {"name": name, "value": str(value).lower() if isinstance(value, bool) else str(value)}


def variables(job: Job, slot: Slot, addresses: Addresses, knows_blocks: bool) -> dict[str, object]:
    """`knows_blocks` says that the pod's scheduler annotates it with its super-pod block."""
    servers = {
        "MINDX_SERVER_IP": addresses.clusterd or CLUSTERD_DOMAIN,
        "MINDX_SERVER_DOMAIN": CLUSTERD_DOMAIN,
    }
    if job.is_mindie:
        return {"MINDX_TASK_ID": job.labels["jobID"], "APP_TYPE": job.labels["app"], **servers}
    if not job.leader:
        return {}
    return {
        "MINDX_TASK_ID": job.source.metadata.uid,
        **servers,
        "HostNetwork": slot.role.template["spec"].get("hostNetwork") is True,
        "REPLICA_TYPE": slot.role.type,
        **({"HCCL_LOGIC_SUPERPOD_ID": _block(job, slot, knows_blocks)} if slot.role.chips else {}),
        **(_framework(job, slot, addresses) if job.chips else {}),
    }


def _block(job: Job, slot: Slot, knows_blocks: bool) -> int | Field:
    is_soft = job.has_soft_blocks and ANY_CHIP not in npus_of(slot.role.main)
    if is_soft and knows_blocks:
        return annotation_field(BLOCK)
    return job.rank_of(slot) // max(1, job.block_chips // slot.role.chips) if job.block_chips else 0


def _framework(job: Job, slot: Slot, addresses: Addresses) -> dict[str, object]:
    role, rank, world = slot.role, job.rank_of(slot), job.world_size
    # Start scripts divide by this, so a pod with no chips is told the number of those that have some.
    local = role.chips or max(each.chips for each in job.roles)
    # These two listen on the address that they are given, and nobody can listen on a Service's.
    host = OWN_ADDRESS if role.is_leader else addresses.leader
    sizes: dict[str, object]
    places: dict[str, object]
    match job.framework:
        case "pytorch":
            local_ranks = ",".join(map(str, range(local)))
            sizes = {"WORLD_SIZE": world, "LOCAL_WORLD_SIZE": local, "LOCAL_RANK": local_ranks}
            places = {"MASTER_ADDR": addresses.leader, "MASTER_PORT": addresses.port, "RANK": rank}
        case "mindspore":
            sizes = {"MS_WORKER_NUM": world, "MS_LOCAL_WORKER": local}
            places = {
                "MS_SCHED_HOST": host,
                "MS_SCHED_PORT": addresses.port,
                "MS_ROLE": "MS_SCHED" if role.is_leader else "MS_WORKER",
                "MS_NODE_RANK": rank,
                "MS_SERVER_NUM": 0,
                "NPU_POD": role.chips > 0,
            }
        case _:
            sizes = {"CM_WORKER_SIZE": world, "CM_LOCAL_WORKER": local}
            places = {
                "CM_CHIEF_IP": host,
                "CM_CHIEF_PORT": addresses.port,
                "CM_CHIEF_DEVICE": 0,
                "CM_RANK": rank,
                "CM_WORKER_IP": OWN_ADDRESS,
            }
    return places | sizes if world else places
