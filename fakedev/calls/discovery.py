"""Start-up and the mapping between ids. These are served from memory, so they outlive a dropped chip."""

from fakedev.calls.answers import Out, put_list, put_text, require
from fakedev.session import Session
from fakedev.state import NodeState
from npukube.domain.families import ASCEND_910A
from npukube.driver.abi import Code

_NPU, _MCU = 0, 1
_NO_SUCH_UNIT = -1


def init(session: Session, node: NodeState) -> None:
    session.discover(node)


def get_dcmi_version(session: Session, node: NodeState, out: Out, capacity: int) -> None:
    put_text(out, capacity, node.profile.dcmi_version)


def get_driver_version(session: Session, node: NodeState, out: Out, capacity: int) -> None:
    put_text(out, capacity, node.profile.driver_version)


def get_card_list(session: Session, node: NodeState, count: Out, cards: Out, capacity: int) -> None:
    put_list(count, cards, capacity, sorted({card for card, _ in session.listed}))


def get_device_num_in_card(session: Session, node: NodeState, card: int, count: Out) -> None:
    session.at(card, 0)
    count[0] = len(node.chips_on(card))


def get_device_id_in_card(
    session: Session, node: NodeState, card: int, count: Out, mcu: Out, cpu: Out
) -> None:
    get_device_num_in_card(session, node, card, count)
    mcu[0] = count[0] if node.profile.has_mcu else _NO_SUCH_UNIT
    cpu[0] = _NO_SUCH_UNIT


def get_device_type(session: Session, node: NodeState, card: int, device: int, kind: Out) -> None:
    is_mcu = node.profile.has_mcu and device == len(node.chips_on(card))
    session.at(card, 0 if is_mcu else device)
    kind[0] = _MCU if is_mcu else _NPU


def get_npu_work_mode(session: Session, node: NodeState, card: int, mode: Out) -> None:
    session.at(card, 0)
    require(node.profile.family is ASCEND_910A, Code.NOT_SUPPORTED)
    mode[0] = node.smp_mode


def get_device_logic_id(session: Session, node: NodeState, logic: Out, card: int, device: int) -> None:
    logic[0] = session.at(card, device).logic


def get_card_id_device_id_from_logicid(
    session: Session, node: NodeState, card: Out, device: Out, logic: int
) -> None:
    card[0], device[0] = session.find(lambda ids: ids.logic == logic).address


def get_device_phyid_from_logicid(session: Session, node: NodeState, logic: int, physical: Out) -> None:
    physical[0] = session.find(lambda ids: ids.logic == logic).physical


def get_device_logicid_from_phyid(session: Session, node: NodeState, physical: int, logic: Out) -> None:
    logic[0] = session.find(lambda ids: ids.physical == physical).logic
