"""Which pods get a directory for hccl.json, and from which ConfigMap."""

import re
from pathlib import PurePosixPath

from npukube.kube.objects import Container, Key, Pod
from npukube.wire.pod import RANK
from npukube.wire.tablemap import MOUNT_PATH, PREFIX
from npukube.workloads.jobs import job_of
from npukube.workloads.shapes import OPT_IN_LABEL

# By these the vendor's operator finds the pods of an acjob, a vcjob, and a Deployment or StatefulSet.
_NAME_LABELS = ("training.kubeflow.org/job-name", "volcano.sh/job-name", "deploy-name")


def table_of(pod: Pod) -> Key | None:
    """Always in the pod's own namespace, whatever its labels say."""
    labels, job = pod.metadata.labels, job_of(pod)
    if job and (RANK in pod.metadata.annotations or OPT_IN_LABEL in labels):
        name = job.key.name
    else:
        name = next((labels[key] for key in _NAME_LABELS if labels.get(key)), "")
    return Key(pod.metadata.namespace, PREFIX + name) if re.fullmatch(r"[-.a-z0-9]+", name) else None


def needs_table(pod: Pod, container: Container) -> bool:
    """A workload's pod need not show yet that the workload has opted in, and no mount can be added later."""
    ours = PurePosixPath(MOUNT_PATH)
    own = (PurePosixPath("/", mount.mount_path) for mount in container.volume_mounts)
    is_in_the_way = any(ours.is_relative_to(path) or path.is_relative_to(ours) for path in own)
    return bool(job_of(pod) or table_of(pod)) and not is_in_the_way
