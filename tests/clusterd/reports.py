"""What nodes write, made without the product's encoders."""

import hashlib
import json

R = "huawei.com/Ascend910"
DEVICE_PREFIX, NODE_PREFIX = "mindx-dl-deviceinfo-", "mindx-dl-nodeinfo-"
NODES_NAME = "cluster-info-node-cm"


def compact(value):
    return json.dumps(value, separators=",:")


def signed(key, inner, **outer):
    return compact({key: inner, "CheckCode": hashlib.sha256(compact(inner).encode()).hexdigest(), **outer})


def chips(numbers):
    return ",".join(sorted(f"Ascend910-{number}" for number in numbers))


def chip_fault(device, code="80E3A201", level="SeparateNPU"):
    return {
        "fault_type": "CardUnhealthy",
        "npu_name": device,
        **dict.fromkeys(("large_model_fault_level", "fault_level", "fault_handling"), level),
        "fault_code": code,
        "fault_time_and_level_map": {code: {"fault_time": 1_800_000_000_500, "fault_level": level}},
    }


def device_data(free=range(8), unhealthy=(), time=1_800_000_000, extra=None, switch=None, **outer):
    lists = {
        R: chips(free),
        f"{R}-Unhealthy": chips(unhealthy),
        f"{R}-NetworkUnhealthy": "",
        f"{R}-Recovering": "",
        f"{R}-Fault": compact([chip_fault(f"Ascend910-{number}") for number in unhealthy]),
    } | (extra or {})
    inner = {"DeviceList": dict(sorted(lists.items())), "UpdateTime": time}
    data = {"DeviceInfoCfg": signed("DeviceInfo", inner, **{"SuperPodID": 7, "ServerIndex": 3} | outer)}
    return data | ({"SwitchInfoCfg": compact(switch)} if switch else {})


def switch_report(level="", status="Healthy"):
    times = {"[0x00f1ff09]_1_2": {"fault_time": 1_800_000_000_000, "fault_level": level}} if level else {}
    return {
        "FaultCode": [],
        "FaultLevel": level,
        "UpdateTime": 5,
        "NodeStatus": status,
        "FaultTimeAndLevelMap": times,
    }


def node_data(level="SeparateFault", status="UnHealthy", parts=1):
    faulty = [
        {"DeviceType": "PSU", "DeviceId": number, "FaultCode": ["03000009"], "FaultLevel": level}
        for number in range(parts)
    ]
    inner = {"FaultDevList": faulty, "NodeStatus": status}
    return {"NodeInfo": signed("NodeInfo", inner), "updateTime": "2027-01-15T08:00:00Z"}


def spoiled(data):
    """Changed after it was signed."""
    return {
        key: text.replace("Ascend910-0", "Ascend910-9").replace("PSU", "Fan") for key, text in data.items()
    }
