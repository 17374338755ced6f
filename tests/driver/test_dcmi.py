import ctypes
import gc
import queue

import pytest

from npukube.domain.readings import Assertion, FaultEvent, Severity
from npukube.driver import abi
from npukube.driver.dcmi import Dcmi, DcmiError
from tests.fakedev.rig import FAULT, PATIENCE, Rig


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


@pytest.mark.parametrize(("code", "meaning"), [(-8020, "resource occupied"), (-7, "unknown code")])
def test_an_error_names_call_code_and_meaning(rig, code, meaning):
    with pytest.raises(DcmiError) as caught:
        rig.dcmi_with(dcmi_init=lambda: code).init()
    assert caught.value.code == code
    assert str(caught.value) == f"dcmi_init failed with {code} ({meaning})"


def test_a_missing_symbol_fails_only_its_own_call(rig):
    dcmi = rig.dcmi_with(dcmi_get_card_list=None)
    with pytest.raises(DcmiError, match=r"dcmi_get_card_list .*symbol missing"):
        dcmi.cards()
    assert dcmi.dcmi_version() == "24.1.0"


def test_unknown_severity_and_assertion_read_as_the_worst(rig):
    def subscribe(card, device, event_filter, callback):
        event = abi.Event(event_t=abi.DmsFaultEvent(event_id=FAULT, deviceid=3, severity=9, assertion=7))
        callback(ctypes.byref(event))
        return 0

    events = []
    rig.dcmi_with(dcmi_subscribe_fault_event=subscribe).subscribe(events.append)
    assert events == [FaultEvent(3, FAULT, Severity.CRITICAL, Assertion.RAISED)]


def test_a_failing_callback_is_reported_and_gets_the_next_event(rig, capsys):
    codes = queue.Queue()

    def callback(event):
        if event.code == 1:
            raise RuntimeError("a bug in the subscriber")
        codes.put(event.code)

    rig.dcmi.subscribe(callback)
    rig.node.raise_fault(0, 1)
    rig.node.raise_fault(0, 2)
    assert codes.get(timeout=PATIENCE) == 2
    assert "a bug in the subscriber" in capsys.readouterr().err


def test_the_callback_outlives_the_binding(rig):
    events = queue.Queue()
    Dcmi(rig.resolve).subscribe(events.put)
    gc.collect()
    rig.node.raise_fault(0, FAULT)
    assert events.get(timeout=PATIENCE).code == FAULT


@pytest.mark.parametrize(
    ("function", "read", "lowest"),
    [
        ("dcmi_get_device_temperature", lambda dcmi: dcmi.celsius((0, 0)), -273),
        ("dcmi_get_device_power_info", lambda dcmi: dcmi.watts((0, 0)), 0),
        ("dcmi_mcu_get_power_info", lambda dcmi: dcmi.card_watts(0), 0),
    ],
)
def test_an_impossible_measurement_is_a_failure(rig, function, read, lowest):
    values = iter((lowest, lowest - 1))

    def measure(*arguments):
        arguments[-1][0] = next(values)
        return 0

    dcmi = rig.dcmi_with(**{function: measure})
    assert read(dcmi) == lowest
    with pytest.raises(DcmiError, match=function):
        read(dcmi)


def test_an_empty_place_in_the_card_list_is_no_card(rig):
    def card_list(count, cards, capacity):
        count[0], cards[0], cards[1], cards[2] = 3, 0, -1, 5
        return 0

    assert rig.dcmi_with(dcmi_get_card_list=card_list).cards() == [0, 5]
