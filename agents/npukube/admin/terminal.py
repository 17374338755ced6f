"""Text for a terminal. Pods, nodes and annotations are named by others, and must not steer it."""

import os
import re
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple, TextIO


class Colour(IntEnum):
    BOLD, DIM, RED, GREEN, YELLOW, BLUE, MAGENTA, CYAN = 1, 2, 31, 32, 33, 34, 35, 36


class Style(NamedTuple):
    has_colour: bool

    def paint(self, text: str, colour: Colour) -> str:
        return f"\x1b[{colour.value}m{text}\x1b[0m" if self.has_colour else text


def style_for(stream: TextIO, environ: Mapping[str, str]) -> Style:
    return Style(stream.isatty() and not environ.get("NO_COLOR") and environ.get("TERM") != "dumb")


def plain(text: str) -> str:
    """One line, with every control character spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def plain_json(text: str) -> str:
    """The same value. JSON itself lets DEL, the 8-bit controls and those that reorder text through."""
    return re.sub("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda match: f"\\u{ord(match[0]):04x}", text)


def screenful(text: str, size: os.terminal_size) -> str:
    """Replaces what the terminal shows. The end is cut off, so that the top stays in view."""
    lines = text.splitlines()
    if len(lines) >= size.lines > 2:
        lines[size.lines - 2 :] = [f"... {len(lines) - size.lines + 2} more lines"]
    return "\x1b[H\x1b[J" + "\n".join(lines) + "\n"
