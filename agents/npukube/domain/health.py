"""A chip's standing faults, kept up to date from the driver's events and from polls."""

from collections.abc import Mapping, Set
from typing import NamedTuple

from npukube.domain.readings import Assertion, FaultEvent, HealthReading, Severity

# Conditions for which the driver has no code. The first number is the vendor's.
NOT_READY = 0x40F84E00
NOT_ANSWERING = 0x2000010FE
BAD_HEALTH_WITHOUT_CODE = 0x2000010FF
NOT_THE_DRIVERS = (NOT_READY, NOT_ANSWERING, BAD_HEALTH_WITHOUT_CODE)

# An event can run ahead of the driver's list of codes, so a poll this soon after it proves nothing.
EVENT_LEAD_SECONDS = 1.0


class Fault(NamedTuple):
    severity: Severity
    since: float
    # When an event last gave this fault's own severity. None: it was only polled, and has the chip's.
    announced: float | None = None


Faults = Mapping[int, Fault]


def code_text(code: int) -> str:
    return f"{code:08X}"


def is_severe(fault: Fault) -> bool:
    return fault.severity >= Severity.MAJOR


def after_event(faults: Faults, event: FaultEvent, now: float) -> Faults:
    """A one-off counts as raised: no later poll lists it, so the next one clears it."""
    if event.assertion is Assertion.RECOVERED:
        return {code: fault for code, fault in faults.items() if code != event.code}
    return {**faults, event.code: Fault(event.severity, _since(faults, event.code, now), announced=now)}


def after_poll(
    faults: Faults, reading: HealthReading, started: float, recovered: Set[int] = frozenset()
) -> Faults:
    """`recovered` are the codes that events have just cleared. A reading that has one is out of date."""
    if (reading.codes & recovered) - faults.keys():
        fresh = {code: Fault(reading.severity, started) for code in reading.codes - recovered}
        return {**fresh, **faults}
    standing = {
        code: fault
        for code, fault in faults.items()
        if fault.announced is not None
        and (code in reading.codes or fault.announced > started - EVENT_LEAD_SECONDS)
    }
    for code in reading.codes - standing.keys():
        standing[code] = Fault(reading.severity, _since(faults, code, started))
    overall = Fault(reading.severity, _since(faults, BAD_HEALTH_WITHOUT_CODE, started))
    if is_severe(overall) and not any(map(is_severe, standing.values())):
        standing[BAD_HEALTH_WITHOUT_CODE] = overall
    return standing


def after_failed_poll(faults: Faults, code: int, now: float) -> Faults:
    """What was known stays, since nothing says that it has cleared."""
    known = {old: fault for old, fault in faults.items() if old not in (NOT_READY, NOT_ANSWERING)}
    return {**known, code: Fault(Severity.CRITICAL, _since(faults, code, now))}


def _since(faults: Faults, code: int, now: float) -> float:
    return faults[code].since if code in faults else now
