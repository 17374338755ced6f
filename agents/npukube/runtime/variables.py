"""The variables that the vendor's runtime defines. Any container can set them, so all are bounded."""

from __future__ import annotations

from npukube.runtime.errors import HookError

VISIBLE_DEVICES = "ASCEND_VISIBLE_DEVICES"
OPTIONS = "ASCEND_RUNTIME_OPTIONS"
MOUNTS = "ASCEND_RUNTIME_MOUNTS"
VNPU_SPECS = "ASCEND_VNPU_SPECS"

LONGEST_VALUE = 4096
HIGHEST_IN_RANGE = 128
MOST_DIGITS = 4
MOST_LISTS = 16
LONGEST_TEMPLATE = 31

_CHIP_TYPES = ("Ascend910", "Ascend310", "Ascend310B", "Ascend310P", "npu")


def wants_devices(environment: dict[str, str]) -> bool:
    return environment.get(VISIBLE_DEVICES, "").strip() not in ("", "void")


def parse_devices(value: str, name: str = VISIBLE_DEVICES) -> list[int]:
    """In the order written, each once."""
    numbers: list[int] = []
    for item in _items(name, value):
        first, dash, last = item.partition("-")
        if not dash and is_number(first):
            numbers.append(int(first))
        elif first in _CHIP_TYPES and is_number(last):
            numbers.append(int(last))
        elif is_number(first) and is_number(last) and int(first) <= int(last) <= HIGHEST_IN_RANGE:
            numbers.extend(range(int(first), int(last) + 1))
        else:
            raise HookError(
                f"{name}: {item[:40]!a} is not an id (4), a rising range that ends by "
                f"{HIGHEST_IN_RANGE} (0-3) or a chip's name (Ascend910-4)"
            )
    return list(dict.fromkeys(numbers))


def is_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) <= MOST_DIGITS


def options(environment: dict[str, str]) -> list[str]:
    value = environment.get(OPTIONS, "").strip()
    chosen = _items(OPTIONS, value) if value else []
    for option in chosen:
        if option not in ("NODRV", "VIRTUAL"):
            raise HookError(f"{OPTIONS}: {option[:40]!a} is neither NODRV nor VIRTUAL")
    return chosen


def list_names(environment: dict[str, str]) -> list[str]:
    """Empty for the default."""
    value = environment.get(MOUNTS, "").strip()
    names = _items(MOUNTS, value.lower()) if value else []
    if len(names) > MOST_LISTS:
        raise HookError(f"{MOUNTS} names more than {MOST_LISTS} lists")
    return names


def template(environment: dict[str, str]) -> str:
    """Empty if no vNPU is to be made."""
    value = environment.get(VNPU_SPECS, "").strip()
    if value and not (value.isascii() and value.isidentifier() and len(value) <= LONGEST_TEMPLATE):
        raise HookError(f"{VNPU_SPECS}: {value[:40]!a} is not a template's name, such as vir04")
    return value


def switch(environment: dict[str, str], name: str) -> bool:
    value = environment.get(name, "").strip()
    if value not in ("", "True", "False"):
        raise HookError(f"{name}: {value[:40]!a} is neither True nor False")
    return value == "True"


def _items(name: str, value: str) -> list[str]:
    if len(value) > LONGEST_VALUE:
        raise HookError(f"{name} is longer than {LONGEST_VALUE} characters")
    return [item.strip(" \t\r\n") for item in value.split(",")]
