"""What stands in the way of a node, chip, pod or job, and the words for it."""

import shlex
from collections.abc import Iterable

from msgspec import Struct


class Cause(Struct, frozen=True):
    reason: str  # A stable word, for programs.
    message: str
    next: str = ""  # A command.
    subject: str = ""  # The part that it concerns, such as "chip 3".


def command(*words: object) -> str:
    return shlex.join(map(str, words))


def age(seconds: float) -> str:
    units = (("d", 86400), ("h", 3600), ("m", 60))
    whole = (f"{int(seconds // length)}{unit}" for unit, length in units if seconds >= 2 * length)
    return next(whole, f"{max(0, int(seconds))}s")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def spans(numbers: Iterable[int]) -> str:
    """Such as 0-3,6."""
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
