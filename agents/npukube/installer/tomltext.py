"""Reading TOML, and changing single values in it while every other byte stays."""

import copy
import tomllib
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from npukube.installer.model import InstallError

Table = dict[str, Any]


def parse(text: str, path: str = "the configuration") -> Table:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InstallError(f"{path} is not valid TOML: {error}") from error


def table_at(table: Table, *keys: str) -> Table:
    """Empty if absent."""
    for depth, key in enumerate(keys, 1):
        table = table.get(key, {})
        if not isinstance(table, dict):
            raise InstallError(f"{'.'.join(keys[:depth])} must be a table, and is {table!r}")
    return table


def merged(*tables: Table) -> Table:
    result: Table = {}
    for table in tables:
        for key, value in table.items():
            is_nested = isinstance(value, dict) and isinstance(result.get(key), dict)
            result[key] = merged(result[key], value) if is_nested else value
    return result


def render(keys: Sequence[str], table: Table) -> str:
    for key in reversed(keys):
        table = {key: table}
    return tomlkit.dumps(table)


def with_value(text: str, keys: Sequence[str], value: object) -> str:
    """None removes the key."""
    before = parse(text)
    if table_at(before, *keys[:-1]).get(keys[-1]) == value:
        return text
    expected = copy.deepcopy(before)
    _assign(expected, keys, value)
    # Appending disturbs least, but TOML allows it only for a table that has no header yet.
    addition = "" if value is None else render(keys[:-1], {keys[-1]: value})
    for candidate in (append(text, addition), _edited(text, keys, value)):
        try:
            if _without_empty_tables(tomllib.loads(candidate)) == _without_empty_tables(expected):
                return candidate
        except tomllib.TOMLDecodeError:
            continue
    raise InstallError(f"cannot change {'.'.join(keys)} safely. Write its parents as [tables], and repeat")


def append(text: str, addition: str) -> str:
    return text + ("\n" if text.endswith("\n") else "\n\n" if text else "") + addition


def _edited(text: str, keys: Sequence[str], value: object) -> str:
    try:
        document = tomlkit.parse(text)
        _assign(document, keys, value)
    except (TOMLKitError, ValueError):
        return text
    return document.as_string()


def _assign(table: MutableMapping[str, Any], keys: Sequence[str], value: object) -> None:
    for key in keys[:-1]:
        if key not in table:
            table[key] = {}
        table = table[key]
    if value is None:
        del table[keys[-1]]
    else:
        table[keys[-1]] = value


def _without_empty_tables(table: Mapping[str, Any]) -> Table:
    pruned = {
        key: _without_empty_tables(each) if isinstance(each, dict) else each for key, each in table.items()
    }
    return {key: value for key, value in pruned.items() if value != {}}
