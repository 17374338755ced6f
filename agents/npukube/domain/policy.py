"""How much each fault matters."""

from collections.abc import Mapping
from enum import IntEnum
from types import MappingProxyType
from typing import NamedTuple

from npukube.domain.health import NOT_THE_DRIVERS, Fault, is_severe


class Level(IntEnum):
    """The vendor's levels, in its spelling, mildest first."""

    NotHandleFault = 0
    SubHealthFault = 1
    RestartRequest = 2
    RestartBusiness = 3
    FreeRestartNPU = 4
    RestartNPU = 5
    PreSeparateNPU = 6
    SeparateNPU = 7
    ManuallySeparateNPU = 8

    @property
    def stops_new_work(self) -> bool:
        return self >= Level.RestartRequest

    @property
    def stops_running_work(self) -> bool:
        return self.stops_new_work and self is not Level.PreSeparateNPU


LINK_DOWN = 0x81078603
# These concern the chip's RoCE port, and leave the chip itself usable.
NETWORK_CODES = frozenset({LINK_DOWN})
# Not a fault code: it stands for "any fault that takes the chip out of service".
ANY_FAILURE = 0x2000010FD

DAY = 86400


class FrequencyRule(NamedTuple):
    times: int
    window: float
    level: Level
    release_after: float | None  # Since the last recovery. None: only by hand.


class DurationRule(NamedTuple):
    timeout: float
    recovery: float
    level: Level


class Escalations(NamedTuple):
    frequency: Mapping[int, FrequencyRule]
    duration: Mapping[int, DurationRule]


DEFAULT_ESCALATIONS = Escalations({ANY_FAILURE: FrequencyRule(5, DAY, Level.ManuallySeparateNPU, DAY)}, {})


class Policy(NamedTuple):
    levels: Mapping[int, Level] = MappingProxyType({})
    escalations: Escalations = DEFAULT_ESCALATIONS


def level_of(policy: Policy, code: int, fault: Fault) -> Level:
    """Each code is judged by itself, so a mild one cannot hide a severe one."""
    listed = policy.levels.get(code)
    if code in NETWORK_CODES:
        if listed is None:
            return Level.PreSeparateNPU
        # No restart mends a cable.
        return Level.NotHandleFault if Level.RestartRequest <= listed <= Level.RestartNPU else listed
    if listed is not None and (listed.stops_new_work or code not in NOT_THE_DRIVERS):
        return listed
    return Level.SeparateNPU if is_severe(fault) else Level.NotHandleFault
