"""The vendor's JSON configuration files, as people edit them."""

import json
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import msgspec

from npukube.wire import jsontext

T = TypeVar("T")

# A ConfigMap cannot be larger.
LONGEST_TEXT = 2**20


class ConfigError(ValueError):
    """Names the field and the reason. The caller adds the file."""


def load_config(text: str, kind: type[T]) -> T:
    """Field names ignore letter case, as Go's decoder does."""
    if len(text) > LONGEST_TEXT:
        raise ConfigError(f"it is longer than {LONGEST_TEXT} characters")
    spellings = {name.lower(): name for name in _field_names(msgspec.inspect.type_info(kind))}
    try:
        return msgspec.convert(
            json.loads(text.removeprefix("\ufeff"), object_pairs_hook=_fields(spellings)), kind
        )
    except json.JSONDecodeError as error:
        raise ConfigError(f"it is not JSON: {jsontext.describe(error)}") from None
    except ValueError as error:
        raise ConfigError(str(error)) from None
    except RecursionError:
        raise ConfigError("it is nested too deeply") from None


def _fields(spellings: dict[str, str]) -> Callable[[list[tuple[str, Any]]], dict[str, Any]]:
    def build(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for key, value in pairs:
            name = spellings.get(key.strip().lower(), key)
            if name in fields:
                raise ConfigError(f"field {name[:80]!r} appears twice")
            fields[name] = value
        return fields

    return build


def _field_names(info: msgspec.inspect.Type) -> Iterable[str]:
    if isinstance(info, msgspec.inspect.StructType):
        for field in info.fields:
            yield field.encode_name
            yield from _field_names(field.type)
    elif isinstance(info, msgspec.inspect.CollectionType):
        yield from _field_names(info.item_type)
    elif isinstance(info, msgspec.inspect.UnionType):
        for member in info.types:
            yield from _field_names(member)
