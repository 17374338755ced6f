"""The administrator's lists of host paths to mount, in the format of the vendor's runtime."""

import os
import stat

from npukube.host.files import below

DIRECTORY = "/etc/ascend-docker-runtime.d"
BASE = "base"
MOST_PATHS = 128
LONGEST_FILE = 64 * 1024

_NAME_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyz0123456789_-")


class MountListError(Exception):
    pass


def read_list(directory: str, name: str, host_root: str = "") -> "list[str] | None":
    """The host paths that the list names and that exist, or None if there is no such list."""
    entries = _read_entries(directory, name)
    return None if entries is None else [found for entry in entries for found in _on_host(entry, host_root)]


def absent_from_host(directory: str, name: str, host_root: str = "") -> "list[str]":
    return [entry for entry in _read_entries(directory, name) or () if not _on_host(entry, host_root)]


def _read_entries(directory: str, name: str) -> "list[str] | None":
    if not (0 < len(name) <= 64 and _NAME_CHARACTERS.issuperset(name)):
        raise MountListError(f"{name[:80]!r} is no mount list's name: use up to 64 of a-z, 0-9, _ and -")
    path = f"{directory}/{name}.list"
    try:
        with open(path, encoding="utf-8-sig") as file:
            check_owner(directory, os.stat(directory))
            check_owner(path, os.fstat(file.fileno()))
            text = file.read(LONGEST_FILE + 1)
    except FileNotFoundError:
        return None
    except (OSError, UnicodeError) as error:
        raise MountListError(f"cannot read {path}: {error}") from error
    return _entries(path, text)


def is_host_path(text: str) -> bool:
    return (
        text.startswith("/") and bool(text.strip("/.")) and text.isprintable() and ".." not in text.split("/")
    )


def _entries(path: str, text: str) -> "list[str]":
    if len(text) > LONGEST_FILE:
        raise MountListError(f"{path} is longer than {LONGEST_FILE} characters")
    entries = []
    for number, line in enumerate(text.split("\n"), 1):
        entry = line.strip()
        if entry and not entry.startswith("#"):
            if not is_host_path(entry):
                raise MountListError(
                    f"{path}, line {number}: {entry[:200]!r} is not an absolute path below /"
                )
            # Taken for part of the path, it would make the line name nothing, and silently so.
            if " #" in entry:
                raise MountListError(f"{path}, line {number}: a comment needs a line of its own")
            entries.append(os.path.normpath("/" + entry.lstrip("/")))
    if len(entries) > MOST_PATHS:
        raise MountListError(f"{path} has more than {MOST_PATHS} paths")
    return entries


def _on_host(entry: str, host_root: str) -> "list[str]":
    matches = [""]
    for part in entry.split("/")[1:]:
        matches = [f"{parent}/{name}" for parent in matches for name in _names(part, parent, host_root)]
    return [match for match in matches if _is_mountable(match, host_root)]


def _names(pattern: str, parent: str, host_root: str) -> "list[str]":
    if not any(character in pattern for character in "*?["):
        return [pattern]
    import glob

    found = glob.glob(f"{glob.escape(below(host_root, parent))}/{pattern}")
    return sorted(map(os.path.basename, found))


def _is_mountable(path: str, host_root: str) -> bool:
    """A link counts only if root made it. Whoever else did could point it anywhere."""
    if not os.path.exists(below(host_root, path)):
        return False
    parent, name = os.path.split(path)
    seen = os.path.join(below(host_root, parent), name)
    if os.path.islink(seen):
        check_owner(path, os.lstat(seen))
    return True


def check_owner(path: str, status: os.stat_result) -> None:
    # A ConfigMap's volume is a sticky directory that anyone may write to, mounted read-only.
    is_open = status.st_mode & 0o022 and not (stat.S_ISLNK(status.st_mode) or status.st_mode & stat.S_ISVTX)
    if status.st_uid not in (0, os.geteuid()) or is_open:
        raise MountListError(
            f"{path} has owner {status.st_uid} and mode {stat.S_IMODE(status.st_mode):04o}, and only root "
            f"may be able to change it. Fix: chown -h root {path} && chmod go-w {path}"
        )
