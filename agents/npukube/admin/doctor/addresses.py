"""Checks of the chips' RoCE addresses, on one node or on many."""

from collections.abc import Collection, Iterator, Mapping

from npukube.admin.causes import spans
from npukube.admin.doctor.findings import Problem
from npukube.domain.ranks import usable_address

_FIX = "set one that no other chip has, with `hccn_tool -i CHIP -ip -s address IP netmask MASK` on the node"


def address_problems(nodes: Mapping[str, Mapping[int, str]], shown: Collection[str]) -> Iterator[Problem]:
    """`nodes` has each chip's address, or "". All are compared, and only those in `shown` reported."""
    holders: dict[object, list[tuple[str, int]]] = {}
    versions: dict[int, list[str]] = {}
    for node, chips in nodes.items():
        for chip, text in sorted(chips.items()):
            if address := usable_address(text):
                holders.setdefault(address, []).append((node, chip))
                versions.setdefault(address.version, []).append(node)
            elif text and node in shown:
                yield Problem("A chip's address is not usable", _FIX, node, f"chip {chip} has {text}")
    for node, chips in nodes.items():
        if (missing := sorted(chip for chip, text in chips.items() if not text)) and node in shown:
            yield Problem(
                "Chips have no address, which jobs on several nodes need",
                _FIX,
                node,
                f"chip{'s' * (len(missing) > 1)} {spans(missing)}",
                # With none at all, there may well be no RoCE network.
                is_warning=not holders,
            )
    for shared, places in holders.items():
        if len(places) > 1 and any(node in shown for node, _ in places):
            names = ", ".join(f"{node} chip {chip}" for node, chip in places)
            yield Problem("Several chips have the same address", _FIX, str(shared), names)
    if len(versions) > 1:
        rare = min(versions, key=lambda version: len(versions[version]))
        cause = "Chips mix IPv4 and IPv6, and one job cannot have both"
        for node in dict.fromkeys(versions[rare]):
            if node in shown:
                yield Problem(cause, "use one kind", node, f"it has IPv{rare}", is_warning=True)
