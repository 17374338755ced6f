"""Every parser of text that someone else writes: a good sample, and the one error that it may raise."""

import json
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from npukube.admin import tablecheck
from npukube.domain.layouts import LayoutError
from npukube.domain.ranks import Setting
from npukube.fleet.briefs import brief_of
from npukube.installer import docker, tomltext
from npukube.installer.model import InstallError
from npukube.kube.api import ApiError, decode
from npukube.kube.objects import Loose, Metadata, Pod
from npukube.operator.jobs.ledger import LEDGER, ledger_of
from npukube.operator.jobs.plan import plan
from npukube.operator.jobs.spec import InvalidJobError, read_job
from npukube.runtime import oci, pods, quickjson, variables
from npukube.runtime.errors import HookError
from npukube.wire import (
    clusterinfo,
    cordon,
    deviceinfo,
    faultconfig,
    gojson,
    isolation,
    layouts,
    node,
    nodeconfig,
    nodeinfo,
    pod,
    storage,
    tablemap,
)
from npukube.wire.config import ConfigError
from npukube.wire.nodestate import NodeStates
from npukube.workloads.jobs import Kind
from npukube.workloads.shapes import chips_wanted, may_use_npus
from tests.operator.jobs import CHIP, acjob, role


class Parser(NamedTuple):
    read: Callable[[str], object]
    sample: str
    errors: tuple[type[Exception], ...] = ()


def _of_json(read, value, *errors):
    return Parser(read, json.dumps(value, indent=1), errors)


def _job(kind, text):
    source = decode(text.encode(), Loose)
    may_use_npus(source)
    brief = brief_of(kind, source)
    wants = brief and (brief.wants(), brief.problem, brief.minimum)
    return plan(read_job(source), {}, ledger_of(source), None, 0) if kind is Kind.ACJOB else wants


def _ledger(text):
    ledger = ledger_of(Loose(Metadata(uid="u", annotations={LEDGER: text})))
    return ledger.restarted(1e9), int(ledger.seen, 16)


def _node_state(name, key, text):
    states = NodeStates()
    states.take(name, {key: text})
    return states.get("n")


def _report(name, key, inner_key, text):
    """With the checksum put right, or nothing would get past it."""
    if isinstance(report := gojson.decode(text, object), dict):
        text = json.dumps(report | {"CheckCode": gojson.check_code(report.get(inner_key))})
    return _node_state(name, key, text)


def _bundle(text):
    try:
        document = quickjson.loads(text.encode())
    except ValueError as error:
        raise HookError(str(error)) from error
    config = oci.checked(document)
    return oci.environment(config), pods.is_in_pod(config), pods.has_chip(config), pods.take_markers(config)


def _variable(name, read):
    return lambda text: read({name: text})


_FAULT = {
    "fault_type": "CardUnhealthy",
    "npu_name": "Ascend910-1",
    "fault_level": "SeparateNPU",
    "fault_code": "80E01801",
    "fault_time_and_level_map": {"80E01801": {"fault_time": 1, "fault_level": "SeparateNPU"}},
}
_LISTS = {CHIP: "Ascend910-0", f"{CHIP}-Fault": json.dumps([_FAULT]), f"{CHIP}-Unhealthy": "Ascend910-1"}
_PART = {"DeviceType": "PSU", "DeviceId": 1, "FaultCode": ["03000009"], "FaultLevel": "SeparateFault"}
_NODE_INFO = {"NodeInfo": {"FaultDevList": [_PART], "NodeStatus": "UnHealthy"}, "CheckCode": ""}
_RULE = {"EventId": ["80E01801"], "FaultHandling": "SeparateNPU"}
_REASON = {"upgrade_time": 5, "fault_code": "1", "fault_level": "ManuallySeparateNPU", "upgrade_type": ""}
_CHIP = {"device_id": "0", "device_ip": "10.0.0.1"}
_METADATA = {"name": "j", "annotations": {"sp-block": "16"}, "labels": {"ring-controller.atlas": "x"}}
_SHARD = clusterinfo.DEVICES.shard_name(0)

