"""Flags in two spellings: the vendor's (`-volcanoType=true`, as Go parses it) and the conventional one."""

import argparse
import os
from collections.abc import Callable
from typing import Any, TypeVar

from npukube.host.mountlists import is_host_path

N = TypeVar("N", int, float)

_BOOLEANS = {"1": True, "t": True, "true": True, "0": False, "f": False, "false": False}


def boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return _BOOLEANS[text.lower()]


def between(low: N, high: N) -> Callable[[str], N]:
    def parse(text: str) -> N:
        try:
            value = type(low)(text)
        except ValueError:
            kind = "whole number" if isinstance(low, int) else "number"
            raise argparse.ArgumentTypeError(f"{text!r} is not a {kind}") from None
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"{text} is outside {low:g}..{high:g}")
        return value

    return parse


def names(text: str) -> frozenset[str]:
    return frozenset(text.replace(",", " ").split())


def host_path(text: str) -> str:
    if not is_host_path(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not an absolute path below /")
    return os.path.normpath(text)


class Flags(argparse.ArgumentParser):
    def __init__(self, command: str, description: str) -> None:
        super().__init__(
            prog=f"npukube {command}", usage="%(prog)s [flags]", description=description, allow_abbrev=False
        )

    def flag(self, name: str, vendor: str = "", **details: Any) -> None:
        """Go takes one dash or two."""
        names = dict.fromkeys([f"--{name}", *([f"-{vendor}", f"--{vendor}"] if vendor else [])])
        if details.get("type") is boolean:
            details |= {"nargs": "?", "const": True, "metavar": "BOOL"}
        self.add_argument(*names, **details)

    def without_effect(self, vendor: str, parse: Callable[[str], object]) -> None:
        """A flag that tunes a part of the vendor's plugin which ours has no need of."""
        self.flag(vendor, vendor, type=parse, help=argparse.SUPPRESS)

    def unsupported(self, vendor: str, parse: Callable[[str], object], off: object, feature: str) -> None:
        """A flag for something that we lack. Only the value that turns it off is accepted."""

        def refuse(text: str) -> object:
            if parse(text) != off:
                raise argparse.ArgumentTypeError(f"npukube does not support {feature}")
            return off

        details = {"nargs": "?", "const": "true"} if parse is boolean else {}
        self.flag(vendor, vendor, type=refuse, help=argparse.SUPPRESS, **details)
