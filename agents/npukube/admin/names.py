"""The names that people type."""

import difflib
import re
from collections.abc import Iterable

from npukube.admin.errors import AdminError

_NAME = re.compile(r"[a-z0-9][-a-z0-9.]{0,252}")


def could_exist(name: str) -> bool:
    """No other is sent to the API server, where it could change a path or a selector."""
    return bool(_NAME.fullmatch(name))


def bare_node_name(typed: str) -> str:
    """`kubectl get nodes -o name` puts the kind in front."""
    return typed.removeprefix("node/")


def no_such_node(typed: str, known: Iterable[str] = (), among: str = "") -> AdminError:
    return AdminError(f'node "{typed}" not found{among}{suggestion(typed, known)}')


def suggestion(typed: str, names: Iterable[str]) -> str:
    """The end of a "not found" message. A name may have its kind in front, as in pod/train."""
    by_name: dict[str, list[str]] = {}
    for name in names:
        by_name.setdefault(name.rpartition("/")[2], []).append(name)
    near = difflib.get_close_matches(typed, by_name) or sorted(each for each in by_name if typed in each)
    found = [name for each in near for name in by_name[each]][:3]
    return f"; did you mean {' or '.join(found)}?" if found else ""
