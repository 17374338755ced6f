"""The fake as a loaded library: C-callable addresses, with the Python functions behind them."""

import ctypes
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fakedev.calls.table import CHIP_CALLS, NODE_CALLS, WRITING_CALLS
from fakedev.devices import change_node
from fakedev.errors import FakeError, RefusedError
from fakedev.session import Session
from fakedev.state import Chip, NodeState
from fakedev.store import Store
from npukube.domain.ids import PhysicalId
from npukube.driver import abi
from npukube.driver.abi import Code

# How often a call that is held up looks whether it may go on.
_RECHECK_SECONDS = 0.02


def load(directory: Path) -> Callable[[str], int | None]:
    """A new copy of the library for this node, as a symbol look-up. Its addresses live as long as it does."""
    store = Store(directory)
    store.read()
    return _Library(Session(store))


def fill_table(directory: Path, address: int) -> None:
    """The entry point of libdcmi.so: fills its array of function pointers, in the order of the ABI table."""
    resolve = load(directory)
    abi.keep_until_exit(resolve)
    table = (ctypes.c_void_p * len(abi.FUNCTIONS)).from_address(address)
    table[:] = [resolve(symbol) for symbol in abi.FUNCTIONS]


class _Library:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._entries: dict[str, Any] = {}

    def __call__(self, symbol: str) -> int | None:
        if symbol not in abi.FUNCTIONS:
            return None
        entry = abi.prototype(symbol)(_entry(self._session, symbol))
        # The first entry stays, since a caller may already hold its address.
        return abi.address_of(self._entries.setdefault(symbol, entry))


def _entry(session: Session, symbol: str) -> Callable[..., int]:
    """Works out beforehand all that depends on the symbol alone, since daemons poll these functions."""
    handler: Any = CHIP_CALLS.get(symbol) or NODE_CALLS.get(symbol) or _unsupported
    on_one_chip, writes = symbol in CHIP_CALLS, symbol in WRITING_CALLS
    numbers = (ctypes.c_int, ctypes.c_uint32)
    pointers = [index for index, ctype in enumerate(abi.FUNCTIONS[symbol]) if ctype not in numbers]

    def entry(*arguments: Any) -> int:
        # If an exception escaped, ctypes would hand the caller an arbitrary value, which may be success.
        try:
            for index in pointers:
                if not arguments[index]:
                    return Code.BAD_PARAMETER
            physical = session.at(arguments[0], arguments[1]).physical if on_one_chip else None
            node, chips = session.read()
            if node.delays:
                node, chips = _state_when_due(session, symbol, physical)
            if not node.ready or (physical is not None and not chips[physical].on_the_bus):
                return Code.NOT_READY
            refusals = () if physical is None else chips[physical].refusals
            if refusals and (code := dict(refusals).get(_call_name(symbol, arguments))):
                return code
            if writes:
                change_node(session.store, lambda latest: write(latest, physical, arguments))
            elif physical is None:
                handler(session, node, *arguments)
            else:
                handler(node, chips[physical], *arguments[2:])
        except RefusedError as refusal:
            return refusal.code
        except (FakeError, OSError) as error:
            print(f"fakedev: {symbol}: {error}", file=sys.stderr)
            return Code.FILE_OPERATION_FAILED
        except BaseException as error:
            sys.excepthook(type(error), error, error.__traceback__)
            return Code.INTERNAL_ERROR
        return 0

    def write(node: NodeState, physical: PhysicalId | None, arguments: tuple[Any, ...]) -> Any:
        if physical is None:
            return handler(session, node, *arguments)
        return handler(node, node.chip(physical), *arguments[2:])

    return entry


def _call_name(symbol: str, arguments: tuple[Any, ...]) -> str:
    """As a saved profile names it."""
    return f"{symbol} {arguments[2]} {arguments[3]}" if symbol == "dcmi_get_device_info" else symbol


def _unsupported(*arguments: object) -> None:
    raise RefusedError(Code.NOT_SUPPORTED)


def _state_when_due(
    session: Session, symbol: str, chip: PhysicalId | None
) -> tuple[NodeState, dict[int, Chip]]:
    """Waits out any hang or slowness that applies to this call."""
    started = time.monotonic()
    while True:
        node, chips = session.read()
        waited = time.monotonic() - started
        holding = [delay for delay in node.delays if delay.holds(symbol, chip, waited)]
        if not holding:
            return node, chips
        time.sleep(min([_RECHECK_SECONDS, *(delay.seconds - waited for delay in holding if delay.seconds)]))
