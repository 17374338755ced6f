"""Which chip each of the kubelet's device ids stands for. Only after a takeover is it ever another.

The vendor's plugin may have given a pod chips 4 and 5 for the ids 0 and 1. The ids 4 and 5 are then the only
way to hand out chips 0 and 1. What was given for what is in the kubelet's checkpoint and on the pods.
"""

from collections.abc import Collection, Iterable

from npukube.deviceplugin.holdings import Holding
from npukube.domain.devices import is_slice


def find_swaps(holdings: Iterable[Holding], devices: Collection[str]) -> dict[str, str]:
    """From id to chip, without the ids that stand for themselves. It is a permutation."""
    swaps: dict[str, str] = {}
    for holding in holdings:
        ids, chips = (
            [name for name in names if name in devices and not is_slice(name)] for names in _paired(holding)
        )
        # Where the evidence does not add up, the chips stay out of use until the pod ends.
        if len(ids) == len(chips) and swaps.keys().isdisjoint(ids) and set(swaps.values()).isdisjoint(chips):
            swaps |= dict(zip(ids, chips, strict=True))
    held = set(swaps.values())
    return swaps | dict(zip(sorted(held - swaps.keys()), sorted(swaps.keys() - held), strict=True))


def _paired(holding: Holding) -> tuple[list[str], list[str]]:
    """The order matters within a pod too, since the kubelet uses an init container's ids again."""
    if holding.pairs:
        return [each for each, _ in holding.pairs], [chip for _, chip in holding.pairs]
    return sorted(holding.booked - holding.real), sorted(holding.real - holding.booked)
