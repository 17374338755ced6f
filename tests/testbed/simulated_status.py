"""What a kubelet writes into a pod's status."""

import time

from npukube.kube.objects import timestamp


def running(pod: dict, host_ip: str, pod_ip: str) -> dict:
    now = timestamp(time.time())
    return {
        "phase": "Running",
        "startTime": now,
        "hostIP": host_ip,
        "hostIPs": [{"ip": host_ip}],
        "podIP": pod_ip,
        "podIPs": [{"ip": pod_ip}],
        "conditions": _conditions("True", now),
        "containerStatuses": _containers(pod, state={"running": {"startedAt": now}}, ready=True),
    }


def rejected(message: str) -> dict:
    return {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": message}


def ended(pod: dict, exit_code: int) -> dict:
    return {
        "phase": "Failed" if exit_code else "Succeeded",
        "conditions": _conditions("False", timestamp(time.time())),
        "containerStatuses": _containers(pod, state=_terminated(exit_code), ready=False),
    }


def after_exit(pod: dict, exit_code: int) -> dict:
    """The pod's restart policy decides whether it ends, or its containers are at once running again."""
    policy = pod["spec"]["restartPolicy"]
    if policy == "Never" or (policy == "OnFailure" and not exit_code):
        return ended(pod, exit_code)
    return {
        "containerStatuses": [
            each | {"restartCount": each["restartCount"] + 1, "lastState": _terminated(exit_code)}
            for each in pod["status"]["containerStatuses"]
        ]
    }


def _terminated(exit_code: int) -> dict:
    reason = "Error" if exit_code else "Completed"
    return {"terminated": {"exitCode": exit_code, "reason": reason, "finishedAt": timestamp(time.time())}}


def _conditions(ready: str, now: str) -> list[dict]:
    states = {"Initialized": "True", "ContainersReady": ready, "Ready": ready}
    return [{"type": kind, "status": status, "lastTransitionTime": now} for kind, status in states.items()]


def _containers(pod: dict, state: dict, ready: bool) -> list[dict]:
    restarts = {each["name"]: each["restartCount"] for each in pod["status"].get("containerStatuses", ())}
    common = {"imageID": "", "state": state, "ready": ready, "started": ready}
    return [
        common | {"name": each["name"], "image": each["image"], "restartCount": restarts.get(each["name"], 0)}
        for each in pod["spec"]["containers"]
    ]