PARSERS = {
    "faultCode.json": _of_json(faultconfig.parse_levels, {"SeparateNPUCodes": ["80E01801"]}, ConfigError),
    "faultCustomization.json": _of_json(
        faultconfig.parse_escalations,
        {
            "FaultFrequency": [_RULE | {"TimeWindow": 60, "Times": 2, "ReleaseTimeWindow": 60}],
            "FaultDuration": [_RULE | {"FaultTimeout": 20, "RecoverTimeout": 60}],
        },
        ConfigError,
    ),
    "NodeDConfiguration.json": _of_json(
        nodeconfig.parse_levels, {"FaultTypeCode": {"SeparateFaultCodes": ["0300000D"]}}, ConfigError
    ),
    "layout": Parser(
        layouts.parse_layout,
        "- chips: 0-3\n  templates:\n    vir02: 2\n- chips: all\n  templates: [vir04]",
        (LayoutError,),
    ),
    "isolated chips": Parser(lambda text: isolation.parse_list(text).chips, "Ascend910-1,\nAscend910-2"),
    "isolation reasons": _of_json(partial(isolation.isolating_codes, chip=1), {"Ascend910-1": [_REASON]}),
    "cordon": _of_json(
        lambda text: int(cordon.maintenance_of({cordon.MAINTENANCE: text}).since), {"reason": "x", "since": 5}
    ),
    "base infos": _of_json(
        lambda text: node.read_base_infos({node.BASE_INFOS: text}),
        {"Ascend910-0": {"IP": "10.0.0.1", "SuperDeviceID": 1}},
    ),
    "pod configuration": _of_json(pod.read_configuration, {"devices": [_CHIP], "super_pod_id": 1}),
    "stamp": _of_json(
        lambda text: tablemap.stamp_of({tablemap.STAMP: text}, {tablemap.VERSION_FILE: "1"}),
        {"format": 1, "version": "1", "sha256": "", "pods": "", "parts": ["a"]},
    ),
    "ledger": _of_json(_ledger, {"uid": "u", "generation": 1, "seen": "f", "restartedAt": 1, "pause": 1}),
    "device-info": _of_json(
        partial(_report, deviceinfo.name_for("n"), deviceinfo.REPORT_KEY, "DeviceInfo"),
        {"DeviceInfo": {"DeviceList": _LISTS, "UpdateTime": 1}, "SuperPodID": 1},
    ),
    "node-info": _of_json(
        partial(_report, nodeinfo.name_for("n"), nodeinfo.REPORT_KEY, "NodeInfo"), _NODE_INFO
    ),
    "own node-info": _of_json(nodeinfo.decode, _NODE_INFO),
    "cluster-info": _of_json(
        partial(_node_state, _SHARD, _SHARD),
        {deviceinfo.name_for("n"): {"DeviceList": _LISTS, "UpdateTime": 1}},
    ),
    "storage status": Parser(
        lambda text: storage.parse_status(storage.DPC, text.encode()),
        "[instidx=1]\nDPC_INTERNAL_ERROR: 0\nDPC_PROCESS_ERROR: -1",
        (storage.BadStatusError,),
    ),
    "AscendJob": _of_json(
        partial(_job, Kind.ACJOB),
        acjob(labels={"fault-retry-times": "1"}, backoffLimit=1, activeDeadlineSeconds=9),
        ApiError,
        InvalidJobError,
    ),
    "Volcano job": _of_json(
        partial(_job, Kind.VCJOB),
        {"metadata": _METADATA, "spec": {"minAvailable": 2, "tasks": [role(2) | {"name": "t"}]}},
        ApiError,
    ),
    "Deployment": _of_json(
        partial(_job, Kind.DEPLOYMENT), {"metadata": _METADATA, "spec": role(2)}, ApiError
    ),
    "pod": _of_json(
        lambda text: chips_wanted(decode(text.encode(), Pod)),
        {"metadata": {}, **role(chips="8")["template"]},
        ApiError,
    ),
    "hccl.json": _of_json(
        lambda text: tablecheck.check(text.encode(), Setting()),
        {
            "status": "completed",
            "version": "1.0",
            "server_count": "1",
            "server_list": [{"server_id": "a", "device": [_CHIP | {"rank_id": "0"}]}],
        },
    ),
    "config.json": _of_json(
        _bundle,
        {
            "process": {"env": ["A=b"]},
            "annotations": {"a": "b"},
            "mounts": [{"source": "/a", "destination": "/b"}],
            "linux": {"cgroupsPath": "/", "devices": [{"type": "c", "path": "/dev/davinci0"}]},
        },
        HookError,
    ),
    "daemon.json": _of_json(
        docker.remove_runtime, {"runtimes": {"npukube": {"path": "/a"}}, "debug": True}, InstallError
    ),
    "config.toml": Parser(tomltext.parse, 'version = 2\n[plugins."a.b"]\nc = [1]', (InstallError,)),
    variables.VISIBLE_DEVICES: Parser(variables.parse_devices, "0-3,Ascend910-5", (HookError,)),
    **{
        name: Parser(_variable(name, read), sample, (HookError,))
        for name, read, sample in (
            (variables.OPTIONS, variables.options, "NODRV,VIRTUAL"),
            (variables.MOUNTS, variables.list_names, "base,more"),
            (variables.VNPU_SPECS, variables.template, "vir04"),
            ("DISABLE_UB_MOUNT", partial(variables.switch, name="DISABLE_UB_MOUNT"), "True"),
        )
    },
}
