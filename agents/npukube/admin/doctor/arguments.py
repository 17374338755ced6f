"""The flags of a daemon that is running, or about to."""

from collections.abc import Sequence


def flag_value(arguments: Sequence[str], name: str, default: str = "") -> str:
    """The last one counts, with one dash or two. A bare boolean is "true"."""
    found = default
    for argument, following in zip(arguments, [*arguments[1:], "-"], strict=False):
        flag, has_value, value = argument.partition("=")
        if flag in (f"-{name}", f"--{name}"):
            found = value if has_value else "true" if following.startswith("-") else following
    return found


def is_off(arguments: Sequence[str], name: str) -> bool:
    return flag_value(arguments, name).lower() in ("0", "f", "false")
