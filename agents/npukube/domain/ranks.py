"""The servers and chips of a rank table, and what HCCL demands of them."""

import ipaddress
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from npukube.domain.families import ASCEND_310P, ASCEND_910A, ASCEND_A2, ASCEND_A3, Family

LONGEST_SERVER_ID = 64

_LONGEST_QUOTE = 80
_HIGHEST_IDS: dict[Family | None, int] = {ASCEND_910A: 7, ASCEND_A2: 15, ASCEND_A3: 15, ASCEND_310P: 15}
_Address = ipaddress.IPv4Address | ipaddress.IPv6Address


class RankedChip(NamedTuple):
    id: int  # Physical.
    ip: str | None
    rank: int
    super_device_id: str | None = None


class Server(NamedTuple):
    id: str
    chips: Sequence[RankedChip]
    host_ip: str = ""
    container_ip: str = ""
    hardware_type: str = ""
    known_as: str = ""  # For messages, where the id would mean little.

    def __str__(self) -> str:
        return self.known_as or self.id[:_LONGEST_QUOTE]


class Block(NamedTuple):
    """A logical super pod."""

    id: str
    server_ids: Sequence[str]


class Table(NamedTuple):
    servers: Sequence[Server]
    blocks: Sequence[Block] | None = None  # Only in version 1.2.

    @property
    def has_unequal_servers(self) -> bool:
        return len({len(server.chips) for server in self.servers}) > 1


class Setting(NamedTuple):
    """What the rules depend on, beside the table."""

    family: Family | None = None  # If unknown, only the rules that hold for all are applied.
    roce_within_server: bool = False
    allows_unequal_blocks: bool = False


class Violation(NamedTuple):
    place: str  # A path into hccl.json.
    message: str


def violations(table: Table, setting: Setting) -> Iterator[Violation]:
    if not table.servers:
        yield Violation("server_list", "a rank table needs a server")
        return
    yield from _of_servers(table.servers, setting.family)
    yield from _of_ranks(table.servers)
    # Addresses are needed wherever traffic leaves the server's or the super pod's own links.
    islands = len(table.blocks or table.servers)
    yield from _of_addresses(table.servers, are_needed=islands > 1 or setting.roce_within_server)
    if table.blocks is not None:
        yield from _of_blocks(table.servers, table.blocks, setting.allows_unequal_blocks)


def _of_servers(servers: Sequence[Server], family: Family | None) -> Iterator[Violation]:
    first, seen = servers[0], set()
    highest_id = _HIGHEST_IDS.get(family, 63)
    for at, server in enumerate(servers):
        place = f"server_list[{at}]"
        if not 0 < len(server.id) <= LONGEST_SERVER_ID or server.id in seen:
            rule = f"must be unique, with 1 to {LONGEST_SERVER_ID} characters"
            yield Violation(f"{place}.server_id", f"server id {server.id[:_LONGEST_QUOTE]!r} {rule}")
        seen.add(server.id)
        if bool(server.host_ip) != bool(first.host_ip):
            yield Violation(f"{place}.host_ip", f"only one of {first} and {server} has a host_ip")
        if not server.chips:
            yield Violation(f"{place}.device", f"{server} has no chip")
        elif family not in (None, ASCEND_A2, ASCEND_A3) and len(server.chips) != len(first.chips):
            sizes = f"{server} has {len(server.chips)} chips and {first} has {len(first.chips)}"
            yield Violation(f"{place}.device", f"{sizes}, which only A2 and A3 allow")
        ids: set[int] = set()
        for position, chip in enumerate(server.chips):
            if chip.id in ids or not 0 <= chip.id <= highest_id:
                rule = f"must be listed once, and be one of 0 to {highest_id}"
                yield Violation(f"{place}.device[{position}].device_id", f"chip {chip.id} of {server} {rule}")
            ids.add(chip.id)


