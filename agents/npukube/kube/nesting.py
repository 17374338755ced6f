"""The API server stores JSON that is nested 10,000 deep, and Python's stack ends near 1,000.

Any user can write such a value, in a custom resource or in a pod's managedFields. It must not hide the other
objects of its list.
"""

import re
from typing import Any

DEEPEST = 64
# Stands in place of what was cut off.
TOO_DEEP = f"nested more than {DEEPEST} levels deep"

# Far enough below the other that `cut` still finds something to mark.
_DEEPEST_TEXT = 2 * DEEPEST
_STRING_OR_BRACKETS = re.compile(rb'"(?:[^"\\]|\\.)*+"?|([\[{])|([\]}])', re.DOTALL)


def shallow(text: bytes) -> bytes:
    """The same JSON with null for its deepest values. Slow: for text that has already failed to decode."""
    kept, start, depth = [], 0, 0
    for match in _STRING_OR_BRACKETS.finditer(text):
        if match[1]:
            depth += 1
            if depth == _DEEPEST_TEXT:
                kept += [text[start : match.start()], b"null"]
                start = len(text)
        elif match[2]:
            if depth == _DEEPEST_TEXT:
                start = match.end()
            depth -= 1
    return b"".join([*kept, text[start:]])


def cut(value: Any, levels: int = DEEPEST) -> None:
    """In place, so that the value is safe to compare, copy and encode."""
    for key, each in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(each, dict | list):
            if levels > 1:
                cut(each, levels - 1)
            else:
                value[key] = TOO_DEEP
