"""What the scheduler's flags decide."""

from typing import NamedTuple

from npukube.kube.objects import Pod
from npukube.wire.pod import GATE

COMPONENT = "npukube-scheduler"


class Settings(NamedTuple):
    kube_schedulers: frozenset[str]  # The names of kube-scheduler's profiles, as opposed to Volcano.
    route_to: str = ""  # A profile that takes over the NPU pods of the default scheduler.
    gang_timeout: float = 60

    def is_for_kube_scheduler(self, pod: Pod) -> bool:
        return pod.spec.scheduler_name in self.kube_schedulers


def is_gated(pod: Pod) -> bool:
    return any(gate.name == GATE for gate in pod.spec.scheduling_gates)