class _Entry(NamedTuple):
    """Its texts are made only for a violation, since a table may have 100,000 entries."""

    at: int
    position: int
    server: Server
    chip: RankedChip

    def __str__(self) -> str:
        return f"chip {self.chip.id} of {self.server}"

    def violation(self, field: str, problem: str) -> Violation:
        return Violation(f"server_list[{self.at}].device[{self.position}].{field}", f"{self} {problem}")


def _entries(servers: Sequence[Server]) -> Iterator[_Entry]:
    for at, server in enumerate(servers):
        for position, chip in enumerate(server.chips):
            yield _Entry(at, position, server, chip)


def _of_ranks(servers: Sequence[Server]) -> Iterator[Violation]:
    total = sum(len(server.chips) for server in servers)
    owners: dict[int, _Entry] = {}
    for entry in _entries(servers):
        rank = entry.chip.rank
        if not 0 <= rank < total:
            yield entry.violation("rank_id", f"has rank {rank}, but ranks must run from 0 to {total - 1}")
        elif (owner := owners.setdefault(rank, entry)) is not entry:
            yield entry.violation("rank_id", f"has rank {rank}, and so has {owner}")


def _of_addresses(servers: Sequence[Server], are_needed: bool) -> Iterator[Violation]:
    """Those given are always checked."""
    owners: dict[_Address, _Entry] = {}
    for entry in _entries(servers):
        if (text := entry.chip.ip) is None:
            if are_needed:
                yield entry.violation("device_ip", "has no address")
        elif (address := usable_address(text)) is None:
            yield entry.violation("device_ip", f"has the unusable address {text[:_LONGEST_QUOTE]!r}")
        elif (owner := owners.setdefault(address, entry)) is not entry:
            yield entry.violation("device_ip", f"has the address {address}, and so has {owner}")
        elif (first := next(iter(owners))).version != address.version:
            yield entry.violation(
                "device_ip", f"has an IPv{address.version} address, and {owners[first]} has not"
            )


def usable_address(text: str) -> _Address | None:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    # Python allows a zone, as in fe80::1%eth0, which inet_pton does not.
    if "%" in text:
        return None
    return None if address.is_unspecified or address.is_multicast or address.is_loopback else address


def _of_blocks(servers: Sequence[Server], blocks: Sequence[Block], may_differ: bool) -> Iterator[Violation]:
    known = {server.id for server in servers}
    block_of: dict[str, int] = {}
    ids: set[str] = set()
    for at, block in enumerate(blocks):
        place, name = f"super_pod_list[{at}]", f"super pod {block.id[:_LONGEST_QUOTE]!r}"
        if not block.id or block.id in ids:
            yield Violation(f"{place}.super_pod_id", f"the id of {name} must be unique and not empty")
        ids.add(block.id)
        if not may_differ and len(block.server_ids) != len(blocks[0].server_ids):
            sizes = (
                f"{name} has {len(block.server_ids)} servers and the first has {len(blocks[0].server_ids)}"
            )
            yield Violation(f"{place}.server_list", sizes)
        for position, server_id in enumerate(block.server_ids):
            if server_id not in known or server_id in block_of:
                problem = f"server {server_id[:_LONGEST_QUOTE]!r} must be in server_list and in one super pod"
                yield Violation(f"{place}.server_list[{position}]", problem)
            block_of.setdefault(server_id, at)
    for at, server in enumerate(servers):
        if server.id not in block_of:
            yield Violation(f"server_list[{at}]", f"{server} is in no super pod")
    owners: dict[tuple[int | None, str], _Entry] = {}
    for entry in _entries(servers):
        number = entry.chip.super_device_id or ""
        key = block_of.get(entry.server.id), number.lstrip("0")
        if not (number.isascii() and number.isdecimal()):
            yield entry.violation("super_device_id", "has no decimal super device id")
        elif (owner := owners.setdefault(key, entry)) is not entry:
            problem = f"has the super device id {number[:_LONGEST_QUOTE]}, and so has {owner}"
            yield entry.violation("super_device_id", problem)
