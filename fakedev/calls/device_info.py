"""dcmi_get_device_info, which is many calls behind one symbol."""

import ctypes
from functools import lru_cache

from fakedev import slicing
from fakedev.calls.answers import Out, require
from fakedev.errors import RefusedError
from fakedev.profiles import Profile
from fakedev.state import Chip, NodeState, Slice
from npukube.domain.families import ASCEND_A2, ASCEND_A3
from npukube.domain.templates import Units
from npukube.driver import abi
from npukube.driver.abi import Code

_SERVERS_PER_SUPER_POD = 48
# All ones, which as a float is a NaN.
_NOT_REPORTED = ctypes.c_float.from_buffer_copy(b"\xff" * 4).value


def get_device_info(node: NodeState, chip: Chip, main: int, sub: int, buffer: int, size: Out) -> None:
    command = main, sub
    if command == abi.TOTAL_RESOURCE:
        answer = _total_resource(node.profile_of(chip), chip.slices)
    elif command == abi.FREE_RESOURCE:
        answer = bytes(_free_resource(node, chip))
    elif command in (abi.VNPU_RESOURCE, abi.VNPU_ACTIVITY):
        require(size[0] >= ctypes.sizeof(abi.VdevQuery), Code.BAD_PARAMETER)
        piece = slicing.find_slice(node, chip, abi.VdevQuery.from_address(buffer).vdev_id)
        answer = bytes(_vnpu(piece) if command == abi.VNPU_RESOURCE else _vnpu_activity(node, piece))
    elif command == abi.SUPER_POD:
        answer = bytes(_super_pod(node, chip))
    else:
        raise RefusedError(Code.NOT_SUPPORTED)
    length = len(answer)
    require(size[0] >= length, Code.BAD_PARAMETER)
    (ctypes.c_char * length).from_address(buffer).raw = answer
    size[0] = length


@lru_cache
def _total_resource(profile: Profile, slices: tuple[Slice, ...]) -> bytes:
    """Cached, because a device plugin asks every chip for this more than once a second."""
    groups = slicing.splittable(profile).groups
    total = abi.SocTotalResource(
        vdev_num=len(slices),
        vdev_id=tuple(piece.id for piece in slices),
        vfg_num=groups,
        vfg_bitmap=2**groups - 1,
        **_chip_resources(profile, slicing.capacity(profile, is_split=bool(slices))),
    )
    return bytes(total)


def _free_resource(node: NodeState, chip: Chip) -> abi.SocFreeResource:
    empty = set(range(slicing.splittable(node.profile_of(chip)).groups)) - {
        piece.group for piece in chip.slices
    }
    return abi.SocFreeResource(
        vfg_num=len(empty),
        vfg_bitmap=sum(1 << group for group in empty),
        **_chip_resources(node.profile_of(chip), slicing.free_units(node.profile_of(chip), chip.slices)),
    )


def _vnpu(piece: Slice) -> abi.VdevQuery:
    info = abi.VdevQueryInfo(
        name=piece.template.encode(),
        is_container_used=piece.is_open,
        vfg_id=piece.group,
        container_id=piece.container,
        base=abi.BaseResource(vfg_id=piece.group),
        **_resources(piece.units),
    )
    return abi.VdevQuery(piece.id, info)


def _vnpu_activity(node: NodeState, piece: Slice) -> abi.VdevQuery:
    # A 910B3 has been seen to refuse this.
    require(node.profile.family is not ASCEND_A2, Code.NOT_SUPPORTED)
    query = _vnpu(piece)
    computing = query.query_info.computing
    computing.vdev_memory_total = computing.vdev_memory_free = computing.memory_size
    return query


def _chip_resources(profile: Profile, units: Units) -> dict[str, object]:
    unreported = slicing.splittable(profile).unreported
    return _resources(units._replace(**{unreported: _NOT_REPORTED}) if unreported else units)


def _resources(units: Units) -> dict[str, object]:
    computing = abi.ComputingResource(
        aic=units.cores, memory_size=round(units.memory_gb * 1024), device_aicpu=int(units.ai_cpus)
    )
    media = abi.MediaResource(units.jpegd, units.jpege, units.vpc, units.vdec, units.pngd, units.venc)
    return {"computing": computing, "media": media}


def _super_pod(node: NodeState, chip: Chip) -> abi.SpodInfo:
    profile = node.profile_of(chip)
    require(profile.family is ASCEND_A3 or profile.super_pod, Code.NOT_SUPPORTED)
    if profile.super_pod == "outside":
        return abi.SpodInfo(sdid=abi.ABSENT, super_pod_id=abi.ABSENT, server_index=abi.ABSENT)
    super_pod, server = divmod(node.node_index, _SERVERS_PER_SUPER_POD)
    card, die = chip.ids.address
    return abi.SpodInfo(
        sdid=server << 22 | card << 18 | die << 16 | chip.ids.physical,
        super_pod_size=_SERVERS_PER_SUPER_POD * len(node.profile_of(chip).cards),
        super_pod_id=super_pod,
        server_index=server,
    )
