"""hccl.json, versions 1.0 and 1.2. Every scalar in it is a string."""

import msgspec

from npukube.domain.ranks import RankedChip, Server, Setting, Table, violations

INITIALIZING = b'{"status":"initializing"}'


class RankError(ValueError):
    """The message names the server and the chip."""


def encode_table(table: Table, setting: Setting) -> bytes:
    """Raises RankError, so a completed table is always a usable one."""
    if violation := next(violations(table, setting), None):
        raise RankError(violation.message)
    fields: dict[str, object] = {
        "status": "completed",
        "server_list": [_server(server) for server in table.servers],
        "server_count": str(len(table.servers)),
        "version": "1.0" if table.blocks is None else "1.2",
    }
    if table.blocks is not None:
        fields["super_pod_list"] = [
            {"super_pod_id": block.id, "server_list": [{"server_id": each} for each in block.server_ids]}
            for block in table.blocks
        ]
    return msgspec.json.encode(fields)


def _server(server: Server) -> dict[str, object]:
    optional = {
        "host_ip": server.host_ip,
        "container_ip": server.container_ip,
        "hardware_type": server.hardware_type,
    }
    return {
        "device": [_device(chip) for chip in server.chips],
        "server_id": server.id,
        **{name: value for name, value in optional.items() if value},
    }


def _device(chip: RankedChip) -> dict[str, str]:
    in_super_pod = {} if chip.super_device_id is None else {"super_device_id": chip.super_device_id}
    return {"device_id": str(chip.id), "device_ip": chip.ip or "", **in_super_pod, "rank_id": str(chip.rank)}
