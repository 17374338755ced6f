"""Says why text is not JSON, in terms of what people type. Python's words only say what it expected."""

import json

_COMMENT, _QUOTES = "comments are not allowed", 'JSON needs plain double quotes, "'
_HINTS = {"/": _COMMENT, "#": _COMMENT} | dict.fromkeys("'\u2018\u2019\u201c\u201d", _QUOTES)


def cause_of(error: json.JSONDecodeError) -> str:
    met = error.doc[error.pos : error.pos + 1]
    if not met:
        return "the file ends too early" if error.doc.strip() else "the file is empty"
    if met in _HINTS:
        return _HINTS[met]
    # Newer Pythons point at the comma, and say so themselves.
    if met in "]}" and error.doc[: error.pos].rstrip().endswith(","):
        return f"no comma may come before {met}"
    return f"{error.msg[0].lower()}{error.msg[1:].removesuffix(' at')} (found {met!a})"


def describe(error: json.JSONDecodeError) -> str:
    return f"line {error.lineno} column {error.colno}: {cause_of(error)}"
