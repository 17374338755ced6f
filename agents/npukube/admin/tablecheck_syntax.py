"""The JSON of a rank table that anyone may have written."""

import json
from collections import Counter
from typing import Any, NamedTuple, NoReturn

from npukube.wire.jsontext import cause_of

# Above the largest table that the operator writes.
MOST_BYTES = 64 * 2**20


class Finding(NamedTuple):
    place: str  # A path into the table. Empty for the file as a whole.
    message: str
    line: int | None = None
    column: int | None = None


class UnreadableError(Exception):
    def __init__(self, message: str, line: int | None = None, column: int | None = None) -> None:
        super().__init__(message)
        self.finding = Finding("", message, line, column)


class WithRepeats(dict[str, Any]):
    """An object that has some keys more than once. The last value of each is kept."""

    repeated: list[str]


def parse(raw: bytes) -> tuple[object, list[Finding]]:
    """The value, and what would keep HCCL from reading it although we can."""
    if len(raw) > MOST_BYTES:
        raise UnreadableError(f"the file is larger than the limit of {MOST_BYTES // 2**20} MiB")
    if not raw.strip():
        raise UnreadableError("the file is empty")
    encoding = json.detect_encoding(raw).upper()
    try:
        value = json.loads(raw, object_pairs_hook=_object, parse_constant=_refuse_constant)
    except json.JSONDecodeError as error:
        raise UnreadableError(f"not JSON: {cause_of(error)}", error.lineno, error.colno) from None
    except UnicodeDecodeError as error:
        problem = f"not {error.encoding.upper()} text at byte {error.start}; save it as UTF-8"
        raise UnreadableError(problem, raw.count(b"\n", 0, error.start) + 1) from None
    except RecursionError:
        raise UnreadableError("the JSON is nested too deeply") from None
    except ValueError:
        raise UnreadableError("a number has thousands of digits") from None
    if encoding.startswith("UTF-8"):
        return value, []
    return value, [Finding("", f"the file is {encoding}; save it as UTF-8 for HCCL")]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) == len(pairs):
        return fields
    marked = WithRepeats(fields)
    marked.repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
    return marked


def _refuse_constant(name: str) -> NoReturn:
    raise UnreadableError(f"not JSON: it has no {name}")
