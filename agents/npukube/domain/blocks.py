"""Which physical super pods a job's blocks go to."""

from collections.abc import Mapping

# Nodes that each super pod keeps, if it can, to replace those that fail.
RESERVE = 2


def choose_super_pods(free: Mapping[int, int], block_size: int, blocks: int) -> list[int]:
    """One id for each block, from the number of free nodes in each. Fewer if they do not all fit.

    Super pods that the job fills go first, the one with the least remainder before the others. Then comes
    the smallest that holds the rest, and only then the reserves.
    """
    left, chosen = dict(free), list[int]()
    for reserve in (RESERVE, 0):
        while missing := blocks - len(chosen):
            room = {number: divmod(count - reserve, block_size) for number, count in left.items()}
            orders = [
                (0, remainder, -capacity, number) if capacity <= missing else (1, capacity, remainder, number)
                for number, (capacity, remainder) in room.items()
                if capacity > 0
            ]
            if not orders:
                break
            best = min(orders)[-1]
            taken = min(missing, room[best][0])
            chosen += [best] * taken
            left[best] -= taken * block_size
    return chosen
