"""Workloads and their pods as plain dictionaries, for the API server or for decoding."""

import json
import uuid

import msgspec

from npukube.kube.objects import Loose, Pod
from npukube.operator.tables.verdicts import judge
from npukube.workloads.jobs import Kind
from npukube.workloads.ranking import member_of
from npukube.workloads.shapes import shape_of

RESOURCE = "huawei.com/Ascend910"
CONFIGURATION = "ascend.kubectl.kubernetes.io/ascend-910-configuration"
RANK = "hccl/rankIndex"
OPT_IN = {"ring-controller.atlas": "ascend-910b"}


def template(chips, resource=RESOURCE, labels=None, env=(), **spec):
    limits = {"limits": {resource: chips}} if chips else {}
    container = {"name": "ascend", "image": "none", "resources": limits, "env": list(env)}
    return {"metadata": {"labels": labels or {}}, "spec": {"containers": [container], **spec}}


def workload(kind, name, spec, labels=OPT_IN, annotations=None):
    metadata = {"name": name, "labels": labels, "annotations": annotations or {}}
    return {"apiVersion": kind.api_version, "kind": kind.title, "metadata": metadata, "spec": spec}


def replicated(name, replicas, chips, kind=Kind.DEPLOYMENT, labels=OPT_IN, annotations=None, **fields):
    selector = {"set": name}
    spec = {"replicas": replicas, "selector": {"matchLabels": selector}}
    return workload(
        kind, name, spec | {"template": template(chips, labels=selector, **fields)}, labels, annotations
    )


def vcjob(name, tasks, annotations=None, labels=OPT_IN, **fields):
    """`tasks` has replicas and chips by name."""
    specs = [
        {"name": task, "replicas": replicas, "template": template(chips, **fields)}
        for task, (replicas, chips) in tasks.items()
    ]
    return workload(Kind.VCJOB, name, {"tasks": specs}, labels, annotations)


def acjob(name, roles, framework="pytorch", **fields):
    specs = {
        role: {"replicas": replicas, "template": template(chips, **fields)}
        for role, (replicas, chips) in roles.items()
    }
    return workload(Kind.ACJOB, name, {"replicaSpecs": specs}, {"framework": framework})


def running_pod(job, name, node, chips, rank=None, addresses=None, super_pod=-2, annotations=None):
    """On node number `node`, as its device plugin and kubelet leave it."""
    owner = {"apiVersion": job["apiVersion"], "kind": job["kind"], "name": job["metadata"]["name"]}
    if job["kind"] == "Deployment":
        owner |= {"kind": "ReplicaSet", "name": f"{owner['name']}-5d4f"}
    addresses = addresses or [f"10.{node >> 8}.{node & 255}.{chip}" for chip in chips]
    devices = [
        {"device_id": str(chip), "device_ip": address, "super_device_id": str(node * 16 + chip)}
        for chip, address in zip(chips, addresses, strict=True)
    ]
    host = f"172.16.{node >> 8}.{node & 255}"
    configuration = {"pod_name": name, "host_ip": host, "super_pod_id": super_pod, "devices": devices}
    return {
        "metadata": {
            "namespace": "default",
            "name": name,
            "uid": str(uuid.uuid5(uuid.NAMESPACE_DNS, name)),
            "labels": {"pod-template-hash": "5d4f"},
            "annotations": {CONFIGURATION: json.dumps(configuration)}
            | ({} if rank is None else {RANK: str(rank)})
            | (annotations or {}),
            "ownerReferences": [owner | {"uid": job["metadata"].get("uid", "job"), "controller": True}],
        },
        "spec": template(str(len(chips)))["spec"] | {"nodeName": f"node{node}"},
        "status": {"phase": "Running", "hostIP": host, "podIP": f"192.168.{node & 255}.{chips[0]}"},
    }


def ranks_of(table):
    """For each server, its chips and their ranks."""
    return [
        [(int(device["device_id"]), int(device["rank_id"])) for device in server["device"]]
        for server in table["server_list"]
    ]


def verdict_on(job, pods):
    kind = kind_of(job)
    stored = job | {"metadata": job["metadata"] | {"namespace": "default", "uid": "job"}}
    shape = shape_of(kind, msgspec.convert(stored, Loose))
    decoded = (msgspec.convert(pod, Pod) for pod in pods)
    return shape, judge(shape, {pod.key: pod for pod in decoded if member_of(pod) == shape.ref})


def kind_of(job):
    return next(kind for kind in Kind if kind.title == job["kind"])
