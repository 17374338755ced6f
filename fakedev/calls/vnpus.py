"""Making and destroying vNPUs, and the modes that govern them."""

from fakedev import slicing
from fakedev.calls.answers import Out, require
from fakedev.session import Session
from fakedev.state import Chip, NodeState
from npukube.driver import abi
from npukube.driver.abi import Code


def create_vdevice(node: NodeState, chip: Chip, request: Out, out: Out) -> NodeState:
    wanted = request.contents
    template = wanted.template_name.decode(errors="replace")
    vnpu, group = (None if value == abi.ABSENT else value for value in (wanted.vdev_id, wanted.vfg_id))
    piece = slicing.new_slice(
        node, chip, template, slicing.template_units(node.profile_of(chip), template), vnpu, group
    )
    out[0] = abi.CreateVdevResult(vdev_id=piece.id, vfg_id=piece.group)
    return slicing.with_slice(node, chip, piece)


def set_destroy_vdevice(node: NodeState, chip: Chip, vnpu: int) -> NodeState:
    return slicing.without_slice(node, chip, vnpu)


def set_vdevice_mode(session: Session, node: NodeState, mode: int) -> NodeState:
    return slicing.with_vm_mode(node, _switch(mode))


def get_vdevice_mode(session: Session, node: NodeState, out: Out) -> None:
    slicing.splittable(node.profile)
    out[0] = node.vm_mode


def set_vnpu_config_recover_mode(session: Session, node: NodeState, mode: int) -> NodeState:
    slicing.splittable(node.profile)
    return node._replace(recovers_vnpus=_switch(mode))


def get_vnpu_config_recover_mode(session: Session, node: NodeState, out: Out) -> None:
    slicing.splittable(node.profile)
    out[0] = node.recovers_vnpus


def _switch(mode: int) -> bool:
    require(mode in (0, 1), Code.BAD_PARAMETER)
    return bool(mode)
